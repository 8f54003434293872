"""Fitted stages, evaluated in batches from their stored arrays."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from facecue.stats import Stats
from facecue_common.arrays import Array
from facecue_common.model_files import Part

#: Kernel values computed at once; this many stay in the cache.
_KERNEL_BLOCK = 1 << 17


@dataclass(frozen=True)
class Linear:
    """`features @ weights + bias`: a projection, a discriminant or a regressor."""

    #: (d,) for one output, or (d, outputs).
    weights: Array
    bias: Array

    def __call__(self, features: Array) -> Array:
        return features @ self.weights + self.bias

    def exact(self) -> "Linear":
        """Nearly the same map, whose sums over bytes are exact, and so alike in any batch."""
        return Linear(*(np.round(x * 2.0**30) / 2.0**30 for x in (self.weights, self.bias)))

    @classmethod
    def side_by_side(cls, maps: Sequence["Linear"]) -> "Linear":
        """One map that gives the outputs of several, each with (d, outputs) weights, in turn."""
        return cls(np.hstack([m.weights for m in maps]), np.hstack([m.bias for m in maps]))

    def to_part(self) -> Part:
        return Part(arrays={"weights": self.weights, "bias": np.asarray(self.bias)})

    @classmethod
    def from_part(cls, part: Part) -> "Linear":
        return cls(part.arrays["weights"], part.arrays["bias"])


class RbfKernel:
    """The Gaussian kernel around (m, d) vectors."""

    def __init__(self, vectors: Array, gamma: float) -> None:
        weights = np.ascontiguousarray(2 * gamma * vectors.T)
        self._exponent = Linear(weights, -gamma * np.square(vectors).sum(axis=1))
        self._gamma = gamma

    def __call__(self, features: Array) -> Array:
        """(n, m) values for (n, d) features."""
        kernel = self._exponent(features)
        kernel -= self._gamma * np.vecdot(features, features)[:, None]
        return np.exp(kernel, out=kernel)


@dataclass(frozen=True)
class RbfMachine:
    """An SVM or SVR with a Gaussian kernel. It computes in the type of `vectors`."""

    #: (m, d) support vectors, and their (m,) signed coefficients.
    vectors: Array
    coefficients: Array
    gamma: float
    bias: float
    _kernel: RbfKernel = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_kernel", RbfKernel(self.vectors, self.gamma))

    def __call__(self, features: Array) -> Array:
        """The (n,) outputs for (n, d) features."""
        features = features.astype(self.vectors.dtype, copy=False)
        step = max(_KERNEL_BLOCK // len(self.vectors), 1)
        if len(features) > step:
            starts = range(0, len(features), step)
            return np.concatenate([self(features[start : start + step]) for start in starts])
        return self._kernel(features) @ self.coefficients + self.bias

    def to_part(self) -> Part:
        arrays = {"vectors": self.vectors, "coefficients": self.coefficients}
        return Part({"gamma": self.gamma, "bias": self.bias}, arrays)

    @classmethod
    def from_part(cls, part: Part) -> "RbfMachine":
        gamma, bias = float(part.settings["gamma"]), float(part.settings["bias"])
        return cls(part.arrays["vectors"], part.arrays["coefficients"], gamma, bias)


@dataclass(frozen=True)
class TwoStage:
    """A linear stage settles what lies outside its band, and an RBF SVM the rest (Jones, 2.5).

    With several linear outputs, the lowest counts: a face must pass them all.
    """

    first: Linear
    second: RbfMachine
    #: The band: the first stage rejects below `low` and accepts above `high`.
    low: float
    high: float
    #: Puts the output for a window that the first stage accepts on the second stage's scale.
    gain: float = 1
    offset: float = 0

    def __call__(self, features: Array, stats: Stats | None = None) -> Array:
        """(n,) margins for (n, d) features: minus infinity where the first stage rejects."""
        outputs = self.first(features)
        outputs = outputs.min(axis=1) if outputs.ndim == 2 else outputs
        margins = np.where(outputs > self.high, self.gain * outputs + self.offset, -np.inf)
        unsure = ((outputs >= self.low) & (outputs <= self.high)).nonzero()[0]
        start = time.perf_counter()
        if len(unsure):
            margins[unsure] = self.second(features.take(unsure, 0))
        if stats:
            stats.windows += len(features)
            stats.second_stage_windows += len(unsure)
            stats.second_stage_seconds += time.perf_counter() - start
        return margins

    def with_band(self, low: float, high: float) -> "TwoStage":
        return replace(self, low=low, high=high)

    def to_parts(self, name: str) -> dict[str, Part]:
        # JSON has no infinity.
        low, high = np.clip((self.low, self.high), -1e30, 1e30).tolist()
        band = {"low": low, "high": high, "gain": self.gain, "offset": self.offset}
        first = replace(self.first.to_part(), settings=band)
        return {f"{name}_first": first, f"{name}_second": self.second.to_part()}

    @classmethod
    def from_parts(cls, parts: Mapping[str, Part], name: str) -> "TwoStage":
        first, second = parts[f"{name}_first"], parts[f"{name}_second"]
        band = (float(first.settings[key]) for key in ("low", "high", "gain", "offset"))
        return cls(Linear.from_part(first), RbfMachine.from_part(second), *band)


def probability(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)
