"""Choose each view's wavelet coefficients, and fit the linear SVCs on them."""

import numpy as np
from sklearn.svm import LinearSVC

from facecue.profiles.classifiers import Linear
from facecue.profiles.multiview.wavelets import COEFFICIENTS, describe
from facecue_common.arrays import Array

#: The SVCs of a view, and how many coefficients each keeps.
_FILTERS, _CHOSEN = 3, 256
_C = 0.004
#: The most negatives that one SVC is fitted to.
_NEGATIVES = 20_000
#: The share of faces that an SVC gives up while the next one's negatives are picked.
_LOST = 0.05
#: The share of all windows that a view's filter passes, unless that takes it under this share of
#: its own faces.
_PASSING, _LEAST_RECALL = 0.01, 0.85


def fit_filters(faces: Array, non_faces: Array) -> Linear:
    """SVCs that tell (n, 768) faces from shuffled (m, 20, 20) windows.

    Each chooses its coefficients for, and learns from, the windows that the earlier ones pass.
    """
    weights = np.zeros((COEFFICIENTS, _FILTERS), np.float32)
    biases = np.zeros(_FILTERS, np.float32)
    lowest = np.full(len(non_faces), np.inf)
    for index in range(_FILTERS):
        enough = max(int(np.count_nonzero(lowest >= 0)), _NEGATIVES // 4)
        hard = np.sort(np.argsort(-lowest, kind="stable")[:enough])[:_NEGATIVES]
        others = describe(non_faces[hard])
        chosen = _choose(faces, others)
        patterns = np.vstack([faces[:, chosen], others[:, chosen]])
        svc = LinearSVC(C=_C, dual=False, tol=1e-2, class_weight="balanced")
        svc.fit(patterns - patterns.mean(axis=0), np.arange(len(patterns)) < len(faces))
        weights[chosen, index] = svc.coef_[0]
        biases[index] = -np.quantile(faces @ weights[:, index], _LOST)
        lowest = lowest_outputs(Linear(weights[:, : index + 1], biases[: index + 1]), non_faces)
    own = Linear(weights, biases)(faces).min(axis=1)
    cut = min(np.quantile(lowest, 1 - _PASSING), np.quantile(own, 1 - _LEAST_RECALL))
    return Linear(weights, biases - np.float32(cut))


def lowest_outputs(filters: Linear, windows: Array) -> Array:
    """For (n, 20, 20) windows; those at zero or more pass."""
    blocks = np.array_split(windows, len(windows) // 1024 + 1)
    return np.concatenate([filters(describe(block)).min(axis=1) for block in blocks])


def _choose(faces: Array, others: Array) -> Array:
    """Drop, a few at a time, the coefficients whose loss costs Fisher's criterion least."""
    scatter = np.cov(faces.T, dtype=np.float32) + np.cov(others.T, dtype=np.float32)
    scatter += 0.05 * scatter.diagonal().mean() * np.eye(len(scatter)) + 1e-6
    difference, kept = faces.mean(axis=0) - others.mean(axis=0), np.arange(len(scatter))
    while len(kept) > _CHOSEN:
        inverse = np.linalg.inv(scatter[np.ix_(kept, kept)])
        costs = np.square(inverse @ difference[kept]) / inverse.diagonal()
        kept = np.sort(kept[np.argsort(-costs)[: max(len(kept) * 9 // 10, _CHOSEN)]])
    return kept
