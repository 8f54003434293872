"""Turn what a caller hands to a detector into pixels."""

import inspect
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image

from facecue_common.arrays import Array, Image
from facecue_common.errors import InputError
from facecue_common.media.pictures import PictureSource, orientation_of, read_picture
from facecue_common.media.pixels import check_size, from_pillow, plain, upright

_CHANNELS = (1, 3, 4)
_BYTES = (bytes, bytearray, memoryview)


def as_image(picture: object, rgb: bool = False) -> Image:
    """Contiguous uint8 pixels, grey or BGR. The caller's own are never written to.

    `rgb` gives the order of an array's channels. Everything else says its own.
    """
    if isinstance(picture, np.ndarray):
        image = _from_array(picture)
        return cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if rgb and image.ndim == 3 else image
    if isinstance(picture, PIL.Image.Image):
        return _from_pillow(picture)
    if (file := as_file(picture)) is not None:
        return read_picture(file)
    if picture is None:
        raise InputError("the picture is None, which is what OpenCV gives for a failed read")
    raise InputError(
        "a picture must be a NumPy array, a PIL image, a path, or a file's bytes or open file, "
        f"not {type(picture).__name__}"
    )


def as_file(picture: object) -> PictureSource | None:
    """A picture's path or content, unless it is not a file."""
    if isinstance(picture, str | os.PathLike):
        return picture if isinstance(picture, Path) else Path(picture)
    if isinstance(picture, _BYTES):
        return picture
    return _content(picture) if hasattr(picture, "read") else None


def detached(picture: object, rgb: bool) -> object:
    """The same picture, safe from a caller that goes on to reuse its buffer or close its file.

    An array comes back as BGR. Files are left to be decoded by whichever thread takes them.
    """
    if isinstance(picture, np.ndarray | PIL.Image.Image):
        image = as_image(picture, rgb)
        shared = isinstance(picture, np.ndarray) and np.may_share_memory(image, picture)
        return image.copy() if shared else image
    if isinstance(picture, _BYTES):
        return bytes(picture)
    return _content(picture) if hasattr(picture, "read") else picture


def check_many(pictures: object, method: str) -> None:
    """Refuse one picture, which would be iterated as letters, lines or rows."""
    if isinstance(pictures, np.ndarray):
        if pictures.ndim < 4 and pictures.shape[2:] <= (4,):
            raise InputError(
                f"{method} takes many pictures, but an array of shape {pictures.shape} is one"
            )
    elif (
        isinstance(pictures, (str, *_BYTES))
        or hasattr(pictures, "readinto")
        or not (isinstance(pictures, Iterable) or hasattr(pictures, "__getitem__"))
    ):
        raise InputError(
            f"{method} takes a list or other iterable of pictures, not {type(pictures).__name__}"
        )


def from_rgb(frames: Iterable[object]) -> Iterable[object]:
    """The frames with their arrays in BGR. A sequence stays one, since it can be read ahead."""
    if isinstance(frames, Sequence | np.ndarray):
        return _FromRgb(frames)
    return map(_frame_from_rgb, frames)


class _FromRgb(Sequence[object]):
    def __init__(self, frames: Sequence[object] | Array) -> None:
        self._frames = frames

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: Any) -> Any:
        return _frame_from_rgb(self._frames[index])


def _frame_from_rgb(frame: object) -> object:
    try:
        return as_image(frame, rgb=True) if isinstance(frame, np.ndarray) else frame
    except InputError:
        # Tracking refuses it too, but first gives the results of the frames before it.
        return frame


def _content(file: Any) -> bytes:
    if isinstance(file, io.TextIOBase):
        raise InputError('a picture\'s file must be opened in binary mode, "rb"')
    try:
        content = file.read()
    except (OSError, ValueError) as error:
        raise InputError(f"can't read the picture's file: {error}") from error
    if inspect.iscoroutine(content):
        content.close()
        raise InputError("this file is asynchronous: pass its bytes, from `await file.read()`")
    if not isinstance(content, _BYTES):
        raise InputError(f"a picture's file must give bytes, not {type(content).__name__}")
    return bytes(content)


def _from_array(pixels: Array) -> Image:
    shape = pixels.shape
    if pixels.ndim == 3 and shape[0] in _CHANNELS and shape[2] not in _CHANNELS:
        raise InputError(
            f"an array of shape {shape} seems to have its channels first: "
            "move them last with `array.transpose(1, 2, 0)`"
        )
    if pixels.ndim != 2 and (pixels.ndim != 3 or shape[2] not in _CHANNELS):
        raise InputError(
            f"an array must be one picture, of shape (height, width) for grey or (height, width, "
            f"3 or 4) for BGR or BGRA, not {shape}"
        )
    if pixels.dtype != np.uint8 and pixels.dtype != np.uint16:
        raise InputError(
            f"an array of {pixels.dtype} doesn't say which value is white: "
            "scale it to 0-255 and convert it to uint8"
        )
    check_size(shape[1], shape[0])
    return plain(np.ascontiguousarray(pixels[..., 0] if shape[2:] == (1,) else pixels))


def _from_pillow(image: PIL.Image.Image) -> Image:
    check_size(*image.size)
    try:
        image.load()
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"the PIL image can't be decoded: {error}") from error
    return upright(from_pillow(image), orientation_of(image))
