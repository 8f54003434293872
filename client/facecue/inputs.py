"""Turn what a caller hands to a detector into pixels."""

import os
from pathlib import Path

import numpy as np
import PIL.Image

from facecue_common.arrays import Array, Image
from facecue_common.errors import InputError
from facecue_common.media.pictures import orientation_of, read_picture
from facecue_common.media.pixels import check_size, from_pillow, plain, upright

_CHANNELS = (1, 3, 4)


def as_image(picture: object) -> Image:
    """Contiguous uint8 pixels, grey or BGR. The caller's own are never written to."""
    if isinstance(picture, np.ndarray):
        return _from_array(picture)
    if isinstance(picture, str | os.PathLike):
        return read_picture(Path(picture))
    if isinstance(picture, PIL.Image.Image):
        return _from_pillow(picture)
    if picture is None:
        raise InputError("the picture is None, which is what OpenCV gives for a failed read")
    raise InputError(
        f"a picture must be a NumPy array, a PIL image or a path, not {type(picture).__name__}"
    )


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
