"""Grow a set of negatives from a classifier's own mistakes (Sung and Poggio, 1998)."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from facecue_common.arrays import Array

Fitted = TypeVar("Fitted")


def bootstrap(
    negatives: Array,
    fit: Callable[[Array], Fitted],
    mine: Callable[[Fitted, int], Array],
    rounds: int,
) -> tuple[Fitted, Array]:
    """Fit, add the negatives that `mine` finds in each numbered round, and fit again.

    Returns the last fit and all its negatives. A round that finds nothing changes nothing.
    """
    fitted = fit(negatives)
    for number in range(rounds):
        mistakes = mine(fitted, number)
        if len(mistakes):
            negatives = np.concatenate([negatives, mistakes])
            fitted = fit(negatives)
    return fitted, negatives
