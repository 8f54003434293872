"""Write H.264 with a source's timing and sound, and nothing else of the source."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from facecue_common.arrays import Image
from facecue_common.errors import InputError
from facecue_common.media.footage import Sound, SoundTrack, VideoFrame

#: Ticks a second: a whole number of them fills a frame at each common rate, 23.976 and 29.97 too.
_TICKS = 120_000
#: MP4 gives a frame 31 bits of ticks, so a long file, which may hold long gaps, gets coarser ones.
_MOST_TICKS, _COARSE_TICKS = 2**31 - 2**20, 12_000
#: With B-frames, a file whose last frames are long states the wrong length.
_QUALITY = {"preset": "superfast", "crf": "20", "bf": "0"}
#: Looking ahead makes a file almost as small as `veryfast` does, which takes twice as long.
_AHEAD = {"mbtree": "1", "rc-lookahead": "10"}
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


class _Timeline:
    """The copy's times: the source's from an origin, less any gap too long for MP4 to hold."""

    def __init__(self, origin: float, longest: float) -> None:
        self._origin, self._latest, self.longest = origin, origin, longest
        self._gaps: list[tuple[float, float]] = []

    def at(self, time: float) -> float:
        if (gap := time - self._latest) > self.longest:
            self._gaps.append((time - gap / 2, gap - self.longest / 2))
        self._latest = max(self._latest, time)
        return time - self._origin - sum(cut for middle, cut in self._gaps if time > middle)


class Encoder:
    """An MP4 file, which takes its colours and sound tracks from its first frame.

    It is as large as the footage's largest frame. Any other is scaled to fit, between black bars.
    """

    @_refusals()
    def __init__(
        self,
        path: Path,
        first: VideoFrame,
        threads: int | None = None,
        live: bool = False,
        mute: bool = False,
    ) -> None:
        footage, picture = first.footage, first.picture
        width, height = map(max, first.size, footage.upright_size(*footage.largest))
        self._size, self._pixel_shape, self._threads = (width, height), first.pixel_shape, threads
        self._ticks = _TICKS if footage.length * _TICKS < _MOST_TICKS else _COARSE_TICKS
        self._converter, self._tick = VideoReformatter(), -1
        self._matrix = _MATRICES.get(picture.colorspace, Colorspace.ITU601)
        #: Frames and bytes encoded so far.
        self.frames = self.size = 0
        self._file = av.open(path, "w", "mp4", container_options=_LIVE_FILE if live else {})
        options = _QUALITY | ({"tune": "zerolatency", "g": "30"} if live else _AHEAD)
        self._video = self._file.add_stream("libx264", footage.rate, options)
        codec = self._video.cctx
        # H.264 in the form that all players take needs even sides.
        codec.width, codec.height = (side + side % 2 for side in self._size)
        codec.time_base = self._video.time_base = Fraction(1, self._ticks)
        codec.sample_aspect_ratio = self._pixel_shape
        codec.pix_fmt, codec.color_range = "yuv420p", ColorRange.MPEG
        codec.color_primaries, codec.color_trc = picture.color_primaries, picture.color_trc
        # An untagged source stays untagged, so that a player guesses the same for both.
        codec.colorspace = picture.colorspace if picture.colorspace in (1, 2, 5, 9) else _BT601
        codec.thread_count, codec.thread_type = threads or 0, "SLICE" if live else "FRAME"
        self._sound = [self._add_sound(track) for track in footage.sound_tracks if not mute]
        self.has_sound = bool(self._sound)
        self._sound_ticks: dict[int, int] = {}
        self._resamplers: dict[tuple[object, ...], av.AudioResampler] = {}
        finest = max([self._ticks, *(stream.cctx.sample_rate for stream in self._sound)])
        self._timeline = _Timeline(first.time if live else 0, _MOST_TICKS / finest)

    def holds(self, frame: VideoFrame) -> bool:
        """Whether a frame can be written without shrinking it."""
        return all(own <= room for own, room in zip(frame.size, self._size, strict=True))

    @_refusals()
    def write(self, frame: VideoFrame, image: Image) -> None:
        """Add `image` at the frame's time, with the frame's sound."""
        width, height = self._size
        if (image.shape[1::-1], frame.pixel_shape) != (self._size, self._pixel_shape):
            image = _fitted(image, float(frame.pixel_shape / self._pixel_shape), width, height)
        if height % 2 or width % 2:
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        picture = self._converter.reformat(
            av.VideoFrame.from_numpy_buffer(image, "bgr24"),
            format="yuv420p",
            dst_colorspace=self._matrix,
            dst_color_range=ColorRange.MPEG,
            threads=self._threads,
        )
        self._tick = max(round(self._timeline.at(frame.time) * self._ticks), self._tick + 1)
        picture.pts, picture.time_base = self._tick, Fraction(1, self._ticks)
        picture.duration = round(min(frame.duration, self._timeline.longest) * self._ticks)
        self._mux(self._video.encode(picture))
        self.frames += 1
        for sound in frame.sound if self.has_sound else ():
            self._write_sound(sound)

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

    def _write_sound(self, sound: Sound) -> None:
        stream, content = self._sound[sound.track], sound.content
        time = self._timeline.at(sound.time)
        if isinstance(content, av.Packet):
            tick = round(time / float(content.time_base))
            tick = max(tick, self._sound_ticks.get(sound.track, tick - 1) + 1)
            content.pts = content.dts = self._sound_ticks[sound.track] = tick
            content.stream = stream
            self._mux([content])
            return
        # Broadcasts change their rate and channels on the way, and a resampler takes only one kind.
        rate, codec = content.sample_rate, stream.cctx
        kind = (sound.track, rate, content.format.name, content.layout.name)
        if kind not in self._resamplers:
            self._resamplers[kind] = av.AudioResampler("fltp", codec.layout, codec.sample_rate)
        content.pts, content.time_base = round(time * rate), Fraction(1, rate)
        for samples in self._resamplers[kind].resample(content):
            samples.pts = max(
                round(time * codec.sample_rate), self._sound_ticks.get(sound.track, 0)
            )
            samples.time_base = Fraction(1, codec.sample_rate)
            self._sound_ticks[sound.track] = samples.pts + samples.samples
            self._mux(stream.encode(samples))

    def _mux(self, packets: "list[av.Packet[Any]]") -> None:
        self.size += sum(packet.size for packet in packets)
        self._file.mux(packets)


def _fitted(image: Image, stretch: float, width: int, height: int) -> Image:
    """The image, first made `stretch` times as wide, as large as fits in the middle of a frame."""
    rows, columns = image.shape[0], image.shape[1] * stretch
    scale = min(width / columns, height / rows)
    w, h = max(round(columns * scale), 1), max(round(rows * scale), 1)
    left, top, whole = (width - w) // 2, (height - h) // 2, np.zeros((height, width, 3), np.uint8)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    whole[top : top + h, left : left + w] = cv2.resize(image, (w, h), interpolation=method)
    return whole
