"""A search that favours recall: the whole picture, turned every way."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from facecue.detector import Detector
from facecue.face import Face
from facecue_common.arrays import Image
from facecue_common.boxes import intersections
from facecue_common.frames import DEFAULT_MIN_FACE, SMALLEST_MIN_FACE

#: What scores this much is hidden, unless the user names a threshold.
THRESHOLD = 0.1
#: A face that is neither upright nor turned as the picture's surest faces are must score this much.
_ODD_ONE_OUT = 0.8
#: Scores vote for the picture's turn raised to this power, so that many doubts count for little.
_EMPHASIS = 32
#: What scores less than this may not be a face, and marks its file for review.
SURE = 0.5
#: In a picture of more pixels, only upright faces are sought below the usual smallest size.
_LARGE = 500_000
#: A box with this share of itself inside a better one adds nothing that the padding does not hide.
_INSIDE = 0.75
_TURNS = (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)


def for_blurring(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`Detector` arguments, with defaults that favour recall."""
    defaults = {"threshold": THRESHOLD, "min_face": SMALLEST_MIN_FACE}
    return defaults | {name: value for name, value in arguments.items() if value is not None}


def search(detector: Detector, image: Image) -> list[Face]:
    """The faces, best first, whichever way up they are. Only upright ones have a pose."""
    upright, turned = detector.detect(image), _turned(detector, image)
    likeliest = max([upright, *turned], key=lambda faces: sum(f.score**_EMPHASIS for f in faces))
    others = [f for faces in turned for f in faces if faces is likeliest or f.score >= _ODD_ONE_OUT]
    return _without_repeats(sorted(upright + others, key=lambda face: -face.score))


def _turned(detector: Detector, image: Image) -> list[list[Face]]:
    """What is found after each turn, in the picture's own coordinates."""
    (height, width), zoom = image.shape[:2], 1
    small = detector.pipeline.settings.min_face <= DEFAULT_MIN_FACE / 2
    if small and height * width > _LARGE and min(height, width) > 1:
        zoom, height, width = 2, height // 2, width // 2
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)

    def turned_back(face: Face, quarters: int) -> Face:
        x, y, w, h = face.box
        x, y, w, h = (
            (y, height - x - w, h, w),
            (width - x - w, height - y - h, w, h),
            (width - y - h, x, h, w),
        )[quarters]
        return Face((x * zoom, y * zoom, w * zoom, h * zoom), face.score)

    return [
        [turned_back(face, quarters) for face in detector.detect(cv2.rotate(image, turn))]
        for quarters, turn in enumerate(_TURNS)
    ]


def _without_repeats(faces: list[Face]) -> list[Face]:
    """A larger box stays beside a better one inside it: it may be the whole face."""
    boxes, kept = np.array([face.box for face in faces], float), list[int]()
    for index, box in enumerate(boxes):
        if not (intersections(box[None], boxes[kept]) >= _INSIDE * box[2] * box[3]).any():
            kept.append(index)
    return [faces[index] for index in kept]
