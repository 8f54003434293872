"""Where a video has changed since attention last looked there."""

from typing import TypeAlias

import cv2

from facecue_common.arrays import Image
from facecue_common.pyramid import Pyramid
from facecue_server.attention.anchors import CELL
from facecue_server.attention.learned import Region

#: An octave is compared at this many halvings more, which averages away noise and coding errors.
_HALVINGS = 2
_SHRINK = 2**_HALVINGS
#: Differences are averaged over a square that fits inside the octave's smallest face.
_SQUARE = (4, 4)
#: Looking at one more region costs as much as this many pixels of the comparison, halo included.
_REGION_COST = 500
#: Past this many patches of change, one region holds them all.
_MOST_PATCHES = 48

#: Left, top, right and bottom, in pixels of the comparison.
_Patch: TypeAlias = tuple[int, int, int, int]


class Changes:
    """One octave as it was when each part of it was last looked at.

    Comparing with that, and not with the previous frame, lets slow changes add up.
    """

    def __init__(self, pyramid: Pyramid, octave: int) -> None:
        self._octave = octave
        self._seen = pyramid.octave(octave + _HALVINGS).copy()

    def take(self, pyramid: Pyramid, level: float) -> list[Region]:
        """Regions that hold all that differs by more than `level`. They count as seen now."""
        now = pyramid.octave(self._octave + _HALVINGS)
        difference = cv2.cvtColor(cv2.absdiff(now, self._seen), cv2.COLOR_BGR2GRAY)
        _, changed = cv2.threshold(cv2.blur(difference, _SQUARE), level, 1, cv2.THRESH_BINARY)
        if not cv2.countNonZero(changed):
            return []
        return [self._region(patch, now) for patch in _patches(changed)]

    def take_band(self, pyramid: Pyramid, index: int, bands: int) -> Region:
        """One of `bands` regions that cover the octave from top to bottom, changed or not."""
        now = pyramid.octave(self._octave + _HALVINGS)
        height, width = now.shape[:2]
        top = height * index // bands
        return self._region((0, top, width, max(height * (index + 1) // bands, top + 1)), now)

    def _region(self, patch: _Patch, now: Image) -> Region:
        """The whole cells that a patch touches, which count as seen now."""
        left, top = (edge * _SHRINK // CELL * CELL for edge in patch[:2])
        right, bottom = (-(-edge * _SHRINK // CELL) * CELL for edge in patch[2:])
        seen = slice(top // _SHRINK, bottom // _SHRINK), slice(left // _SHRINK, right // _SHRINK)
        self._seen[seen] = now[seen]
        return Region(self._octave, left, top, right, bottom)


def _patches(changed: Image) -> list[_Patch]:
    """Rectangles around a mask's marks, joined wherever one look costs less than two."""
    outlines, _ = cv2.findContours(changed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    shapes = outlines if len(outlines) <= _MOST_PATCHES else [changed]
    patches: list[tuple[_Patch, int]] = []
    for x, y, width, height in map(cv2.boundingRect, shapes):
        patch = (x, y, x + width, y + height)
        cost, index = _cost(patch), 0
        while index < len(patches):
            other, other_cost = patches[index]
            both = (
                min(patch[0], other[0]),
                min(patch[1], other[1]),
                max(patch[2], other[2]),
                max(patch[3], other[3]),
            )
            if (joint_cost := _cost(both)) <= cost + other_cost:
                del patches[index]
                patch, cost, index = both, joint_cost, 0
            else:
                index += 1
        patches.append((patch, cost))
    return [patch for patch, _ in patches]


def _cost(patch: _Patch) -> int:
    left, top, right, bottom = patch
    margin = 3 * CELL // _SHRINK
    return (right - left + margin) * (bottom - top + margin) + _REGION_COST
