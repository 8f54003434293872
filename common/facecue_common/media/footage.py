"""Video frames, and what turns a decoder's pictures into those that a player shows."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from facecue_common.arrays import Image
from facecue_common.errors import InputError
from facecue_common.pyramid import Pyramid

if TYPE_CHECKING:
    from facecue_common.media.history import HeldPacket

#: FFmpeg's numbers for the matrices from RGB to YUV that it can undo, and for YCgCo.
_CONVERTIBLE, _YCGCO = {1, 2, 4, 5, 6, 7, 9}, 8
#: The nearest of those to BT.2020 with constant luminance and to ICtCp. Others count as untagged.
_NEAREST, _UNTAGGED = {10: 9, 14: 9}, 2
_BGR_FROM_YCGCO = np.array([[1, -1, -1], [1, 1, 0], [1, -1, 1]])
#: Pixels this near to square are searched as they are.
_NEARLY_SQUARE = 1.03
#: FFmpeg converts these formats pixel by pixel, and alike in any part cut at multiples of this many
#: pixels. For each, the format that has a row of colours for every row.
_BLOCK, _CUTTABLE = 16, {"yuv420p": "yuv422p", "yuvj420p": "yuvj422p"}
#: A part is converted with this many pixels around it, as the next one often lies there.
_MARGIN = 16


class SoundTrack(NamedTuple):
    rate: int
    channels: int
    #: The stream whose packets are passed on untouched; without one, they are decoded.
    original: av.AudioStream | None = None


class Sound(NamedTuple):
    #: An index into `Footage.sound_tracks`.
    track: int
    time: float
    content: "av.Packet[Any] | av.AudioFrame"


@dataclass
class Footage:
    """What the frames of one file or connection have in common."""

    rate: Fraction = Fraction(30)
    #: A stored pixel's width over its height, at the start.
    pixel_shape: Fraction = Fraction(1)
    sound_tracks: list[SoundTrack] = field(default_factory=list)
    #: How many rows and columns a player cuts off the stored picture: top, bottom, left, right.
    crop: tuple[int, ...] = (0, 0, 0, 0)
    #: How it then turns the picture: transposed or not, then by this `cv2.flip` code.
    transposed: bool = False
    flip: int | None = None
    threads: int | None = None
    #: If known, a file's length in seconds, and the greatest width and height that it stores.
    length: float = 0
    largest: tuple[int, int] = (0, 0)
    _converter: VideoReformatter = field(default_factory=VideoReformatter)
    _converting: threading.Lock = field(default_factory=threading.Lock)

    def turn_by(self, matrix: bytes) -> None:
        """Take the rotation and mirroring that a phone recorded, as FFmpeg's display matrix."""
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
        self.transposed = abs(b) > abs(a)
        across, down = (c, b) if self.transposed else (a, d)
        self.flip = {(1, 0): 1, (0, 1): 0, (1, 1): -1}.get((across < 0, down < 0))

    def upright_size(self, width: int, height: int) -> tuple[int, int]:
        """The width and height that `upright` gives for a stored picture of this size."""
        rows, columns = self._kept(width, height)
        size = columns.stop - columns.start, rows.stop - rows.start
        return size[::-1] if self.transposed else size

    def upright(self, picture: av.VideoFrame) -> Image:
        image = np.ascontiguousarray(self.bgr(picture)[self._kept(picture.width, picture.height)])
        image = cv2.transpose(image) if self.transposed else image
        return image if self.flip is None else cv2.flip(image, self.flip)

    def bgr(self, picture: av.VideoFrame) -> Image:
        try:
            with self._converting:
                return self._bgr(picture)
        except (av.FFmpegError, ValueError) as error:
            if isinstance(error, MemoryError):
                raise
            raise InputError(f"its {picture.format.name} pixels can't be converted") from error

    def _kept(self, width: int, height: int) -> tuple[slice, slice]:
        top, bottom, left, right = self.crop
        if top + bottom >= height or left + right >= width:
            return slice(0, height), slice(0, width)
        return slice(top, height - bottom), slice(left, width - right)

    def _bgr(self, picture: av.VideoFrame) -> Image:
        matrix, convert = picture.colorspace, self._converter.reformat
        if matrix in _CONVERTIBLE or picture.format.is_rgb:
            return convert(picture, format="bgr24", threads=self.threads).to_ndarray()
        picture.colorspace = _NEAREST.get(matrix, _UNTAGGED)
        try:
            if matrix != _YCGCO:
                return convert(picture, format="bgr24", threads=self.threads).to_ndarray()
            full = picture.color_range == ColorRange.JPEG
            span = ColorRange.JPEG if full else ColorRange.MPEG
            planes = convert(picture, format="yuv444p", src_color_range=span, dst_color_range=span)
        finally:
            picture.colorspace = matrix
        gains = _BGR_FROM_YCGCO * (1 if full else 255 / np.array([219, 224, 224]))
        offsets = -gains @ (0 if full else 16, 128, 128)
        return cv2.transform(cv2.merge(list(planes.to_ndarray())), np.c_[gains, offsets])


