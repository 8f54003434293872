"""From a window's pixels to its margin."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from facecue.profiles.classifiers import Linear, TwoStage
from facecue.profiles.thesis.windows import equalise, weigh
from facecue.stats import Stats
from facecue_common.arrays import Array, Image
from facecue_common.model_files import Part

_BATCH = 1024
#: Covers the rounding by which the FLD in pixel space differs from the FLD in feature space.
_SLACK = 1e-3


@dataclass(frozen=True)
class WindowClassifier:
    #: From equalised pixels to features: PCA or LDA, and the scaling to [-1, 1], as one map.
    features: Linear
    stages: TwoStage

    def __call__(self, windows: Array, stats: Stats | None = None) -> Array:
        """(n,) margins for (n, 339) equalised windows: minus infinity where the FLD rejects."""
        return self.stages(self.features(windows), stats)

    def may_pass(self, image: Image, tops: Array, lefts: Array) -> Array:
        """(n,) false for windows that the FLD rejects, found without computing their features."""
        if self.stages.low == -np.inf:
            return np.ones(len(tops), bool)
        first = self.stages.first
        outputs = weigh(image, tops, lefts, self.features.weights @ first.weights)
        return outputs >= self.stages.low - float(first(self.features.bias)) - _SLACK

    def margins(self, image: Image, tops: Array, lefts: Array, stats: Stats | None = None) -> Array:
        """(n,) margins for windows of a grey picture."""
        margins = np.empty(len(tops), np.float32)
        for start in range(0, len(tops), _BATCH):
            batch = slice(start, start + _BATCH)
            margins[batch] = self(equalise(image, tops[batch], lefts[batch]), stats)
        return margins

    @property
    def band(self) -> tuple[float, float]:
        return self.stages.low, self.stages.high

    def with_band(self, low: float, high: float) -> "WindowClassifier":
        return replace(self, stages=self.stages.with_band(low, high))

    def to_parts(self) -> dict[str, Part]:
        return {"features": self.features.to_part(), **self.stages.to_parts("classifier")}

    @classmethod
    def from_parts(cls, parts: Mapping[str, Part]) -> "WindowClassifier":
        return cls(Linear.from_part(parts["features"]), TwoStage.from_parts(parts, "classifier"))
