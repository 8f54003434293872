"""Fit what follows the window filters: PCA, FLD, SVM, calibration, and box and yaw regressors."""

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge

from facecue.classifiers import Linear, TwoStage
from facecue_common.arrays import Array
from facecue_common.model_files import Part
from facecue_training.bootstrapping import bootstrap
from facecue_training.fast.examples import Examples
from facecue_training.fitting import (
    fit_calibration,
    fit_fld,
    fit_pca,
    fit_svm,
    fit_svr,
    reduce_machine,
)

_COMPONENTS = 32
_SVM_C, _SVM_GAMMA = 1.0, 0.5
#: The most faces that the SVM sees, and how many negatives each round of bootstrapping may add.
_SVM_FACES, _SVM_NEGATIVES, _ROUNDS = 4000, 1500, 2
#: The SVM is reduced to this many vectors, of several thousand.
_VECTORS = 256
#: The shares of faces that the FLD may reject, and of false targets that it may accept.
_FACES_LOST, _FALSE_ACCEPTED = 0.002, 0.0005
_YAW_AXES, _YAW_EXAMPLES = 6, 1500
#: Yaw estimated from keypoints is used up to here: it reads profiles low.
_YAW_ESTIMATE_LIMIT = 45


def fit_projection(examples: Examples) -> Linear:
    """PCA, scaled so that the features' total variance is 1."""
    pca = fit_pca(examples.responses.astype(float), _COMPONENTS)
    spread = np.sqrt(pca(examples.responses).var(axis=0).sum())
    return Linear(pca.weights / spread, pca.bias / spread)


def fit_classifier(features: Array, is_face: Array, rng: np.random.Generator) -> TwoStage:
    """The FLD on everything, and the SVM on what falls in the FLD's band."""
    fld = fit_fld(features, is_face)
    outputs = fld(features)
    low = min(np.quantile(outputs[is_face], _FACES_LOST), -0.3)
    high = max(np.quantile(outputs[~is_face], 1 - _FALSE_ACCEPTED), 0.3)
    # A little beyond the band too, so that the SVM is sound right up to its edges.
    near = (outputs > low - 0.1) & (outputs < high + 0.1)
    faces = features[_some(np.flatnonzero(near & is_face), _SVM_FACES, rng)]
    pool = np.flatnonzero(near & ~is_face)

    def fit(negatives: Array) -> TwoStage:
        patterns = np.vstack([faces, features[negatives]])
        svm = fit_svm(patterns, np.arange(len(patterns)) < len(faces), _SVM_C, _SVM_GAMMA)
        return TwoStage(fld, svm, float(low), float(high))

    def mine(classifier: TwoStage, _: int) -> Array:
        unseen = pool[~np.isin(pool, used)]
        mistakes = _some(unseen[classifier.second(features[unseen]) > -1], _SVM_NEGATIVES, rng)
        used.extend(mistakes.tolist())
        return mistakes

    used: list[int] = _some(pool, 2 * _SVM_NEGATIVES, rng).tolist()
    classifier, _ = bootstrap(np.array(used), fit, mine, _ROUNDS)
    svm = reduce_machine(
        classifier.second, features[_some(np.flatnonzero(near), 10_000, rng)], _VECTORS
    )
    # What the FLD accepts ranks above most of what the SVM does, in the FLD's order.
    edge = float(np.quantile(svm(faces), 0.75))
    return TwoStage(fld, svm, classifier.low, classifier.high, 1, edge - classifier.high)


def fit_scores(margins: Array, examples: Examples) -> dict[str, Part]:
    """Calibrate on examples that no earlier stage was fitted to, with and without saliency."""
    alive = np.isfinite(margins)
    evidence = np.column_stack([margins, examples.saliencies])[alive]
    return {
        "score_with_saliency": fit_calibration(evidence, examples.is_face[alive]).to_part(),
        "score": fit_calibration(evidence * (1, 0), examples.is_face[alive]).to_part(),
    }


def fit_box(faces: Examples) -> Linear:
    ridge = Ridge(alpha=1e4).fit(faces.responses.astype(float), faces.corrections)
    return Linear(np.ascontiguousarray(ridge.coef_.T), ridge.intercept_)


def fit_yaw(faces: Examples, rng: np.random.Generator) -> dict[str, Part]:
    """An SVR on the few directions of the responses that tell most about yaw."""
    measured = np.flatnonzero(~np.isnan(faces.yaws) & ~faces.yaw_estimated)
    estimated = np.flatnonzero(faces.yaw_estimated & (np.abs(faces.yaws) < _YAW_ESTIMATE_LIMIT))
    known = faces[np.concatenate([measured, _some(estimated, max(len(measured), 2000), rng)])]
    responses = known.responses.astype(float)
    pls = PLSRegression(_YAW_AXES, scale=False).fit(responses, known.yaws)
    # Each axis is scaled by its share in the linear estimate, in quarter turns.
    weights = pls.x_rotations_ * pls.y_loadings_ / 90
    axes = Linear(weights, -responses.mean(axis=0) @ weights)
    some = _some(np.arange(len(known)), _YAW_EXAMPLES, rng)
    svr = fit_svr(axes(responses[some]), known.yaws[some], c=100, gamma=2, epsilon=8)
    return {"yaw_axes": axes.to_part(), "yaw": svr.to_part()}


def _some(indices: Array, most: int, rng: np.random.Generator) -> Array:
    return rng.permutation(indices)[:most]
