"""Which windows are tried, and how a window sits on the face that it shows."""

import math

import numpy as np

from facecue.profiles.search import SearchPlan
from facecue.profiles.thesis.windows import SIDE
from facecue_common.arrays import Array
from facecue_common.boxes import centred, centres_of, sizes_of

#: A window spans brows to mouth. In its sides: the face's width and height, and its centre's shift.
_FACE, _SHIFT = np.array([1.18, 1.5]), np.array([0, -0.055])
FACE_RATIO = math.sqrt(_FACE.prod())
SIZES = (19, 24, 30, 38, 47, 58, 73, 90, 130, 190)
#: The reach grows with the window, so that a target anywhere on a large face finds it.
PLAN = SearchPlan(SIDE, 2, SIZES, face_ratio=FACE_RATIO, reach_share=0.7)


def face_boxes(centres: Array, sides: Array) -> Array:
    """The (n, 4) faces shown by windows with (n, 2) centres and (n,) sides."""
    return centred(centres + _SHIFT * sides[:, None], _FACE * sides[:, None])


def windows_on(boxes: Array) -> tuple[Array, Array]:
    """The centres and sides of the windows that show these faces."""
    sides = sizes_of(boxes) / FACE_RATIO
    return centres_of(boxes) - _SHIFT * sides[:, None], sides


def sizes_for(min_face: float, max_face: float) -> tuple[float, ...]:
    """The thesis's ten window sizes, and more if the limits name faces beyond them."""
    sizes: list[float] = list(SIZES)
    while min_face < SIDE and sizes[0] * FACE_RATIO > min_face * PLAN.growth**0.5:
        sizes.insert(0, sizes[0] / PLAN.growth)
    while sizes[-1] * FACE_RATIO < max_face < math.inf:
        sizes.append(sizes[-1] * PLAN.growth)
    return tuple(sizes)
