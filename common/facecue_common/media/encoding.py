"""Write H.264 with a source's timing and sound, and nothing else of the source."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from facecue_common.arrays import Image
from facecue_common.errors import InputError
from facecue_common.media.decoding import Sound, SoundTrack, VideoFrame

#: Ticks a second: a whole number of them fills a frame at each common rate, 23.976 and 29.97 too.
_TICKS = 120_000
_QUALITY = {"preset": "veryfast", "crf": "20"}
#: A live recording is written in pieces of a second, so that it plays even after a power cut.
_LIVE_FILE = {"movflags": "frag_keyframe+delay_moov+hybrid_fragmented", "flush_packets": "1"}
_AAC_RATES = {8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000}
#: FFmpeg's numbers for the matrices from RGB to YUV that are kept; others become BT.601.
_MATRICES = {1: Colorspace.ITU709, 9: Colorspace.BT2020}
_BT601 = 6


@contextlib.contextmanager
def _refusals() -> Iterator[None]:
    """What FFmpeg won't encode fails one source. A disk's error is left to stop the run."""
    try:
        yield
    except OSError:
        raise
    except (av.FFmpegError, ValueError) as error:
        cause = error.strerror if isinstance(error, av.FFmpegError) else error
        raise InputError(f"its picture or sound can't be put in an MP4 file ({cause})") from error


class Encoder:
    """An MP4 file, which takes its size, colours and sound tracks from its first frame."""

    @_refusals()
    def __init__(
        self, path: Path, first: VideoFrame, threads: int | None = None, live: bool = False
    ) -> None:
        footage, picture = first.footage, first.picture
        self._origin = first.time if live else 0
        self._shape, self._threads = first.image.shape[:2], threads
        self._converter, self._tick = VideoReformatter(), -1
        self._matrix = _MATRICES.get(picture.colorspace, Colorspace.ITU601)
        #: Frames and bytes encoded so far.
        self.frames = self.size = 0
        self._file = av.open(path, "w", "mp4", container_options=_LIVE_FILE if live else {})
        options = _QUALITY | ({"tune": "zerolatency", "g": "30"} if live else {})
        self._video = self._file.add_stream("libx264", footage.rate, options)
        codec = self._video.cctx
        # H.264 in the form that all players take needs even sides.
        codec.height, codec.width = (side + side % 2 for side in self._shape)
        codec.time_base = self._video.time_base = Fraction(1, _TICKS)
        codec.sample_aspect_ratio = footage.pixel_shape ** (-1 if footage.transposed else 1)
        codec.pix_fmt, codec.color_range = "yuv420p", ColorRange.MPEG
        codec.color_primaries, codec.color_trc = picture.color_primaries, picture.color_trc
        # An untagged source stays untagged, so that a player guesses the same for both.
        codec.colorspace = picture.colorspace if picture.colorspace in (1, 2, 5, 9) else _BT601
        codec.thread_count, codec.thread_type = threads or 0, "SLICE" if live else "FRAME"
        self._sound = [self._add_sound(track) for track in footage.sound_tracks]
        self._sound_ticks: dict[int, int] = {}

    @_refusals()
    def write(self, frame: VideoFrame, image: Image) -> None:
        """Add `image` at the frame's time, with the frame's sound."""
        height, width = self._shape
        if image.shape[:2] != self._shape:
            image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        if height % 2 or width % 2:
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        picture = self._converter.reformat(
            av.VideoFrame.from_numpy_buffer(image, "bgr24"),
            format="yuv420p",
            dst_colorspace=self._matrix,
            dst_color_range=ColorRange.MPEG,
            threads=self._threads,
        )
        picture.pts = self._tick = max(round((frame.time - self._origin) * _TICKS), self._tick + 1)
        picture.time_base, picture.duration = Fraction(1, _TICKS), round(frame.duration * _TICKS)
        self._mux(self._video.encode(picture))
        self.frames += 1
        for sound in frame.sound:
            self._write_sound(sound, frame.footage.sound_tracks[sound.track])

    @_refusals()
    def close(self) -> None:
        with self._file:
            self._mux(self._video.encode())
            for stream in self._sound:
                if stream.cctx and stream.cctx.is_encoder and stream.cctx.is_open:
                    self._mux(stream.encode())

    def _add_sound(self, track: SoundTrack) -> av.AudioStream:
        if track.original:
            stream = self._file.add_stream_from_template(track.original)
            stream.metadata.clear()
            return stream
        rate = track.rate if track.rate in _AAC_RATES else 48000
        layout = {1: "mono", 6: "5.1"}.get(track.channels, "stereo")
        return self._file.add_stream("aac", rate, layout=layout)

    def _write_sound(self, sound: Sound, track: SoundTrack) -> None:
        stream, content, time = self._sound[sound.track], sound.content, sound.time - self._origin
        if isinstance(content, av.Packet):
            tick = round(time / float(content.time_base))
            tick = max(tick, self._sound_ticks.get(sound.track, tick - 1) + 1)
            content.pts = content.dts = self._sound_ticks[sound.track] = tick
            content.stream = stream
            self._mux([content])
        else:
            content.pts, content.time_base = round(time * track.rate), Fraction(1, track.rate)
            self._mux(stream.encode(content))

    def _mux(self, packets: "list[av.Packet[Any]]") -> None:
        self.size += sum(packet.size for packet in packets)
        self._file.mux(packets)
