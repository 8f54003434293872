"""A plan with its corrections, laid out by frame."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facecue.blur.corrections import Drawn
from facecue.blur.hiding import painted
from facecue.blur.ovals import Oval
from facecue.blur.paths import path_of
from facecue.blur.plan import FRAME, Plan, Track
from facecue_common.arrays import Array, Image


class Mark(NamedTuple):
    """A cover on one frame, or the place where it would be."""

    name: str
    hidden: bool
    oval: Oval


class Covers:
    """`plan` holds the tracks as they have been corrected."""

    def __init__(self, plan: Plan, drawn: dict[str, Drawn] | None = None) -> None:
        self.plan, self.drawn = plan, drawn or {}

    def paint(self, frame: int, image: Image) -> Image:
        """A copy of a frame's pixels, with its covers."""
        width, height = self.plan.size_of(frame)
        ovals = [oval for _, oval in self._on(frame, self._hidden)]
        ovals += [mark.oval for mark in self._boxes(frame)]
        squeeze = image.shape[1] / width, image.shape[0] / height
        return painted(image, ovals, self.plan.look.style, squeeze)

    def marks(self, frame: int) -> list[Mark]:
        found = [*self._on(frame, self._hidden), *self._on(frame, self._showing)]
        return [
            *(Mark(track.name, track.hidden, oval) for track, oval in found),
            *self._boxes(frame),
        ]

    @cached_property
    def _hidden(self) -> Array:
        return self._table(hidden=True)

    @cached_property
    def _showing(self) -> Array:
        return self._table(hidden=False)

    def _table(self, hidden: bool) -> Array:
        """(7, n): the frame, oval and track's index of each cover, in the order of the frames."""
        plan, parts = self.plan, [np.empty((0, 7))]
        for index, track in enumerate(plan.tracks):
            if track.hidden == hidden:
                path = path_of(plan, track)
                parts.append(np.column_stack([path, np.full(len(path), index)]))
        table = np.concatenate(parts)
        return table[np.argsort(table[:, FRAME], kind="stable")].T.copy()

    def _on(self, frame: int, table: Array) -> Iterator[tuple[Track, Oval]]:
        start, end = np.searchsorted(table[FRAME], [frame, frame + 1])
        margin = self.plan.margin * self.plan.look.size
        for _, *place, index in table[:, start:end].T.tolist():
            yield self.plan.tracks[int(index)], Oval(*place).grown(margin)

    def _boxes(self, frame: int) -> Iterator[Mark]:
        width, height = (side / 2 for side in self.plan.size_of(frame))
        for name, (left, top, right, bottom, first, last) in self.drawn.items():
            if first <= frame <= last:
                centre = (left + right) * width, (top + bottom) * height
                halves = (right - left) * width, (bottom - top) * height
                yield Mark(name, True, Oval(*centre, *halves, square=True))
