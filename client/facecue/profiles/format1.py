"""`fast` models of format 1, whose one window network runs beside the classifier.

Their second look depends on the SVM's verdict, so they take bare targets and cut their own windows.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from facecue.profiles.base import NO_DETECTIONS, Detections, Profile, SearchSettings
from facecue.profiles.classifiers import Linear, RbfMachine, TwoStage, probability
from facecue.stats import Stats
from facecue_common.arrays import Array
from facecue_common.boxes import centres_of, merge, sizes_of
from facecue_common.graphs import Graph
from facecue_common.model_files import Model, Part
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets

#: Saliency beyond this adds nothing to a score, so that the classifier can always overrule it.
_FULL_SALIENCY = 1.0
#: Other methods' saliency says little about faces, so all their targets count as weak ones.
_OTHER_SALIENCY = -1.0
_BATCH = 256
#: Around a target without a size: the ratio between sizes tried, the step between windows as a
#: share of their size, and how far they reach unless the target says.
_SIZE_STEP, _STRIDE, _REACH = 1.45, 0.35, 12
#: Between these logits a window gets a second look, centred on its regressed box. One found around
#: a target without a size gets it from the lower logit up.
_POSSIBLE, _CERTAIN = -1.0, 3.0
#: Stands in for the margin of a window that the FLD rejects, where a number is needed.
_REJECTED = -3.0


class _WindowFilters:
    """The learned filters, which describe the window around a sized target."""

    def __init__(self, part: Part, threads: int | None) -> None:
        self._graph = Graph(part.graph, threads)
        self._side = int(part.settings["side"])
        self._context = float(part.settings["context"])

    def __call__(self, picture: Pyramid, rows: Array, mirrored: bool = False) -> Array:
        """(n, d) uint8 responses for the rows of n targets."""
        squares = [(x, y, size * self._context) for x, y, size, _, _ in rows.tolist()]
        windows = picture.windows(squares, self._side, mirrored)
        if windows.ndim == 3:
            windows = windows[..., None].repeat(3, axis=3)
        return self._graph(windows).reshape(len(rows), -1)


class Format1Profile(Profile):
    DEFAULT_ATTENTION = "learned"
    ODDS_TO_START = 2

    def __init__(self, model: Model, settings: SearchSettings) -> None:
        super().__init__(model, settings)
        parts = model.parts
        self._filters = _WindowFilters(parts["filters"], settings.threads)
        self._classifier = TwoStage.from_parts(parts, "classifier")
        self._yaw = RbfMachine.from_part(parts["yaw"]) if "yaw" in parts else None
        # A window's description: its box corrections, its features, then the axes of its yaw.
        maps = [
            Linear.from_part(parts[n]) for n in ("box", "pca", "yaw_axes")[: 2 + bool(self._yaw)]
        ]
        self._describe, self._features = Linear.side_by_side(maps), slice(4, 4 + len(maps[1].bias))
        self._gain, self._saliency_gain = parts["score"].arrays["weights"].tolist()
        self._bias = float(parts["score"].arrays["bias"])
        if settings.attention != self.DEFAULT_ATTENTION:
            self._bias += self._saliency_gain * _OTHER_SALIENCY
            self._saliency_gain = 0

    def find(self, picture: Pyramid, batches: Iterable[Targets], stats: Stats) -> Detections:
        found: list[tuple[Array, Array, Array]] = []
        for batch in batches:
            if 0 in batch.sizes.tolist():
                sized = batch.sizes > 0
                batch = Targets.join([batch[sized], *self._sized(picture, batch[~sized], stats)])
            found += self._survivors(picture, batch, stats)
        if not found:
            return NO_DETECTIONS
        rows, descriptions, logits = (
            found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
        )
        boxes = _regressed_boxes(rows, descriptions)
        # Rounded, because the last bits of a matrix product depend on the size of its batch.
        kept = merge(boxes, logits.round(8))
        yaws = None
        if self._yaw:
            yaws = self._yaw(descriptions.take(kept, 0)[:, self._features.stop :])
            yaws = np.maximum(np.minimum(yaws, 90), -90)
        return Detections(boxes.take(kept, 0), probability(logits.take(kept)), yaws)

    def _survivors(
        self, picture: Pyramid, batch: Targets, stats: Stats
    ) -> Iterator[tuple[Array, Array, Array]]:
        """The rows, descriptions and logits of the sized targets that the FLD lets through."""
        for start in range(0, len(batch), _BATCH):
            rows = batch.rows[start : start + _BATCH]
            descriptions, margins = self._look(picture, rows, stats)
            # Plain Python: a picture has too few targets for NumPy to pay.
            priors = [
                self._bias + self._saliency_gain * min(s, _FULL_SALIENCY)
                for s in rows[:, 4].tolist()
            ]
            logits = [self._gain * m + prior for m, prior in zip(margins, priors, strict=True)]
            if unsure := [i for i, logit in enumerate(logits) if _POSSIBLE < logit < _CERTAIN]:
                again = _targets_on(_regressed_boxes(rows[unsure], descriptions[unsure]))
                _, seconds = self._look(picture, again.rows, stats, mirrored=True)
                for index, second in zip(unsure, seconds, strict=True):
                    logits[index] += self._gain * (max(second, _REJECTED) - margins[index]) / 2
            alive = [index for index, logit in enumerate(logits) if logit > -math.inf]
            if len(alive) == len(rows):
                yield rows, descriptions, np.array(logits)
            elif alive:
                some = np.array(alive)
                yield rows.take(some, 0), descriptions.take(some, 0), np.array(logits).take(some)

    def _look(
        self, picture: Pyramid, rows: Array, stats: Stats, mirrored: bool = False
    ) -> tuple[Array, list[float]]:
        """The descriptions and margins of the windows around sized targets."""
        descriptions = self._describe(self._filters(picture, rows, mirrored).astype(float))
        return descriptions, self._classifier(descriptions[:, self._features], stats).tolist()

    def _sized(self, picture: Pyramid, targets: Targets, stats: Stats) -> Iterator[Targets]:
        """Search around targets without a size, and point again at whatever may be a face."""
        for windows in self._around(picture, targets):
            for rows, descriptions, logits in self._survivors(picture, windows, stats):
                yield _targets_on(_regressed_boxes(rows, descriptions)[logits > _POSSIBLE])

    def _around(self, picture: Pyramid, targets: Targets) -> Iterator[Targets]:
        """Windows of every wanted size."""
        extent = np.array([picture.width, picture.height])
        size = self.settings.min_face * _SIZE_STEP**0.5
        while size < min(self.settings.max_face, *extent) * _SIZE_STEP**0.5:
            step = size * _STRIDE
            for x, y, _, reach, _ in targets.rows.tolist():
                reach = reach or max(_REACH, step)
                low = np.ceil(np.maximum((x - reach, y - reach), 0) / step)
                high = np.ceil(np.minimum((x + reach, y + reach), extent) / step)
                grid = np.mgrid[low[0] : high[0], low[1] : high[1]].reshape(2, -1).T
                yield Targets.at(grid * step, 0, size)
            size *= _SIZE_STEP


def _targets_on(boxes: Array) -> Targets:
    # Rounded, so that the window does not depend on the last bits of the box.
    rows = np.column_stack([centres_of(boxes), sizes_of(boxes), np.zeros((len(boxes), 2))])
    return Targets((rows * 64).round() / 64)


def _regressed_boxes(rows: Array, corrections: Array) -> Array:
    """Boxes from targets' rows and, first in each row of `corrections`, two shifts and the log
    ratios of width and height, all relative to the target's size."""
    boxes = []
    for (x, y, size, _, _), (dx, dy, wide, high) in zip(
        rows.tolist(), corrections[:, :4].tolist(), strict=True
    ):
        width, height = size * math.exp(wide), size * math.exp(high)
        boxes.append((x + size * dx - width / 2, y + size * dy - height / 2, width, height))
    return np.array(boxes)
