"""Make videos of the kinds that players show rightly and simple readers don't."""

from fractions import Fraction

import av
import cv2
import numpy as np

from footage import tone, walk, write_clip

#: Settings for x264 at which its loss hardly counts.
FINE = {"preset": "veryfast", "crf": "18"}


def remux(source, target, change=lambda packet: None, **opening):
    with av.open(str(source)) as old, av.open(str(target), "w", **opening) as new:
        streams = [new.add_stream_from_template(stream) for stream in old.streams]
        for packet in old.demux():
            if packet.size:
                change(packet)
                packet.stream = streams[packet.stream_index]
                new.mux(packet)
    return target


def with_stills(path, images):
    """A larger track of one still comes first, and neither is marked as the default."""
    with av.open(str(path), "w") as file:
        tracks = [[cv2.resize(images[0], None, fx=2, fy=2)], images]
        streams = [file.add_stream("libx264", 25, {"preset": "ultrafast"}) for _ in tracks]
        for stream, own in zip(streams, tracks, strict=True):
            stream.cctx.height, stream.cctx.width = own[0].shape[:2]
        streams[1].disposition = av.stream.Disposition.default
        for stream, own in zip(streams, tracks, strict=True):
            for image in own:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
            file.mux(stream.encode())
    return path


def tagged(path, images, **tags):
    """The pixels are BT.601, whatever x264 is told to say of them."""
    plain = write_clip(path.with_suffix(".plain.mp4"), images)
    settings = ":".join(f"{name}={value}" for name, value in tags.items())
    with av.open(str(plain)) as old, av.open(str(path), "w") as new:
        stream = new.add_stream_from_template(old.streams[0])
        tagger = av.BitStreamFilterContext(f"h264_metadata={settings}", old.streams[0], stream)
        for packet in old.demux():
            for changed in tagger.filter(packet if packet.size else None):
                changed.stream = stream
                new.mux(changed)
    plain.unlink()
    return path


def joined(path, *clips, **settings):
    parts = [write_clip(path, images, **settings).read_bytes() for images in clips]
    path.write_bytes(b"".join(parts))
    return path


def trimmed(path, images, hidden):
    """An edit list hides the first frames, and the 440 Hz tone that goes with them alone."""
    with av.open(str(path), "w") as file:
        video = file.add_stream("libx264", 25, {"preset": "ultrafast"})
        video.cctx.height, video.cctx.width = images[0].shape[:2]
        audio = file.add_stream("aac", 48000, layout="mono")
        for number, image in enumerate([images[0]] * hidden + images):
            frame, samples = av.VideoFrame.from_ndarray(image, "bgr24"), tone(number, 48000)
            if number >= hidden - 2:
                samples.planes[0].update(bytes(samples.planes[0].buffer_size))
            frame.pts, samples.pts = number - hidden, (number - hidden) * 1920
            file.mux(video.encode(frame) + audio.encode(samples))
        file.mux(video.encode() + audio.encode())
    return path


def interlaced(path, fields, codec="mpeg2video"):
    """Each frame is woven from two of `fields`, the first of which gives the top line."""
    with av.open(str(path), "w") as file:
        x264, mpeg = FINE | {"x264opts": "tff=1"}, {"flags": "+ilme+ildct", "qmax": "3"}
        stream = file.add_stream(codec, 25, x264 if codec == "libx264" else mpeg)
        stream.cctx.height, stream.cctx.width = fields[0].shape[:2]
        stream.cctx.thread_count = 1
        graph = av.filter.Graph()
        size = {"width": stream.cctx.width, "height": stream.cctx.height}
        graph.link_nodes(
            graph.add_buffer(**size, format="bgr24", time_base=Fraction(1, 25)),
            graph.add("setfield", "tff"),
            graph.add("scale", "interl=1"),
            graph.add("format", "yuv420p"),
            graph.add("buffersink"),
        ).configure()
        for number, (top, bottom) in enumerate(zip(fields[::2], fields[1::2], strict=True)):
            woven = top.copy()
            woven[1::2] = bottom[1::2]
            frame = av.VideoFrame.from_ndarray(woven, "bgr24")
            frame.pts = number
            graph.vpush(frame)
            file.mux(stream.encode(graph.vpull()))
        file.mux(stream.encode())
    return path


def squeezed(path, images, shape=Fraction(2), turn=0, **settings):
    """Stored with pixels that are `shape` times as wide as high, and perhaps on their side."""

    def prepare(_, stream):
        stream.cctx.options = FINE
        stream.cctx.sample_aspect_ratio = 1 / shape if turn else shape
        if turn:
            stream.set_display_rotation(90)

    fx, fy = float(min(1 / shape, 1)), float(min(shape, 1))
    stored = [cv2.resize(i, None, fx=fx, fy=fy, interpolation=cv2.INTER_AREA) for i in images]
    return write_clip(path, [np.rot90(i, -turn) for i in stored], prepare=prepare, **settings)


def oversized(path, after=0):
    """H.264 whose header says 16000 x 16000, perhaps after some ordinary frames."""

    def golomb(number):
        return f"{number + 1:b}".zfill(2 * (number + 1).bit_length() - 1)

    stream = write_clip(path, walk(max(after, 3)), format="h264").read_bytes()
    start, end = stream.index(b"\0\0\0\1\x67"), stream.index(b"\0\0\0\1\x68")
    bits = "".join(map(golomb, (0, 0, 2, 1))) + "0" + golomb(999) * 2 + "11001"
    body = int(bits.ljust(-len(bits) // 8 * -8, "0"), 2).to_bytes(-(-len(bits) // 8))
    path.write_bytes(stream * bool(after) + stream[: start + 8] + body + stream[end:])
    return path
