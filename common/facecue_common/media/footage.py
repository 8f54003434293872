"""Video frames, and what turns a decoder's pictures into those that a player shows."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from facecue_common.arrays import Image
from facecue_common.errors import InputError

if TYPE_CHECKING:
    from facecue_common.media.history import HeldPacket

#: FFmpeg's numbers for the matrices from RGB to YUV that it can undo, and for YCgCo.
_CONVERTIBLE, _YCGCO = {1, 2, 4, 5, 6, 7, 9}, 8
#: The nearest of those to BT.2020 with constant luminance and to ICtCp. Others count as untagged.
_NEAREST, _UNTAGGED = {10: 9, 14: 9}, 2
_BGR_FROM_YCGCO = np.array([[1, -1, -1], [1, 1, 0], [1, -1, 1]])
#: Pixels this near to square are searched as they are.
_NEARLY_SQUARE = 1.03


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
        try:
            with self._converting:
                whole = self._bgr(picture)
        except (av.FFmpegError, ValueError) as error:
            if isinstance(error, MemoryError):
                raise
            raise InputError(f"its {picture.format.name} pixels can't be converted") from error
        image = np.ascontiguousarray(whole[self._kept(picture.width, picture.height)])
        image = cv2.transpose(image) if self.transposed else image
        return image if self.flip is None else cv2.flip(image, self.flip)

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
    def utc(self) -> str | None:
        """When a live frame came, in ISO 8601."""
        if self.arrived is None:
            return None
        moment = datetime.fromtimestamp(self.arrived, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
