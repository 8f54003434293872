"""Crops that a face recogniser can read."""

import numpy as np

from facecue.face import Face
from facecue_common.arrays import Image
from facecue_common.errors import InputError, SettingError
from facecue_common.pyramid import Pyramid

#: Where ArcFace (Deng et al. 2019) puts the five landmarks in a crop of 112 px, as x + iy. Its
#: whole numbers are pixel centres, where ours are corners.
_TEMPLATE = (0.5 + 0.5j) + np.array(
    [
        38.2946 + 51.6963j,
        73.5318 + 51.5014j,
        56.0252 + 71.7366j,
        41.5493 + 92.3655j,
        70.7299 + 92.2041j,
    ]
)
_LARGEST = 4096


def align(image: Image, face: Face, size: int = 112) -> Image:
    """ArcFace's square crop, `size` pixels wide and with the image's own channels.

    The face is turned, scaled and moved so that its landmarks lie nearest to ArcFace's. What lies
    outside the picture is black.
    """
    if not isinstance(image, np.ndarray) or image.ndim not in (2, 3) or not image.size:
        raise InputError("align takes the picture as a NumPy array of (height, width[, channels])")
    if face.landmarks is None:
        raise InputError("this face has no landmarks: `fast` and `accurate` give them")
    if not 1 <= size <= _LARGEST:
        raise SettingError(f"size must be from 1 to {_LARGEST} px, not {size}")
    points, wanted = np.array([complex(*p) for p in face.landmarks]), _TEMPLATE * size / 112
    # The least-squares similarity from the picture to the crop, inverted.
    centred = points - points.mean()
    step = np.vdot(centred, centred) / np.vdot(centred, wanted - wanted.mean())
    corner = points.mean() - step * wanted.mean()
    crop = np.empty((size, size, *image.shape[2:]), image.dtype)
    matrix = step.real, -step.imag, corner.real, step.imag, step.real, corner.imag
    Pyramid(image).warp(matrix, crop)
    return crop
