"""RBF SVMs with a few free vectors in place of thousands of support vectors (after Burges, 1996).

Patterns fill too many dimensions for fixed vectors to do, so the vectors are moved as well.
"""

import math
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Ridge

from facecue.profiles.classifiers import RbfKernel, RbfMachine
from facecue_common.arrays import Array

#: Made-up patterns for each vector, so that an imitation holds between the real ones.
_BLENDS = 200
#: The most patterns on which the first coefficients are fitted.
_FITTED = 4000
_BATCH, _FEWEST_STEPS, _WARM_UP, _MOMENTUM = 512, 300, 20, 0.9
#: How far the first steps change the logarithm of a vector's term, for a typical pattern.
_RATE = 0.005
#: An output that is further off than this pulls no harder.
_FULL_PULL = 0.2
#: Work that does not depend on the batch is done once in so many steps.
_SELDOM = 4
#: How far beyond the patterns a vector may go, in the kernel's exponent. Further out, its
#: coefficient would have to grow without bound.
_FURTHEST = 3


@dataclass(frozen=True)
class Lessons:
    """(n, d) patterns, each with the range in which its output should lie, and a weight."""

    patterns: Array
    lowest: Array
    highest: Array
    weights: Array

    @classmethod
    def of_classes(
        cls, faces: Array, others: Array, weights: tuple[float, float] = (1, 1)
    ) -> "Lessons":
        """An SVM's hinge: faces at 1 or more, and the others at -1 or less."""
        columns = (1, -np.inf), (np.inf, -1), weights
        counts = len(faces), len(others)
        return cls(np.vstack([faces, others]), *(np.repeat(pair, counts) for pair in columns))

    @classmethod
    def imitating(
        cls, machine: RbfMachine, patterns: Array, count: int, rng: np.random.Generator
    ) -> "Lessons":
        """The machine's own outputs, on enough patterns like these to pin `count` vectors down."""
        patterns = np.vstack([patterns, _blends(patterns, count * _BLENDS, rng)])
        outputs = machine(patterns)
        return cls(patterns, outputs, outputs, np.ones(len(patterns)))

    def __add__(self, other: "Lessons") -> "Lessons":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Lessons(*map(np.concatenate, pairs))


def reduce_machine(
    machine: RbfMachine, patterns: Array, count: int, passes: int, rng: np.random.Generator
) -> RbfMachine:
    """A machine of at most `count` vectors with nearly the same outputs on patterns like these."""
    if len(machine.vectors) <= count:
        return machine
    lessons = Lessons.imitating(machine, patterns, count, rng)
    vectors = rng.permutation(machine.vectors)[:count]
    some = rng.permutation(len(lessons.patterns))[:_FITTED]
    kernel = RbfKernel(vectors, machine.gamma)(lessons.patterns[some])
    ridge = Ridge(1).fit(kernel.astype(float), lessons.lowest[some])
    start = RbfMachine(vectors, ridge.coef_, machine.gamma, ridge.intercept_)
    return descend(start, lessons, passes, rng)


def descend(
    machine: RbfMachine,
    lessons: Lessons,
    passes: int,
    rng: np.random.Generator,
    c: float = math.inf,
) -> RbfMachine:
    """Lower the SVM's objective, |w|^2 / 2 + c * errors, on more patterns than its solver can take.

    Each vector's term is the exponential of a linear function of the pattern, and the steps change
    those functions. The terms are much alike, so the plain gradient points nearly one way for all
    of them: it is orthogonalised, which lets them part.
    """
    patterns, gamma, bias = lessons.patterns, machine.gamma, machine.bias
    mean = patterns.mean(axis=0).astype(np.float32)
    variance = float(patterns[:: len(patterns) // _FITTED + 1].var(axis=0).sum()) or 1.0
    spread, furthest = math.sqrt(variance / len(mean)), math.sqrt(variance + _FURTHEST / gamma)
    vectors = (machine.vectors - mean).astype(np.float32)
    coefficients = machine.coefficients.astype(np.float32)
    momentum = np.zeros((len(vectors), len(mean) + 1), np.float32)
    total = float(lessons.weights.sum())
    steps = max(passes * len(patterns) // _BATCH, _FEWEST_STEPS)
    batches = rng.choice(len(patterns), (steps, _BATCH), p=lessons.weights / total)
    for step, some in enumerate(batches):
        points, kernel_of = patterns[some].astype(np.float32) - mean, RbfKernel(vectors, gamma)
        kernel = kernel_of(points)
        outputs = kernel @ coefficients + bias
        errors = outputs - outputs.clip(lessons.lowest[some], lessons.highest[some])
        slopes = ((errors / _FULL_PULL).clip(-1, 1) / _BATCH).astype(np.float32)
        wrong = slopes.nonzero()[0]
        gradient = _pull(kernel[wrong], slopes[wrong], points[wrong] / spread)
        if c < math.inf and not step % _SELDOM:
            decays = coefficients * (_SELDOM / (c * total))
            gradient += _pull(kernel_of(vectors), decays, vectors / spread)
        gradient *= np.sign(coefficients)[:, None]
        momentum += (1 - _MOMENTUM) * (gradient - momentum)
        change = _MOMENTUM * momentum + (1 - _MOMENTUM) * gradient
        if not step % _SELDOM:
            whitening = _inverse_root(change.T @ change)
        change = change @ whitening
        pace = _RATE * (1 - step / steps) * min((step + 1) / _WARM_UP, 1)
        change *= pace / _lengths(change)[:, None]

        moved = vectors - change[:, :-1] / (2 * gamma * spread)
        moved *= np.minimum(furthest / _lengths(moved), 1)[:, None]
        # A move alone leaves the term as it was at the patterns' mean.
        further = np.vecdot(moved, moved) - np.vecdot(vectors, vectors)
        vectors, coefficients = moved, coefficients * np.exp(gamma * further - change[:, -1])
        bias -= pace * float(slopes.sum())
    kind = machine.vectors.dtype
    return RbfMachine((vectors + mean).astype(kind), coefficients.astype(kind), gamma, float(bias))


def _pull(kernel: Array, slopes: Array, points: Array) -> Array:
    """(m, d + 1): the gradient in each term's weights and constant, but for its coefficient."""
    return kernel.T @ np.column_stack([slopes[:, None] * points, slopes])


def _inverse_root(square: Array) -> Array:
    values, axes = np.linalg.eigh(square)
    shares = values.clip(0) / (values.mean() or 1)
    return (axes / np.sqrt(shares + 1e-3)) @ axes.T


def _lengths(rows: Array) -> Array:
    return np.sqrt(np.vecdot(rows, rows)) + 1e-20


def _blends(patterns: Array, count: int, rng: np.random.Generator) -> Array:
    """Mixtures of random pairs, as far from the mean as the patterns are."""
    mean, angles = patterns.mean(axis=0), rng.uniform(0, np.pi / 4, (count, 1)).astype(np.float32)
    first, second = (patterns - mean)[rng.integers(len(patterns), size=(2, count))]
    return mean + np.cos(angles) * first + np.sin(angles) * second
