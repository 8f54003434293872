"""A reduced set: a few free vectors that stand in for all the support vectors (after Burges).

Windows fill too many dimensions for cluster centres to do, so the vectors are moved as well.
"""

import numpy as np
from scipy.linalg import solve
from scipy.optimize import minimize

from facecue.profiles.classifiers import RbfMachine
from facecue_common.arrays import Array

#: Steps that will do while mining, and for a finished model.
ROUGH, FINE = 20, 100
#: Errors count fully above the first margin, and little under the second.
_MATTERS, _SETTLED, _LITTLE = -1.5, -2.5, 0.3
_RIDGE = 3e-7
#: Made-up patterns for each vector, so that the fit holds between the real ones.
_BLENDS = 40


def reduced(
    svm: RbfMachine, features: Array, count: int, steps: int, rng: np.random.Generator
) -> RbfMachine:
    """A machine of `count` vectors whose margins follow the SVM's on features like these."""
    if len(svm.vectors) <= count:
        return svm
    lessons = np.concatenate([features, _blends(features, count * _BLENDS, rng)])
    wanted, gamma, ridge = svm(lessons), svm.gamma, _RIDGE * len(lessons)
    weights = np.interp(wanted, (_SETTLED, _MATTERS), (_LITTLE, 1)).astype(np.float32)
    # Folding each weight into the exponent saves a pass over the kernel.
    exponents = np.column_stack(
        [lessons, np.log(weights) - gamma * np.square(lessons).sum(axis=1), np.ones_like(weights)]
    )
    shares = weights / (weights @ weights)
    level = float(shares @ (weights * wanted))
    goals = weights * (wanted - level)

    def best_for(flat: Array) -> tuple[RbfMachine, Array, Array]:
        """The least-squares machine on these vectors, its weighted kernel, and its errors."""
        vectors = flat.reshape(count, -1).astype(np.float32)
        ends = [np.ones(count, np.float32), -gamma * np.square(vectors).sum(axis=1)]
        kernel = exponents @ np.vstack([2 * gamma * vectors.T, *ends])
        means = shares @ np.exp(kernel, out=kernel)
        centred = kernel - weights[:, None] * means
        gram = (centred.T @ centred).astype(float) + ridge * np.eye(count)
        coefficients = solve(gram, goals @ centred, assume_a="sym").astype(np.float32)
        machine = RbfMachine(vectors, coefficients, gamma, level - float(means @ coefficients))
        return machine, kernel, centred @ coefficients - goals

    def loss(flat: Array) -> tuple[float, Array]:
        machine, kernel, errors = best_for(flat)
        pulls = (
            kernel.T @ (errors[:, None] * lessons) - (errors @ kernel)[:, None] * machine.vectors
        )
        gradient = 2 * gamma * machine.coefficients[:, None] * pulls
        value = errors @ errors + ridge * machine.coefficients @ machine.coefficients
        return float(value) / 2, gradient.ravel().astype(float)

    start = rng.permutation(svm.vectors)[:count].ravel().astype(float)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxfun": steps})
    return best_for(found.x)[0]


def _blends(features: Array, count: int, rng: np.random.Generator) -> Array:
    """Mixtures of random pairs, as far from the mean as the features are."""
    mean, angles = features.mean(axis=0), rng.uniform(0, np.pi / 4, (count, 1)).astype(np.float32)
    first, second = (features - mean)[rng.integers(len(features), size=(2, count))]
    return mean + np.cos(angles) * first + np.sin(angles) * second
