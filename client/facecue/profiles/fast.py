"""The default profile: learned window filters, PCA, FLD and SVM, then box and yaw regression."""

from collections.abc import Iterable, Iterator

import numpy as np

from facecue.classifiers import Linear, RbfMachine, TwoStage, probability
from facecue.profiles.base import NO_DETECTIONS, Detections, Profile, SearchSettings
from facecue.stats import Stats
from facecue_common.arrays import Array
from facecue_common.boxes import centred, centres_of, merge, sizes_of
from facecue_common.graphs import Graph
from facecue_common.model_files import Model, Part
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets

_BATCH = 256
#: Around a target without a size: the ratio between sizes tried, the step between windows as a
#: share of their size, and how far they reach unless the target says.
_SIZE_STEP, _STRIDE, _REACH = 1.45, 0.35, 12
#: The logit from which such a window gets a second look, centred on its regressed box.
_SECOND_LOOK = -1.0


class WindowFilters:
    """The learned filters, which describe the window around a sized target."""

    def __init__(self, part: Part, threads: int | None) -> None:
        self._graph = Graph(part.graph, threads)
        self._side = int(part.settings["side"])
        self._widen = np.array([1, 1, part.settings["context"]])

    def __call__(self, picture: Pyramid, targets: Targets) -> Array:
        """(n, d) uint8 responses."""
        windows = picture.windows(targets.rows[:, :3] * self._widen, self._side)
        if windows.ndim == 3:
            windows = windows[..., None].repeat(3, axis=3)
        return self._graph(windows).reshape(len(targets), -1)


class FastProfile(Profile):
    DEFAULT_ATTENTION = "learned"

    def __init__(self, model: Model, settings: SearchSettings) -> None:
        super().__init__(model, settings)
        parts = model.parts
        self._filters = WindowFilters(parts["filters"], settings.threads)
        self._pca = Linear.from_part(parts["pca"])
        self._classifier = TwoStage.from_parts(parts, "classifier")
        self._box = Linear.from_part(parts["box"])
        self._yaw = None
        if "yaw" in parts:
            self._yaw = Linear.from_part(parts["yaw_axes"]), RbfMachine.from_part(parts["yaw"])
        # Saliency has a known meaning only when it comes from this model's own attention.
        scoring = "score_with_saliency" if settings.attention == "learned" else "score"
        self._gain, self._saliency_gain = parts[scoring].arrays["weights"].tolist()
        self._bias = float(parts[scoring].arrays["bias"])

    def find(self, picture: Pyramid, batches: Iterable[Targets], stats: Stats) -> Detections:
        found = []
        for batch in batches:
            if 0 in batch.sizes.tolist():
                sized = batch.sizes > 0
                batch = Targets.join([batch[sized], *self._sized(picture, batch[~sized], stats)])
            found += self._survivors(picture, batch, stats)
        if not found:
            return NO_DETECTIONS
        rows, responses, logits = (
            found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
        )
        boxes = regressed_boxes(Targets(rows), self._box(responses))
        # Rounded, because the last bits of a matrix product depend on the size of its batch.
        kept = merge(boxes, logits.round(8))
        yaws = None
        if self._yaw:
            axes, regressor = self._yaw
            yaws = np.maximum(np.minimum(regressor(axes(responses.take(kept, 0))), 90), -90)
        return Detections(boxes.take(kept, 0), probability(logits[kept]), yaws)

    def _survivors(
        self, picture: Pyramid, batch: Targets, stats: Stats
    ) -> Iterator[tuple[Array, Array, Array]]:
        """The rows, filter responses and logits of the sized targets that the FLD lets through."""
        for start in range(0, len(batch), _BATCH):
            targets = batch[start : start + _BATCH]
            responses = self._filters(picture, targets).astype(float)
            margins = self._classifier(self._pca(responses), stats)
            logits = self._gain * margins + self._saliency_gain * targets.saliencies + self._bias
            alive = (margins > -np.inf).nonzero()[0]
            if len(alive):
                yield targets.rows.take(alive, 0), responses.take(alive, 0), logits[alive]

    def _sized(self, picture: Pyramid, targets: Targets, stats: Stats) -> Iterator[Targets]:
        """Search around targets without a size, and point again at whatever may be a face."""
        for windows in self._around(picture, targets):
            for rows, responses, logits in self._survivors(picture, windows, stats):
                boxes = regressed_boxes(Targets(rows), self._box(responses))[logits > _SECOND_LOOK]
                yield Targets.at(centres_of(boxes).round(3), 0, sizes_of(boxes).round(3))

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


def regressed_boxes(targets: Targets, corrections: Array) -> Array:
    """Apply (n, 4) shifts and log ratios of width and height, relative to the targets' sizes."""
    sizes = targets.rows[:, 2:3]
    return centred(targets.centres + sizes * corrections[:, :2], sizes * np.exp(corrections[:, 2:]))