@dataclass(slots=True)
class VideoFrame:
    #: From 0. A live source also numbers the frames that it skips.
    number: int
    #: Seconds from the start, and for how many the frame is shown.
    time: float
    duration: float
    #: If a server does the decoding: what decodes the frame here too, should that be needed.
    _picture: "av.VideoFrame | Callable[[], VideoFrame]"
    footage: Footage
    #: The sound that came since the previous frame.
    sound: list[Sound] = field(default_factory=list)
    #: Live sources only: the Unix time at which the frame came, and the frames skipped so far.
    arrived: float | None = None
    skipped: int | None = None
    #: The width over the height of one of `image`'s pixels.
    pixel_shape: Fraction = Fraction(1)
    _image: Image | None = None
    _shown: Image | None = None
    #: The width and height of `picture`, if a server has told them.
    stored_size: tuple[int, int] | None = None
    #: Of a live source that a server may decode: the packet after which this frame is the newest.
    packet: "HeldPacket | None" = None

    @property
    def picture(self) -> av.VideoFrame:
        """As the decoder gave it."""
        if callable(picture := self._picture):
            decoded = picture()
            self.footage, self.pixel_shape = decoded.footage, decoded.pixel_shape
            self._picture = picture = decoded.picture
        return picture

    @picture.setter
    def picture(self, picture: av.VideoFrame) -> None:
        self._picture = picture

    @property
    def image(self) -> Image:
        """Upright BGR pixels, converted on first use. Boxes refer to these."""
        if self._image is None:
            picture = self.picture
            self._image = self.footage.upright(picture)
        return self._image

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of `image`."""
        stored = self.stored_size or (self.picture.width, self.picture.height)
        return self.footage.upright_size(*stored)

    @property
    def shown_size(self) -> tuple[int, int]:
        """The width and height of `shown`."""
        (width, height), shape = self.size, float(self.pixel_shape)
        if max(shape, 1 / shape) < _NEARLY_SQUARE:
            return width, height
        return round(width * max(shape, 1)), round(height / min(shape, 1))

    @property
    def squeeze(self) -> tuple[float, float]:
        """The factors, across and down, that take a place in `shown` to that in `image`."""
        (width, height), (shown_width, shown_height) = self.size, self.shown_size
        return width / shown_width, height / shown_height

    @property
    def shown(self) -> Image:
        """The pixels to search: `image`, stretched as a player does if its pixels aren't square."""
        if self._shown is None:
            size, self._shown = self.shown_size, self.image
            if size != self.size:
                self._shown = cv2.resize(self.image, size, interpolation=cv2.INTER_CUBIC)
        return self._shown

    @property
    def pyramid(self) -> Pyramid:
        """Of `shown`. For most video, only the parts that are looked at get converted."""
        picture, footage = self.picture, self.footage
        if (
            self._image is None
            and picture.format.name in _CUTTABLE
            and not (picture.width % _BLOCK or picture.height % 2)
            and not (footage.transposed or footage.flip is not None)
            and (picture.width, picture.height) == self.size == self.shown_size
            and picture.colorspace != _YCGCO
            and picture.planes[0].line_size > 0
        ):
            return Pyramid(_Planes(self))
        return Pyramid(self.shown)

    @property
    def utc(self) -> str | None:
        """When a live frame came, in ISO 8601."""
        if self.arrived is None:
            return None
        moment = datetime.fromtimestamp(self.arrived, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class _Planes:
    """The `PixelSource` of a frame that is shown as it is stored."""

    def __init__(self, frame: VideoFrame) -> None:
        self._frame, picture = frame, frame.picture
        self.shape = picture.height, picture.width, 3
        self._format = picture.format.name
        self._planes = [
            np.frombuffer(cast(bytes, p), np.uint8).reshape(p.height, -1) for p in picture.planes
        ]
        #: The left, top and pixels of the latest parts converted.
        self._blocks = deque[tuple[int, int, Image]](maxlen=32)

    def __getitem__(self, part: tuple[slice, slice], /) -> Image:
        if self._frame._image is not None or part == (slice(None), slice(None)):
            return self._frame.image[part]
        top, bottom, step = part[0].indices(self.shape[0])
        left, right, _ = part[1].indices(self.shape[1])
        if step > 1:
            return self._rows(range(top, bottom, step))[:, left:right]
        for x, y, block in self._blocks:
            if x <= left and y <= top and right <= x + block.shape[1] and bottom <= y + len(block):
                break
        else:
            x, y = (max(edge - _MARGIN, 0) // _BLOCK * _BLOCK for edge in (left, top))
            end = min(-(-(right + _MARGIN) // _BLOCK) * _BLOCK, self.shape[1])
            last = min(-(-(bottom + _MARGIN) // _BLOCK) * _BLOCK, self.shape[0])
            colours = slice(y // 2, last // 2), slice(x // 2, end // 2)
            block = self._converted((slice(y, last), slice(x, end)), colours, self._format)
            self._blocks.appendleft((x, y, block))
        return block[top - y : bottom - y, left - x : right - x]

    def _rows(self, rows: range) -> Image:
        top, step, width = rows.start, rows.step, self.shape[1]
        if len(rows) % 2:
            # FFmpeg would convert an odd number of rows in another way.
            last = self[rows[-1] : rows[-1] + 1, :]
            return np.vstack([self._rows(rows[:-1]), last]) if rows[:-1] else last
        colours = slice(top // 2, (top + len(rows) * step) // 2, step // 2), slice(width // 2)
        luma = slice(top, rows.stop, step), slice(width)
        return self._converted(luma, colours, _CUTTABLE[self._format])

    def _converted(self, luma: tuple[slice, ...], colours: tuple[slice, ...], kind: str) -> Image:
        (y, u, v), whole = self._planes, self._frame.picture
        cut = av.VideoFrame.from_dlpack((y[luma], u[colours], v[colours]), format=kind)
        cut.colorspace, cut.color_range = whole.colorspace, whole.color_range
        return self._frame.footage.bgr(cut)
