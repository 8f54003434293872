"""A frame's pixels as they travel, in each of the protocol's encodings."""

import contextlib
import struct
from typing import TYPE_CHECKING

import cv2
import numpy as np

from facecue_common.arrays import Image
from facecue_common.errors import InputError
from facecue_common.media.pictures import open_picture
from facecue_common.media.pixels import upright
from facecue_common.media.stripping import bare_jpeg
from facecue_common.v1 import attention_pb2 as pb

if TYPE_CHECKING:
    from facecue_common.media.h264 import H264Decoder, H264Encoder

H264_SIDES = range(16, 8193)
_JPEG_QUALITY = 90
#: The markers of a JPEG's baseline, extended and progressive frame headers.
_JPEG_FRAMES = (0xFFC0, 0xFFC1, 0xFFC2)
#: Those of the segments that may come first: tables, application data and comments.
_JPEG_PREAMBLE = (0xFFC4, 0xFFDB, 0xFFDD, *range(0xFFE0, 0xFFF0), 0xFFFE)


class PayloadEncoder:
    """For one stream, since H.264 describes a frame by the one before."""

    def __init__(self) -> None:
        self._video: H264Encoder | None = None
        self._size = (0, 0)

    def encode(self, header: pb.FrameHeader, image: Image) -> memoryview:
        """A raw payload shares the image's memory."""
        if header.encoding == pb.ENCODING_RAW:
            return np.ascontiguousarray(image).reshape(-1).data
        if header.encoding == pb.ENCODING_PNG:
            return cv2.imencode(".png", image)[1].reshape(-1).data
        if header.encoding == pb.ENCODING_JPEG:
            settings = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY]
            return cv2.imencode(".jpg", image, settings)[1].reshape(-1).data
        size = header.width_px, header.height_px
        if not self._video or header.key or size != self._size:
            # Imported here because PyAV takes long to load, and stills have no use for it.
            from facecue_common.media.h264 import H264Encoder

            self._video, self._size = H264Encoder(*size), size
        return memoryview(self._video.encode(image))


class PayloadDecoder:
    """For one stream. Nothing larger than its header says is decoded."""

    def __init__(self) -> None:
        self._video: H264Decoder | None = None
        self._size = (0, 0)

    def decode(self, header: pb.FrameHeader, payload: bytes | bytearray) -> Image:
        size, grey = (header.width_px, header.height_px), header.pixels == pb.PIXELS_GREY
        if header.encoding == pb.ENCODING_RAW:
            return _raw(payload, size, grey)
        if header.encoding in (pb.ENCODING_PNG, pb.ENCODING_JPEG):
            return _picture(payload, size, grey, header.encoding == pb.ENCODING_PNG)
        if header.encoding == pb.ENCODING_JPEG_FILE:
            return _jpeg_file(payload, size, header.orientation)
        if header.encoding != pb.ENCODING_H264:
            raise InputError("its encoding is not one that this server knows")
        if not all(side in H264_SIDES for side in size):
            raise InputError(f"H.264 takes sides from {H264_SIDES[0]} to {H264_SIDES[-1]} px")
        if not self._video or header.key or size != self._size:
            from facecue_common.media.h264 import H264Decoder

            self._video, self._size = H264Decoder(*size), size
        return self._video.decode(payload, grey)


def _raw(payload: bytes | bytearray, size: tuple[int, int], grey: bool) -> Image:
    width, height = size
    if len(payload) != (wanted := width * height * (1 if grey else 3)):
        raise InputError(f"its raw pixels take {wanted:,} bytes, not {len(payload):,}")
    return np.frombuffer(payload, np.uint8).reshape((height, width) if grey else (height, width, 3))


def _picture(payload: bytes | bytearray, size: tuple[int, int], grey: bool, png: bool) -> Image:
    flags = (cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR) | cv2.IMREAD_IGNORE_ORIENTATION
    image = None
    with contextlib.suppress(struct.error, cv2.error):
        if (_png_size if png else _jpeg_size)(payload) == size:
            image = cv2.imdecode(np.frombuffer(payload, np.uint8), flags)
    if image is None:
        raise InputError(f"it is not a whole {'PNG' if png else 'JPEG'} of the size in its header")
    return image


def _jpeg_file(payload: bytes | bytearray, size: tuple[int, int], orientation: int) -> Image:
    """Decoded as a file on this machine would be."""
    if orientation > 8:
        raise InputError(f"its orientation must be from 1 to 8, not {orientation}")
    # Stripped again, so that nothing but the header says how to turn it.
    if (bare := bare_jpeg(payload)) is not None:
        with open_picture(bare) as picture:
            if picture.size == (size[::-1] if orientation >= 5 else size):
                return upright(picture.decode(), orientation)
    raise InputError("it is not a JPEG of the size in its header")


def _png_size(payload: bytes | bytearray) -> tuple[int, ...] | None:
    is_png = payload.startswith(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    return struct.unpack_from(">II", payload, 16) if is_png else None


def _jpeg_size(payload: bytes | bytearray) -> tuple[int, ...] | None:
    """Pillow would read this too, but not past its own limit on pixels, which is below ours."""
    at = 2
    while payload.startswith(b"\xff\xd8"):
        marker, length, height, width = struct.unpack_from(">HHxHH", payload, at)
        if marker in _JPEG_FRAMES:
            return width, height
        if marker not in _JPEG_PREAMBLE or length < 2:
            break
        at += 2 + length
    return None
