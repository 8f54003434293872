"""Turn what a caller hands to a detector into pixels."""

import os
from pathlib import Path

import numpy as np

from facecue_common.arrays import Image
from facecue_common.errors import InputError
from facecue_common.pictures import read_picture


def as_image(picture: object) -> Image:
    """Contiguous uint8 pixels, grey or BGR."""
    if isinstance(picture, str | os.PathLike):
        return read_picture(Path(picture))
    if not isinstance(picture, np.ndarray) or picture.dtype != np.uint8:
        raise InputError("a picture must be a path or a uint8 array")
    if picture.ndim < 2 or picture.shape[2:] not in ((), (3,)):
        raise InputError(f"an array must be grey or BGR, not of shape {picture.shape}")
    return np.ascontiguousarray(picture)
