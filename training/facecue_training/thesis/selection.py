"""Coarse, then fine, 3-fold search for C, gamma and k (Jones, 2.4.2 and equation 5.1)."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC

from facecue.profiles.classifiers import RbfKernel
from facecue_common.arrays import Array

FOLDS = 3
#: The most patterns of each class that the search uses.
_MOST = 2200


class Parameters(NamedTuple):
    c: float
    gamma: float
    k: int


#: The middle of the coarse grid, and the ratios between its neighbouring values.
USUAL, _RATIOS = Parameters(8, 0.25, 64), Parameters(9, 4, 2)
LARGEST_K = USUAL.k * _RATIOS.k


def labelled(faces: Array, non_faces: Array) -> tuple[Array, Array]:
    """The two as one set, and which of its rows are faces."""
    features = np.concatenate([faces, non_faces])
    return features, np.arange(len(features)) < len(faces)


def search(faces: Array, non_faces: Array, fixed: Parameters) -> tuple[Parameters, float]:
    """The best parameters and their accuracy. Those that are 0 in `fixed` are searched for.

    Folds are runs of consecutive patterns, so that the variations of one face stay together.
    """
    features, is_face = labelled(_thinned(faces), _thinned(non_faces))
    best, accuracies = USUAL, dict[Parameters, float]()
    for power in 1, 0.5:
        cs, gammas, ks = (
            [given] if given else [middle * ratio ** (power * step) for step in (-1, 0, 1)]
            for given, middle, ratio in zip(fixed, best, _RATIOS, strict=True)
        )
        ks = sorted({min(round(k), features.shape[1]) for k in ks})
        for k, gamma in itertools.product(ks, gammas):
            new = [c for c in cs if Parameters(c, gamma, int(k)) not in accuracies]
            for c, accuracy in zip(
                new, _accuracies(features[:, :k], is_face, gamma, new), strict=True
            ):
                accuracies[Parameters(c, gamma, int(k))] = accuracy
        best = max(accuracies, key=accuracies.__getitem__)
    return best, accuracies[best]


def _accuracies(features: Array, is_face: Array, gamma: float, cs: Sequence[float]) -> list[float]:
    features = features.astype(float)
    kernel, folds = RbfKernel(features, gamma)(features), StratifiedKFold(FOLDS)
    machines = (SVC(C=c, kernel="precomputed") for c in cs)
    return [float(cross_val_score(svm, kernel, is_face, cv=folds).mean()) for svm in machines]


def _thinned(patterns: Array) -> Array:
    return patterns[np.sort(np.random.default_rng(0).permutation(len(patterns))[:_MOST])]
