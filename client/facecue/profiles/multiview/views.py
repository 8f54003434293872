"""The view-specific classifiers: several linear SVCs as a filter, then an RBF SVC (3.2.1-2)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from facecue.face import VIEWS
from facecue.profiles.classifiers import Linear, RbfMachine, TwoStage
from facecue.profiles.multiview.wavelets import MIRROR, SIDE, STRIDE, Cells
from facecue.profiles.search import Level
from facecue.stats import Stats
from facecue_common.arrays import Array
from facecue_common.model_files import Part

#: The poses: the three views as they are trained, turned to the picture's right, and then
#: half-profile and profile mirrored.
POSES = 5
#: Windows described at once.
_BATCH = 1024


@dataclass(frozen=True)
class ProjectedMachine(RbfMachine):
    """An RBF machine on the principal components of a view's coefficients."""

    projection: Linear
    machine: RbfMachine

    @classmethod
    def of(cls, machine: RbfMachine, projection: Linear) -> "ProjectedMachine":
        numbers = machine.vectors, machine.coefficients, machine.gamma, machine.bias
        return cls(*numbers, projection, machine)

    def __call__(self, features: Array) -> Array:
        return self.machine(self.projection(features))


class View(NamedTuple):
    """One view's fitted numbers."""

    #: (768, f) linear SVCs, each zero outside its own set of coefficients. All sets have one size.
    #: A window passes if no output is under zero.
    filters: Linear
    projection: Linear
    machine: RbfMachine

    def mirrored(self) -> "View":
        filters, projection = (replace(m, weights=m.weights[MIRROR]) for m in self[:2])
        return View(filters, projection, self.machine)

    def classifier(self) -> TwoStage:
        return TwoStage(self.filters, ProjectedMachine.of(self.machine, self.projection), 0, np.inf)


class Sifted(NamedTuple):
    """n windows that passed a filter."""

    rows: Array
    columns: Array
    coefficients: Array
    #: (n, 5) outputs of each pose's RBF SVC; minus infinity where that pose's filter rejects.
    margins: Array


class Views:
    """The three views, which make five poses."""

    def __init__(self, views: Sequence[View]) -> None:
        self.views = views
        poses = [*views, *(view.mirrored() for view in views[1:])]
        self._classifiers = [pose.classifier() for pose in poses]
        dense = np.hstack([pose.filters.weights for pose in poses]).T
        self._chosen = np.array([np.flatnonzero(weights) for weights in dense])
        self._weights = np.take_along_axis(dense, self._chosen, axis=1)
        self._cuts = -np.hstack([pose.filters.bias for pose in poses])[:, None]

    def scan(self, level: Level, rows: Array, columns: Array, stats: Stats) -> Iterator[Sifted]:
        """Filter the part of a level that holds these windows, and classify those that pass."""
        top, left = rows.min(), columns.min()
        bottom, right = rows.max() * STRIDE + SIDE, columns.max() * STRIDE + SIDE
        cells = Cells(level.image[top * STRIDE : bottom, left * STRIDE : right])
        sums = cells.filtered(self._chosen, self._weights, rows - top, columns - left)
        passed = np.logical_and.reduce((sums >= self._cuts).reshape(POSES, -1, len(rows)), axis=1)
        survivors = np.flatnonzero(passed.any(axis=0))
        stats.windows += len(rows)
        stats.second_stage_windows += len(survivors)
        for start in range(0, len(survivors), _BATCH):
            some = survivors[start : start + _BATCH]
            coefficients = cells.coefficients(rows[some] - top, columns[some] - left)
            # A window counts once, however many poses look at it.
            by_pose = Stats()
            margins = np.full((len(some), POSES), -np.inf, np.float32)
            for pose, classifier in enumerate(self._classifiers):
                if len(own := np.flatnonzero(passed[pose, some])):
                    margins[own, pose] = classifier(coefficients[own], by_pose)
            stats.second_stage_seconds += by_pose.second_stage_seconds
            yield Sifted(rows[some], columns[some], coefficients, margins)

    def margins(self, coefficients: Array) -> Array:
        """What `scan` gives as margins, for any (n, 768) coefficients."""
        return np.column_stack([classifier(coefficients) for classifier in self._classifiers])

    def raw_outputs(self, coefficients: Array) -> Array:
        """The (n, 5) outputs of every pose's RBF SVC, whatever its filter says."""
        return np.column_stack([pose.second(coefficients) for pose in self._classifiers])

    def to_parts(self) -> dict[str, Part]:
        return {
            f"{name}_{field}": stage.to_part()
            for name, view in zip(VIEWS, self.views, strict=True)
            for field, stage in view._asdict().items()
        }

    @classmethod
    def from_parts(cls, parts: Mapping[str, Part]) -> "Views":
        return cls(
            [
                View(
                    Linear.from_part(parts[f"{name}_filters"]),
                    Linear.from_part(parts[f"{name}_projection"]),
                    RbfMachine.from_part(parts[f"{name}_machine"]),
                )
                for name in VIEWS
            ]
        )
