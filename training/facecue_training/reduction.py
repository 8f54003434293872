"""RBF SVMs with a few free vectors in place of thousands of support vectors (after Burges, 1996).

Patterns fill too many dimensions for fixed vectors to do, so the vectors are moved as well.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge

from facecue.profiles.classifiers import RbfKernel, RbfMachine
from facecue_common.arrays import Array

_BATCH, _FEWEST_STEPS, _WARM_UP = 256, 100, 100
#: Adam's first steps: for the vectors as a share of the kernel's width, for the coefficients, and
#: for the bias.
_VECTOR_RATE, _COEFFICIENT_RATE, _BIAS_RATE = 0.0037, 0.01, 0.003
#: The most patterns on which the first coefficients are fitted.
_FITTED = 10_000


@dataclass(frozen=True)
class Objective:
    """What an SVM minimises: |w|^2 / 2 + c * the patterns' weighted hinge losses."""

    #: (n, d) patterns, and (n,) for each.
    patterns: Array
    is_face: Array
    c: float
    weights: Array | None = None


def reduce_machine(
    svm: RbfMachine, objective: Objective, count: int, passes: int, rng: np.random.Generator
) -> RbfMachine:
    """A machine of at most `count` vectors, which start as centres of the SVM's and then move."""
    if len(svm.vectors) <= count:
        return svm
    clusters = KMeans(count, n_init=1, max_iter=20, random_state=0).fit(svm.vectors)
    some = objective.patterns[rng.permutation(len(objective.patterns))[:_FITTED]]
    vectors, some = clusters.cluster_centers_, np.vstack([some, svm.vectors])
    ridge = Ridge(1e-2).fit(RbfKernel(vectors, svm.gamma)(some).astype(float), svm(some))
    start = RbfMachine(vectors, ridge.coef_.astype(vectors.dtype), svm.gamma, ridge.intercept_)
    return descend(start, objective, passes, rng)


def descend(
    machine: RbfMachine, objective: Objective, passes: int, rng: np.random.Generator
) -> RbfMachine:
    """Lower the objective by Adam, which takes far more patterns than the exact solver can."""
    patterns, gamma = objective.patterns, machine.gamma
    labels = np.where(objective.is_face, 1, -1).astype(np.float32)
    weights = np.ones(len(labels)) if objective.weights is None else objective.weights
    steps = max(passes * len(labels) // _BATCH, _FEWEST_STEPS)
    batches = rng.choice(len(labels), (steps, _BATCH), p=weights / weights.sum())
    decay = 1 / float(objective.c * weights.sum())
    rates = _VECTOR_RATE / gamma**0.5, _COEFFICIENT_RATE, _BIAS_RATE
    numbers = [
        np.array(n, np.float32) for n in (machine.vectors, machine.coefficients, machine.bias)
    ]
    vectors, coefficients, bias = numbers
    means, squares = ([np.zeros_like(n) for n in numbers] for _ in range(2))
    for step, some in enumerate(batches):
        points = np.vstack([patterns[some], vectors], dtype=np.float32)
        kernel = RbfKernel(vectors, gamma)(points)
        violated = labels[some] * (kernel[:_BATCH] @ coefficients + bias) < 1
        # The objective's slope in the output at each pattern, and at each vector.
        slopes = np.concatenate([violated * labels[some] / -_BATCH, decay * coefficients])
        kernel *= slopes[:, None]
        totals = kernel.sum(axis=0)
        pull = 2 * gamma * coefficients[:, None] * (kernel.T @ points - totals[:, None] * vectors)
        gradients = pull, totals, slopes[:_BATCH].sum()
        pace = (1 - step / steps) * min((step + 1) / _WARM_UP, 1)
        for number, gradient, mean, square, rate in zip(
            numbers, gradients, means, squares, rates, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            number -= rate * pace * mean / (np.sqrt(square) + 1e-9)
    kind = machine.vectors.dtype
    return RbfMachine(vectors.astype(kind), coefficients.astype(kind), gamma, float(bias))
