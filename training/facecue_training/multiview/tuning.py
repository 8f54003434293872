"""Carry an RBF SVC's training on over more patterns than its exact solver can take."""

import numpy as np

from facecue.profiles.classifiers import RbfMachine
from facecue_common.arrays import Array

_BATCH, _FEWEST_STEPS = 256, 100
#: Adam's first steps for the vectors, the coefficients and the bias.
_RATES = (0.003, 0.01, 0.003)


def tune(
    machine: RbfMachine,
    patterns: Array,
    is_face: Array,
    c: float,
    passes: int,
    rng: np.random.Generator,
) -> RbfMachine:
    """Descend the SVC's own objective, |w|^2 / 2 + c * hinge losses, moving the vectors too."""
    gamma, labels = machine.gamma, np.where(is_face, 1, -1).astype(np.float32)
    numbers = [
        np.array(n, np.float32) for n in (machine.vectors, machine.coefficients, machine.bias)
    ]
    vectors, coefficients, bias = numbers
    means, squares = ([np.zeros_like(n) for n in numbers] for _ in range(2))
    steps, decay = max(passes * len(patterns) // _BATCH, _FEWEST_STEPS), 1 / (c * len(patterns))
    for step in range(steps):
        some = rng.integers(len(patterns), size=_BATCH)
        points = np.vstack([patterns[some], vectors])
        kernel = _kernel(points, vectors, gamma)
        violated = labels[some] * (kernel[:_BATCH] @ coefficients + bias) < 1
        # The objective's slope in the output at each pattern, and at each vector.
        slopes = np.concatenate([violated * labels[some] / -_BATCH, decay * coefficients])
        kernel *= slopes[:, None]
        totals = kernel.sum(axis=0)
        pull = 2 * gamma * coefficients[:, None] * (kernel.T @ points - totals[:, None] * vectors)
        gradients = pull, totals, slopes[:_BATCH].sum()
        pace = (1 - step / steps) * min((step + 1) / 100, 1)
        for number, gradient, mean, square, rate in zip(
            numbers, gradients, means, squares, _RATES, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            number -= rate * pace * mean / (np.sqrt(square) + 1e-9)
    return RbfMachine(vectors, coefficients, gamma, float(bias))


def _kernel(points: Array, vectors: Array, gamma: float) -> Array:
    kernel = points @ (2 * gamma * vectors.T)
    kernel -= gamma * np.square(points).sum(axis=1, keepdims=True)
    kernel -= gamma * np.square(vectors).sum(axis=1)
    return np.exp(kernel, out=kernel)
