"""One frame's windows, each classified at most once (Jones, 5.2)."""

from collections.abc import Iterator

import numpy as np

from facecue.profiles.search import Level, Search
from facecue.profiles.thesis.classifier import WindowClassifier
from facecue.profiles.thesis.windows import SIDE
from facecue.stats import Stats
from facecue_common.arrays import Array
from facecue_common.targets import Targets

#: Windows in a cube: 3 x 3 places at 3 scales.
CUBE = 27
#: The row and column of each place in a 3 x 3 square, from its middle.
_SQUARE = np.indices((3, 3)).reshape(2, 9) - 1
#: A window of the coarse grid with a margin above this has the windows around it classified too.
_PROMISING = -1.0
_BATCH = 1 << 14


class LevelMargins:
    """The margins of one level's windows, which start at every pixel, computed on demand."""

    def __init__(self, level: Level, classifier: WindowClassifier, stats: Stats) -> None:
        self._image, self._classifier, self._stats = level.image, classifier, stats
        self.step = level.step
        self._shape = tuple(max(length - SIDE + 1, 0) for length in level.image.shape)
        self._seen = np.zeros(np.prod(self._shape), bool)
        self._margins = np.empty(len(self._seen), np.float32)
        self._waiting = [np.empty(0, np.intp)]

    def sift(self, tops: Array, lefts: Array) -> None:
        """Put new windows through the first stage; those that it does not reject wait."""
        places = tops * self._shape[1] + lefts
        self._seen[places], self._margins[places] = True, -np.inf
        self._waiting.append(places[self._classifier.may_pass(self._image, tops, lefts)])
        self._stats.windows += len(places) - len(self._waiting[-1])

    def settle(self) -> tuple[Array, Array, Array]:
        """Tops, lefts and margins of the windows that were waiting."""
        # In one order, because the last bits of a matrix product depend on its batch.
        places = np.sort(np.concatenate(self._waiting))
        del self._waiting[1:]
        tops, lefts = np.divmod(places, max(self._shape[1], 1))
        margins = self._classifier.margins(self._image, tops, lefts, self._stats)
        self._margins[places] = margins
        return tops, lefts, margins

    def squares(self, tops: Array, lefts: Array) -> Array:
        """(n, 9) margins of the 3 x 3 windows around each; minus infinity outside the picture."""
        tops, lefts = tops[:, None] + _SQUARE[0], lefts[:, None] + _SQUARE[1]
        inside = (tops >= 0) & (tops < self._shape[0]) & (lefts >= 0) & (lefts < self._shape[1])
        places = (tops * self._shape[1] + lefts)[inside]
        if len(new := np.unique(places[~self._seen[places]])):
            self.sift(*np.divmod(new, self._shape[1]))
            self.settle()
        margins = np.full(tops.shape, -np.inf, np.float32)
        margins[inside] = self._margins[places]
        return margins


class Scan:
    """Classifies a coarse grid around the targets, then every window near a promising one."""

    def __init__(self, search: Search, classifier: WindowClassifier, stats: Stats) -> None:
        self._search, self._classifier, self._stats = search, classifier, stats
        self._levels: dict[int, LevelMargins] = {}

    def add(self, targets: Targets) -> None:
        for index, rows, columns in self._search.claim(targets):
            stride = self._search.level(index).stride
            self._level(index).sift(rows * stride, columns * stride)

    def cubes(self) -> Iterator[tuple[Array, float, Array]]:
        """Batches of promising windows: (n, 2) centres, their size, and their cubes' margins.

        The margins are (n, 27), or (n, 18) at the first and last size.
        """
        coarse = {index: self._levels[index].settle() for index in sorted(self._levels)}
        for index, (tops, lefts, margins) in coarse.items():
            level, promising = self._levels[index], margins > _PROMISING
            seeds = np.column_stack([tops[promising], lefts[promising]])
            near = (seeds[:, None] + _SQUARE.T)[level.squares(*seeds.T) > _PROMISING]
            corners = np.unique(near, axis=0)
            scales = range(max(index - 1, 0), min(index + 2, len(self._search.sizes)))
            for start in range(0, len(corners), _BATCH):
                middles = (corners[start : start + _BATCH] + SIDE / 2) * level.step
                squares = [
                    other.squares(*np.rint(middles / other.step - SIDE / 2).astype(np.intp).T)
                    for other in map(self._level, scales)
                ]
                yield middles[:, ::-1], self._search.sizes[index], np.hstack(squares)

    def _level(self, index: int) -> LevelMargins:
        if index not in self._levels:
            level = self._search.level(index)
            self._levels[index] = LevelMargins(level, self._classifier, self._stats)
        return self._levels[index]
