"""The window networks: a glance at every target, and a close look at those it can't rule out."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import TypeAlias

import numpy as np

from facecue_common.arrays import Array
from facecue_common.boxes import suppress
from facecue_common.graphs import Graph
from facecue_common.model_files import Part, reading_parts
from facecue_common.pyramid import Pyramid
from facecue_common.targets import NO_TARGETS, Targets

#: The x and y of a face's centre, its size, its roll in radians and a logit. A picture has so few
#: that plain Python handles them faster than NumPy.
Guess: TypeAlias = tuple[float, float, float, float, float]
#: A `WindowNetwork`, or what stands in for one.
Windows: TypeAlias = Callable[[Sequence[tuple[Pyramid, Guess]]], Array]

#: Windows that go through a network at once: more would leave the cache.
_BATCH_PIXELS = 100_000
#: The saliency of a method that gives no sizes says little of faces, so this stands in for it.
_WEAK = -1.0
#: A guess that the glance moves by more than this share of its size is glanced at once more.
_FAR = 0.2
#: After the glance, two guesses that overlap more than this are of one face.
_OVERLAP = 0.5
#: Around a target without a size: the ratio between sizes tried, the step between windows as a
#: share of their size, and how far they reach unless the target says.
_SIZE_STEP, _STRIDE, _REACH = 1.45, 0.35, 12


class WindowNetwork:
    """Turns the upright window around each guess into a row of bytes."""

    def __init__(self, part: Part, threads: int | None) -> None:
        self._graph = Graph(part.graph, threads)
        with reading_parts():
            self._side, self._context = int(part.settings["side"]), float(part.settings["context"])

    def __call__(self, guesses: Sequence[tuple[Pyramid, Guess]]) -> Array:
        """(n, d) uint8, for at least one guess."""
        side, most = self._side, _BATCH_PIXELS // self._side**2
        if len(guesses) > most:
            starts = range(0, len(guesses), most)
            return np.concatenate([self(guesses[start : start + most]) for start in starts])
        windows = np.empty((len(guesses), side, side, 3), np.uint8)
        for window, (picture, (x, y, size, roll, _)) in zip(windows, guesses, strict=True):
            half = size * self._context / 2
            cos, sin = half * math.cos(roll), half * math.sin(roll)
            along, aside = 2 * cos / side, 2 * sin / side
            picture.warp((along, -aside, x - cos + sin, aside, along, y - sin - cos), window)
        return self._graph(windows).reshape(len(guesses), -1)


class Glance:
    """Drops the guesses that are surely no face, and puts the rest on their faces, upright."""

    def __init__(self, part: Part, floor: float, threads: int | None) -> None:
        self._own = WindowNetwork(part, threads)
        #: What gives each guess its first glance.
        self.network: Windows = self._own
        self._logits, self._offsets = part.levels()
        self._floor = floor

    def __call__(self, groups: Sequence[tuple[Pyramid, Sequence[Guess]]]) -> list[list[Guess]]:
        """For each group, the best guess at each of its faces."""
        kept: list[list[Guess]] = [[] for _ in groups]
        waiting = [(n, guess) for n, (_, guesses) in enumerate(groups) for guess in guesses]
        offsets = self._offsets
        for network, far in ((self.network, _FAR), (self._own, math.inf)):
            if not waiting:
                break
            levels = network([(groups[n][0], guess) for n, guess in waiting]).tolist()
            seen, waiting = zip(waiting, levels, strict=True), []
            for (n, (x, y, size, roll, prior)), (level, dx, dy, wide, high, turn) in seen:
                # Together, attention and the glance rank better than either.
                if (logit := prior + self._logits[level]) < self._floor:
                    continue
                along, down, growth = offsets[dx], offsets[dy], (offsets[wide] + offsets[high]) / 2
                cos, sin = size * math.cos(roll), size * math.sin(roll)
                x, y = x + cos * along - sin * down, y + sin * along + cos * down
                size, roll = size * math.exp(growth), roll + offsets[turn]
                if max(abs(along), abs(down)) + abs(growth) / 2 > far:
                    waiting.append((n, (x, y, size, roll, prior)))
                else:
                    kept[n].append((x, y, size, roll, logit))
        return list(map(_distinct, kept))


def _distinct(guesses: list[Guess]) -> list[Guess]:
    boxes = [(x - size / 2, y - size / 2, size, size) for x, y, size, _, _ in guesses]
    return [guesses[index] for index in suppress(boxes, [guess[4] for guess in guesses], _OVERLAP)]


def guesses_at(targets: Targets, picture: Pyramid, min_face: float, max_face: float) -> list[Guess]:
    """One guess for a target that has a size; for one without, a grid of every wanted size."""
    guesses, unsized = [], []
    for (x, y, size, reach, logit), roll in zip(
        targets.rows.tolist(), targets.rolls.tolist(), strict=True
    ):
        if size:
            guesses.append((x, y, size, roll, logit))
        else:
            unsized.append((x, y, reach, roll))
    size = min_face * _SIZE_STEP**0.5
    while unsized and size < min(max_face, picture.width, picture.height) * _SIZE_STEP**0.5:
        step = size * _STRIDE
        cells = {
            (column, row, roll): None
            for x, y, reach, roll in unsized
            for row in _steps(y, reach or max(_REACH, step), step, picture.height)
            for column in _steps(x, reach or max(_REACH, step), step, picture.width)
        }
        guesses += [(column * step, row * step, size, roll, _WEAK) for column, row, roll in cells]
        size *= _SIZE_STEP
    return guesses


def _steps(centre: float, reach: float, step: float, length: int) -> range:
    return range(
        math.ceil(max(centre - reach, 0) / step), math.ceil(min(centre + reach, length) / step)
    )


def as_targets(groups: Sequence[Sequence[Guess]], descriptions: Array | None) -> list[Targets]:
    """Each group's guesses as targets. The descriptions are those of all groups in turn."""
    rows = [(x, y, size, 0, logit, roll) for group in groups for x, y, size, roll, logit in group]
    if not rows:
        return [NO_TARGETS] * len(groups)
    numbers = np.array(rows, np.float32)
    whole = Targets(numbers[:, :5], numbers[:, 5], descriptions)
    if len(groups) == 1:
        return [whole]
    return [whole[start:end] for start, end in pairwise([0, *accumulate(map(len, groups))])]
