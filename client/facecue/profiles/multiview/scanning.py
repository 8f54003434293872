"""The windows of a picture, at every scale (4.4)."""

from collections.abc import Iterator

import numpy as np

from facecue.profiles.multiview.views import Sifted, Views
from facecue.profiles.multiview.wavelets import SIDE, STRIDE
from facecue.profiles.search import Level, Search, SearchPlan
from facecue.stats import Stats
from facecue_common.arrays import Array
from facecue_common.boxes import centred, centres_of
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets

#: The side of the window that frames a face, over the face's height.
CONTEXT = 1.15
#: The ratio between the sizes of neighbouring levels.
GROWTH = 1.2
#: A face's width over its height, by degrees of turn.
_TURNS, _ASPECTS = (0, 45, 75), (0.78, 0.74, 0.66)
_FACE_RATIO = _ASPECTS[0] ** 0.5 / CONTEXT
#: Pixels of a level by which a window may reach past the picture: a face at the edge needs them.
_MARGIN = 3


def search_of(picture: Pyramid, min_face: float, max_face: float) -> Search:
    """The levels, of which the first frames a face whose longer side is about `min_face`."""
    sizes = min_face * CONTEXT * GROWTH ** np.arange(0.5, 60)
    plan = SearchPlan(SIDE, STRIDE, tuple(sizes.tolist()), GROWTH, _FACE_RATIO, margin=_MARGIN)
    return Search(plan, picture.in_colour(False), min_face, max_face)


def sift(
    views: Views, search: Search, targets: Targets, stats: Stats
) -> Iterator[tuple[Level, Sifted]]:
    """The windows that the targets ask for and that pass a filter."""
    for index, rows, columns in search.claim(targets):
        level = search.levels[index]
        for sifted in views.scan(level, rows, columns, stats):
            yield level, sifted


def face_boxes(windows: Array, turns: Array | float = 0) -> Array:
    """The faces that (n, 4) windows frame, given their degrees of turn."""
    heights = windows[:, 3] / CONTEXT
    sides = np.column_stack([heights * np.interp(turns, _TURNS, _ASPECTS), heights])
    return centred(centres_of(windows), sides)
