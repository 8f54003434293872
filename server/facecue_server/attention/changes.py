"""Where a video has changed since attention last looked there."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import cv2
import numpy as np

from facecue_common.arrays import Array, Image
from facecue_common.polygons import Polygon
from facecue_common.pyramid import Pyramid
from facecue_server.attention.anchors import CELL
from facecue_server.attention.learned import Region

#: An octave is compared at this many halvings more, which averages away noise and coding errors.
_HALVINGS = 2
_SHRINK = 2**_HALVINGS
#: In a frame of this many pixels, an eighth of them stand for all.
_SAMPLED_FROM = 500_000
#: Differences are averaged over a square that fits inside the octave's smallest face.
_SQUARE = (4, 4)
#: A place's bar tends to this share of the level plus this many times its usual difference, going
#: this share of the way at each look.
_QUIET, _UNUSUAL, _HABIT = 0.35, 3, 0.3
#: Looking at one more region costs as much as this many pixels of the comparison, halo included.
_REGION_COST = 1200
#: A rectangle of fewer pixels than this is not worth cutting.
_WORTH_CUTTING = 3 * _REGION_COST

#: Left, top, right and bottom, in pixels of the comparison.
_Patch: TypeAlias = tuple[int, int, int, int]


def comparisons(pyramid: Pyramid, octaves: Sequence[int]) -> Iterator[Image]:
    """For each of these octaves, finest first, the small picture by which it is compared."""
    if pyramid.width * pyramid.height < _SAMPLED_FROM or octaves[0] < 0:
        return (pyramid.octave(octave + _HALVINGS) for octave in octaves)
    width, height = pyramid.width // _SHRINK, pyramid.height // _SHRINK
    rows = pyramid.pixels[: height * _SHRINK : _SHRINK, : width * _SHRINK]
    return map(Pyramid(cv2.resize(rows, (width, height))).octave, octaves)


class Changes:
    """One octave as it was when each part of it was last looked at.

    Comparing with that, and not with the previous frame, lets slow changes add up.
    """

    def __init__(
        self, comparison: Image, octave: int, level: float, ignore: Sequence[Polygon] = ()
    ) -> None:
        self._octave = octave
        self._seen = comparison.copy()
        #: The difference that each place must exceed.
        self._bar: Array = np.full(self._seen.shape[:2], _QUIET * level, np.uint8)
        self._ignored = touched(ignore, self._seen) if ignore else None

    def take(
        self, now: Image, level: float, band: tuple[float, float] | None = None
    ) -> list[Region]:
        """Regions in which a comparison has changed. They count as seen now.

        A difference of `level` is a change anywhere, and less is one where all has been quiet.
        A `band`, from one share of the height to another, is taken whether it changed or not.
        """
        difference = cv2.cvtColor(cv2.absdiff(now, self._seen), cv2.COLOR_BGR2GRAY)
        if self._ignored is not None:
            difference[self._ignored] = 0
        difference = cv2.blur(difference, _SQUARE)
        bar = cv2.threshold(self._bar, level, 0, cv2.THRESH_TRUNC)[1]
        changed = cv2.subtract(difference, bar)
        self._bar = cv2.addWeighted(
            bar, 1 - _HABIT, difference, _HABIT * _UNUSUAL, _HABIT * _QUIET * level
        )
        if band:
            changed[int(band[0] * len(changed)) : math.ceil(band[1] * len(changed))] = 1
        if self._ignored is not None:
            changed[self._ignored] = 0
        if not (whole := _marked(changed, (0, 0, changed.shape[1], len(changed)))):
            return []
        return [self._region(patch, now) for patch in _patches(changed, whole)]

    def _region(self, patch: _Patch, now: Image) -> Region:
        """The cells that a patch touches and their neighbours, which count as seen now.

        The last part of a face to come into sight lies beside the cell that answers for it.
        """
        left, top = (max(edge * _SHRINK // CELL - 1, 0) * CELL for edge in patch[:2])
        right, bottom = ((math.ceil(edge * _SHRINK / CELL) + 1) * CELL for edge in patch[2:])
        seen = slice(top // _SHRINK, bottom // _SHRINK), slice(left // _SHRINK, right // _SHRINK)
        self._seen[seen] = now[seen]
        return Region(self._octave, left, top, right, bottom)


def touched(polygons: Sequence[Polygon], image: Image) -> Array:
    """Which of a small picture's pixels lie in the polygons, wholly or in part."""
    height, width = image.shape[:2]
    fine = np.zeros((height * _SHRINK, width * _SHRINK), np.uint8)
    for polygon in polygons:
        corners = np.array(polygon) * fine.shape[::-1] - 0.5
        cv2.fillPoly(fine, [corners.round().astype(np.int32)], 255)
    return cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA) > 0


def _patches(changed: Image, whole: _Patch) -> list[_Patch]:
    """Rectangles around the marks within one, which is cut wherever two looks cost less."""
    left, top, right, bottom = whole
    if (right - left) * (bottom - top) < _WORTH_CUTTING:
        return [whole]
    ways = [[whole]]
    for quarters in 1, 2, 3:
        x, y = left + (right - left) * quarters // 4, top + (bottom - top) * quarters // 4
        beside = (left, top, x, bottom), (x, top, right, bottom)
        above = (left, top, right, y), (left, y, right, bottom)
        ways += [[p for half in cut if (p := _marked(changed, half))] for cut in (beside, above)]
    best = min(ways, key=lambda patches: sum(map(_cost, patches)))
    return best if len(best) == 1 else [p for half in best for p in _patches(changed, half)]


def _marked(changed: Image, within: _Patch) -> _Patch | None:
    """The rectangle around a mask's marks there, if it has any."""
    left, top, right, bottom = within
    x, y, width, height = cv2.boundingRect(changed[top:bottom, left:right])
    return (left + x, top + y, left + x + width, top + y + height) if width else None


def _cost(patch: _Patch) -> int:
    left, top, right, bottom = patch
    margin = 5 * CELL // _SHRINK
    return (right - left + margin) * (bottom - top + margin) + _REGION_COST
