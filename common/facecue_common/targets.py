"""Places that attention points at."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from facecue_common.arrays import Array


@dataclass(slots=True, eq=False)
class Targets:
    """A batch of targets: (n, 5) float32 rows of x, y, size, reach and saliency.

    `x` and `y` are a centre. `size` is that of the expected face, or 0 if the method can't tell.
    A `reach` above 0 asks for every face centred within that distance along both axes; at 0 the
    search decides how far to look. The scale of `saliency` is the method's own.
    """

    rows: Array
    #: (n,) float32 radians, clockwise; without them, every target is upright.
    turns: Array | None = None
    #: (n, d) uint8: what the window networks make of each target, if they were asked.
    descriptions: Array | None = None

    @classmethod
    def at(
        cls,
        centres: Array,
        saliencies: Array | float,
        sizes: Array | float = 0,
        reaches: Array | float = 0,
    ) -> "Targets":
        rows = np.empty((len(centres), 5), np.float32)
        rows[:, :2], rows[:, 2], rows[:, 3], rows[:, 4] = centres, sizes, reaches, saliencies
        return cls(rows)

    @classmethod
    def join(cls, batches: Sequence["Targets"]) -> "Targets":
        if len(batches := [batch for batch in batches if len(batch)]) < 2:
            return batches[0] if batches else NO_TARGETS
        described = [batch.descriptions for batch in batches if batch.descriptions is not None]
        return cls(
            np.concatenate([batch.rows for batch in batches]),
            np.concatenate([batch.rolls for batch in batches]),
            np.concatenate(described) if described else None,
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: Array | slice) -> "Targets":
        turns, descriptions = self.turns, self.descriptions
        return Targets(
            self.rows[selection],
            None if turns is None else turns[selection],
            None if descriptions is None else descriptions[selection],
        )

    def scaled(self, factor: float) -> "Targets":
        """The same targets in a picture `factor` times as large."""
        if factor == 1:
            return self
        return replace(self, rows=self.rows * np.array([factor] * 4 + [1], np.float32))

    def turned(self, width: int) -> "Targets":
        """The same places once a picture of this width has made a quarter turn anticlockwise."""
        rows = self.rows.copy()
        rows[:, 0], rows[:, 1] = self.rows[:, 1], width - self.rows[:, 0]
        return Targets(rows)

    @property
    def centres(self) -> Array:
        return self.rows[:, :2]

    @property
    def sizes(self) -> Array:
        return self.rows[:, 2]

    @property
    def rolls(self) -> Array:
        return np.zeros(len(self.rows), np.float32) if self.turns is None else self.turns

    @property
    def reaches(self) -> Array:
        return self.rows[:, 3]

    @property
    def saliencies(self) -> Array:
        return self.rows[:, 4]


NO_TARGETS = Targets(np.empty((0, 5), np.float32))
