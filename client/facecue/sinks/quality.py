"""Judge which of several sightings shows a face best."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from facecue.face import Face
from facecue.sinks.crops import crop
from facecue_common.arrays import Image

#: A face larger than this many pixels, or sharper than this, is no better for it.
_LARGE_ENOUGH, _SHARP_ENOUGH = 200, 0.25
#: A face is judged at this size, in blocks of this size.
_SIDE, _BLOCK = 48, 12


class BestCrop:
    """The best of the sightings offered so far."""

    def __init__(self) -> None:
        self.image: Image | None = None
        self._quality = -1.0

    def offer(self, face: Face, pixels: Callable[[], Image]) -> bool:
        """Whether this one is the best. The frame's pixels are asked for only if it may be."""
        if _promise(face) <= self._quality:
            return False
        if better := (worth := quality(image := pixels(), face)) > self._quality:
            self._quality, self.image = worth, crop(image, face).copy()
        return better


def quality(image: Image, face: Face) -> float:
    """Higher for a surer, larger, more frontal, sharper and less covered face."""
    return _promise(face) * _clarity(image, face)


def _promise(face: Face) -> float:
    # Good scores crowd together under 1, where the doubt that is left still tells them apart.
    sureness = math.log(1 / (1.001 - face.score) + 1)
    size = min(math.sqrt(face.box[2] * face.box[3]), _LARGE_ENOUGH)
    return sureness * math.sqrt(size) * (1 - min(abs(face.yaw or 0), 90) / 100)


def _clarity(image: Image, face: Face) -> float:
    """From 0 to 1."""
    x, y, width, height = face.box
    small = cv2.resize(
        image[y : y + height, x : x + width], (_SIDE, _SIDE), interpolation=cv2.INTER_AREA
    )
    turn = cv2.getRotationMatrix2D(((_SIDE - 1) / 2,) * 2, face.roll or 0, 1.15)
    upright = cv2.warpAffine(small, turn, (_SIDE, _SIDE), borderMode=cv2.BORDER_REPLICATE)
    grey = cv2.cvtColor(upright, cv2.COLOR_BGR2GRAY).astype(np.float32)
    # The edge of a hand or a cup is sharp too, so a block counts for no more than its mirror image.
    edges = np.abs(cv2.Laplacian(grey, cv2.CV_32F)).reshape(-1, _BLOCK, _SIDE // _BLOCK, _BLOCK)
    blocks = edges.mean(axis=(1, 3))
    sharpness = float(np.median(np.minimum(blocks, blocks[:, ::-1])) / (grey.std() + 8))
    # Whatever covers a part of a face makes its halves unlike.
    coarse = cv2.blur(upright, (5, 5)).astype(np.float32)
    unlike = float(np.abs(coarse - coarse[:, ::-1]).mean() / (coarse.mean() + 8))
    return math.sqrt(min(sharpness / _SHARP_ENOUGH, 1)) * math.exp(-2 * unlike)
