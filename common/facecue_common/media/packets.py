"""Turn one video stream's packets into timed frames. Nothing here needs a container."""

import contextlib
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
import av.filter

from facecue_common.errors import InputError
from facecue_common.media.footage import Footage, VideoFrame
from facecue_common.media.pictures import picture_size
from facecue_common.media.pixels import MAX_PIXELS, TooLargeError, check_size

#: The option with which FFmpeg refuses a frame over the limit before it makes room for it.
LIMITED = {"max_pixels": str(MAX_PIXELS)}
#: A timestamp this many seconds before the last one starts a new recording, joined to the old.
_JOIN = 1
#: No real pixel is more times as wide as high, or the reverse.
_FLATTEST = 5


class Clock:
    """Makes one stream's timestamps rise, even where they are missing, repeated or restarted."""

    def __init__(self, origin: float) -> None:
        self._shift, self._last, self._expected = -origin, float("-inf"), 0.0

    @property
    def state(self) -> tuple[float, float, float]:
        return self._shift, self._last, self._expected

    @state.setter
    def state(self, state: tuple[float, float, float]) -> None:
        self._shift, self._last, self._expected = state

    def time(self, stamp: int | None, unit: float, duration: float) -> float:
        time = self._expected if stamp is None else stamp * unit + self._shift
        if time < self._last - _JOIN:
            self._shift += self._expected - time
            time = self._expected
        self._last = max(time, self._last + 1e-4)
        self._expected = self._last + duration
        return self._last


class PacketDecoder:
    """Gives the frames that a player shows, from a codec that has not been opened yet.

    `footage` holds what only the container knows. Timestamps count `unit` seconds, and the frames'
    times count from `origin` seconds. A `live` stream is decoded with the least delay.
    """

    def __init__(
        self,
        codec: av.VideoCodecContext,
        footage: Footage,
        unit: float,
        origin: float = 0,
        live: bool = False,
        most_pixels: int = MAX_PIXELS,
    ) -> None:
        self._codec, self.footage, self._unit = codec, footage, unit
        self._most_pixels = most_pixels
        self._check_size(codec.width, codec.height)
        # FFmpeg counts its own padding, so under a lower limit it is given some room.
        padded = min(most_pixels + 64 * 8192, MAX_PIXELS)
        codec.options = {**codec.options, "max_pixels": str(padded)}
        # Each thread that decodes whole frames holds one back.
        codec.thread_type, codec.thread_count = "SLICE" if live else "AUTO", footage.threads or 0
        self._clock, self._deinterlacer = Clock(origin), _Deinterlacer()
        self._shape = footage.pixel_shape
        self._codecs_shape: Any = codec.sample_aspect_ratio
        self._count, self._turned = 0, False
        #: Packets that could not be decoded, not counting those before the first frame.
        self.damaged = 0

    def decode(self, packet: "av.Packet[Any] | None") -> Iterator[VideoFrame]:
        """The frames that this packet completes; for None or an empty one, all that remain.

        Raises `InputError` for a frame over the limit on pixels.
        """
        if packet and self._codec.name in ("h264", "hevc") and self._may_resize(packet):
            self._check_header(packet)
        try:
            pictures = self._codec.decode(packet)
        except av.FFmpegError:
            self._check_size(self._codec.width, self._codec.height)
            if packet and self._codec.name == "mjpeg":
                self._check_jpeg(packet)
            # A recording that starts between key frames opens with packets that mean nothing.
            self.damaged += self._count > 0
            pictures = []
        yield from self._frames(pictures)
        if packet is None or not packet.size:
            yield from self._deinterlacer.flush()

    def _frames(self, pictures: list[av.VideoFrame]) -> Iterator[VideoFrame]:
        for picture in pictures:
            yield from self._deinterlacer.push(self._frame(picture))

    def _may_resize(self, packet: "av.Packet[Any]") -> bool:
        return packet.is_keyframe and self._count > 0

    def _check_size(self, width: int, height: int) -> None:
        if width and height:
            check_size(width, height, "its picture", self._most_pixels)

    def _check_jpeg(self, packet: "av.Packet[Any]") -> None:
        """FFmpeg doesn't say why it refuses one."""
        try:
            if (content := bytes(packet)).startswith(b"\xff\xd8"):
                self._check_size(*picture_size(content))
        except InputError as error:
            if isinstance(error, TooLargeError):
                raise

    def _check_header(self, packet: "av.Packet[Any]") -> None:
        """These decoders make their tables, on every thread, before they mind the limit."""
        parser: Any = av.CodecContext.create(self._codec.name, "r")
        parser.extradata = self._codec.extradata
        with contextlib.suppress(av.FFmpegError):
            parser.parse(bytes(packet))
            parser.parse(None)
        self._check_size(parser.width, parser.height)

    def _frame(self, picture: av.VideoFrame) -> VideoFrame:
        footage = self.footage
        if not self._turned and (matrix := picture.side_data.get("DISPLAYMATRIX")) is not None:
            footage.turn_by(bytes(matrix))
        self._turned = True
        # A container's word on the pixels' shape holds until the stream itself changes it.
        if (own := self._codec.sample_aspect_ratio) and own != self._codecs_shape:
            if self._count or self._shape == 1:
                self._shape = Fraction(own.numerator, own.denominator)
            self._codecs_shape = own
        duration = picture.duration * self._unit or float(1 / footage.rate)
        time = self._clock.time(picture.best_effort_timestamp, self._unit, duration)
        frame = VideoFrame(self._count, time, duration, picture, footage)
        if self._shape != 1 and max(self._shape, 1 / self._shape) <= _FLATTEST:
            frame.pixel_shape = 1 / self._shape if footage.transposed else self._shape
        self._check_size(picture.width, picture.height)
        self._check_size(*frame.shown_size)
        self._count += 1
        return frame


class _Deinterlacer:
    """Keeps each interlaced frame's first field, and rebuilds the other. It lags by one frame."""

    def __init__(self) -> None:
        self._graph: av.filter.Graph | None = None
        self._form: tuple[object, ...] = ()
        self._waiting: deque[VideoFrame] = deque()

    def push(self, frame: VideoFrame) -> Iterator[VideoFrame]:
        picture = frame.picture
        if not (self._graph or picture.interlaced_frame):
            yield frame
            return
        form = (picture.width, picture.height, picture.format.name)
        if form != self._form:
            yield from self.flush()
        if min(picture.width, picture.height) < 16:
            yield frame
            return
        if not self._graph:
            self._graph, self._form = av.filter.Graph(), form
            self._graph.threads = 1
            self._graph.link_nodes(
                self._graph.add_buffer(picture, time_base=Fraction(1, 1000)),
                self._graph.add("bwdif", mode="send_frame", deint="interlaced"),
                self._graph.add("buffersink"),
            ).configure()
        self._waiting.append(frame)
        self._graph.vpush(picture)
        yield from self._finished(1)

    def flush(self) -> Iterator[VideoFrame]:
        if self._graph:
            self._graph.vpush(None)
            yield from self._finished(0)
            self._graph = None

    def _finished(self, lag: int) -> Iterator[VideoFrame]:
        while self._graph and len(self._waiting) > lag:
            frame = self._waiting.popleft()
            frame.picture = self._graph.vpull()
            yield frame
