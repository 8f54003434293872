"""From equalised windows to features (Jones, 3.3, 3.5.1 and 5.1.3.1)."""

import numpy as np

from facecue.profiles.classifiers import Linear
from facecue_common.arrays import Array
from facecue_training.fitting import fit_fld, fit_pca


def fit_features(faces: Array, non_faces: Array, k: int | float, lda: bool = False) -> Linear:
    """Eigenfaces or the one LDA axis, scaled so that the training windows span -1 to 1.

    A `k` under 1 is the share of the faces' variance to keep.
    """
    windows = np.concatenate([faces, non_faces])
    if lda:
        axis = fit_fld(windows.astype(float), np.arange(len(windows)) < len(faces))
        projection = Linear(axis.weights[:, None], axis.bias[None])
    else:
        projection = fit_pca(faces.astype(float), min(k, len(faces) - 1))
    projected = projection(windows)
    low, high = projected.min(axis=0), projected.max(axis=0)
    gain = 2 / np.maximum(high - low, 1e-6)
    weights, bias = projection.weights * gain, (projection.bias - low) * gain - 1
    return Linear(weights.astype(np.float32), bias.astype(np.float32))


def leading(features: Linear, k: int) -> Linear:
    """The first `k` features."""
    return Linear(np.ascontiguousarray(features.weights[:, :k]), features.bias[:k])
