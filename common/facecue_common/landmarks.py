"""Geometry of five landmarks, held as (n, 5, 2): eyes, nose, mouth corners, left before right."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from facecue_common.arrays import Array

#: The order of the points once a face has been mirrored.
MIRRORED = [1, 0, 2, 4, 3]
Points = TypeVar("Points", complex, Array)


def across(points: Sequence[Points]) -> Points:
    """A line across a face, from five points given as x + iy.

    It sums the lines from left to right with those from eyes to mouth, turned to lie along them. So
    it holds in profile too, where the eyes meet.
    """
    left_eye, right_eye, _, left_corner, right_corner = points
    down = left_corner + right_corner - left_eye - right_eye
    return right_eye - left_eye + right_corner - left_corner - 1j * down


def rolls_of(landmarks: Array) -> Array:
    """(n,) radians, clockwise in the picture."""
    return np.angle(across(list((landmarks[..., 0] + 1j * landmarks[..., 1]).T)))
