"""Fit the stages that every profile is built from, with scikit-learn."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR

from facecue.profiles.classifiers import Linear, RbfMachine
from facecue_common.arrays import Array

_KERNEL_CACHE_MB = 600


def fit_pca(features: Array, components: int | float) -> Linear:
    """Project onto so many components or, under 1, onto as many as hold that share of variance."""
    pca = PCA(components, svd_solver="covariance_eigh").fit(features)
    return Linear(np.ascontiguousarray(pca.components_.T), -pca.mean_ @ pca.components_.T)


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


def reduce_machine(machine: RbfMachine, features: Array, count: int) -> RbfMachine:
    """A machine of `count` vectors that gives nearly the same outputs on features like these."""
    if len(machine.vectors) <= count:
        return machine
    clusters = KMeans(count, n_init=1, max_iter=20, random_state=0).fit(machine.vectors)
    vectors, features = clusters.cluster_centers_, np.vstack([features, machine.vectors])
    ridge = Ridge(1e-4).fit(rbf_kernel(features, vectors, machine.gamma), machine(features))
    return RbfMachine(
        vectors, ridge.coef_.astype(vectors.dtype), machine.gamma, float(ridge.intercept_)
    )


def fit_calibration(evidence: Array, is_face: Array) -> Linear:
    """Map (n, d) evidence to the logit of being a face (Platt scaling)."""
    logistic = LogisticRegression(C=10, max_iter=500).fit(evidence, is_face)
    return Linear(logistic.coef_[0], np.asarray(logistic.intercept_[0]))
