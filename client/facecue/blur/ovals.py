"""The shape that covers a face."""

import math
from typing import NamedTuple

from facecue.face import Face

#: (width² - height²) / (width² + height²) of a usual face, which is a quarter higher than wide.
_USUAL = -0.22
#: A box that the picture's edge cuts is taken to go on for this share of its longer side.
_BEYOND = 0.4


class Oval(NamedTuple):
    """The centre, half the width and height along its own axes, and degrees clockwise."""

    x: float
    y: float
    across: float
    down: float
    roll: float = 0
    #: A rectangle with the same axes, for a box that a person drew.
    square: bool = False

    def grown(self, factor: float) -> "Oval":
        return Oval(self.x, self.y, self.across * factor, self.down * factor, *self[4:])


def oval_of(face: Face, width: int, height: int) -> Oval:
    """The oval that fills a face's box at its roll, in a picture of this size."""
    left, top, right, bottom = map(float, face.xyxy)
    beyond = _BEYOND * max(face.box[2:])
    # Or the oval would narrow toward the edge, just where the face is widest.
    if (left <= 0) != (right >= width):
        left, right = left - beyond * (left <= 0), right + beyond * (right >= width)
    if (top <= 0) != (bottom >= height):
        top, bottom = top - beyond * (top <= 0), bottom + beyond * (bottom >= height)
    wide, high, roll = ((right - left) / 2) ** 2, ((bottom - top) / 2) ** 2, face.roll or 0
    # Near 45 degrees every oval has a square box, so the usual shape stands in.
    known = math.cos(math.radians(2 * roll))
    difference = (wide - high) * known + _USUAL * (wide + high) * (1 - known**2)
    across, down = (math.sqrt(max(wide + high + d, 1) / 2) for d in (difference, -difference))
    return Oval((left + right) / 2, (top + bottom) / 2, across, down, roll)
