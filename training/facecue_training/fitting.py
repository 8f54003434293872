"""Fit the stages that every profile is built from, with scikit-learn."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, SVR

from facecue.profiles.classifiers import Linear, RbfMachine
from facecue_common.arrays import Array

_KERNEL_CACHE_MB = 600


def fit_pca(features: Array, components: int | float) -> Linear:
    """Project onto so many components or, under 1, onto as many as hold that share of variance."""
    pca = PCA(components, svd_solver="covariance_eigh").fit(features)
    return Linear(np.ascontiguousarray(pca.components_.T), -pca.mean_ @ pca.components_.T)


def fit_half_whitened_pca(features: Array, components: int) -> Linear:
    """PCA, half whitened so that minor components count too, with a total variance of 1."""
    pca = fit_pca(features, components)
    deviations = pca(features).std(axis=0) + 1e-4
    spread = np.sqrt(deviations * deviations.sum())
    return Linear(pca.weights / spread, pca.bias / spread)


def fit_fld(features: Array, is_face: Array) -> Linear:
    """Fisher's discriminant, scaled so that the class means fall on +1 (faces) and -1."""
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=1e-6, priors=(0.5, 0.5))
    direction = lda.fit(features, is_face).coef_[0]
    face, other = (features[which].mean(axis=0) @ direction for which in (is_face, ~is_face))
    return Linear(direction * 2 / (face - other), np.asarray(-(face + other) / (face - other)))


def fit_svm(
    features: Array, is_face: Array, c: float, gamma: float, weights: Array | None = None
) -> RbfMachine:
    """An RBF SVM whose output is positive for faces."""
    svm = SVC(C=c, gamma=gamma, cache_size=_KERNEL_CACHE_MB)
    return as_machine(svm.fit(features, is_face, sample_weight=weights), features.dtype)


def fit_svr(
    features: Array,
    values: Array,
    c: float,
    gamma: float,
    epsilon: float,
    weights: Array | None = None,
) -> RbfMachine:
    svr = SVR(C=c, gamma=gamma, epsilon=epsilon, cache_size=_KERNEL_CACHE_MB)
    return as_machine(svr.fit(features, values, sample_weight=weights), features.dtype)


def as_machine(fitted: SVC | SVR, dtype: np.dtype[np.floating]) -> RbfMachine:
    vectors, coefficients = (
        fitted.support_vectors_.astype(dtype),
        fitted.dual_coef_[0].astype(dtype),
    )
    return RbfMachine(vectors, coefficients, float(fitted.gamma), float(fitted.intercept_[0]))


def fit_calibration(evidence: Array, is_face: Array) -> Linear:
    """Map (n, d) evidence to the logit of being a face (Platt scaling)."""
    logistic = LogisticRegression(C=10, max_iter=500).fit(evidence, is_face)
    return Linear(logistic.coef_[0], np.asarray(logistic.intercept_[0]))
