"""Cut faces out, and judge which of several cuts is best."""

import math

import cv2

from facecue.face import Face
from facecue_common.arrays import Image

#: A crop reaches this share of the face's size beyond each side of its box.
_MARGIN = 0.25
#: A face larger than this many pixels is no better for it.
_LARGE_ENOUGH = 200


def crop(image: Image, face: Face) -> Image:
    """A view of the face with some of its surroundings."""
    x, y, width, height = face.box
    pad = round(_MARGIN * max(width, height))
    return image[max(y - pad, 0) : y + height + pad, max(x - pad, 0) : x + width + pad]


def quality(image: Image, face: Face) -> float:
    """Higher for a surer, larger, sharper and more frontal face."""
    x, y, width, height = face.box
    small = cv2.resize(image[y : y + height, x : x + width], (64, 64))
    sharpness = float(cv2.meanStdDev(cv2.Laplacian(small, cv2.CV_16S))[1].max())
    size = min(math.sqrt(width * height), _LARGE_ENOUGH)
    return face.score * size * math.sqrt(sharpness) * (1 - abs(face.yaw or 0) / 120)
