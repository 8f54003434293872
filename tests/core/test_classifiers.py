import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC, SVR

from facecue.profiles.classifiers import RbfMachine, TwoStage
from facecue.stats import Stats
from facecue_training import fitting
from facecue_training.bootstrapping import bootstrap
from facecue_training.reduction import Lessons, descend, reduce_machine

FEATURES, LABELS = make_classification(1500, 8, n_informative=5, n_redundant=0, random_state=0)
IS_FACE = LABELS == 1


def test_stored_machines_predict_as_scikit_learn_does():
    svc = SVC(C=2, gamma=0.1).fit(FEATURES, IS_FACE)
    assert fitting.fit_svm(FEATURES, IS_FACE, 2, 0.1)(FEATURES) == pytest.approx(
        svc.decision_function(FEATURES)
    )
    values = FEATURES[:, 0] ** 2
    svr = SVR(C=2, gamma=0.1, epsilon=0.2).fit(FEATURES, values)
    assert fitting.fit_svr(FEATURES, values, 2, 0.1, 0.2)(FEATURES) == pytest.approx(
        svr.predict(FEATURES)
    )


def test_linear_stages_predict_as_scikit_learn_does():
    assert fitting.fit_pca(FEATURES, 3)(FEATURES) == pytest.approx(PCA(3).fit_transform(FEATURES))
    outputs = fitting.fit_fld(FEATURES, IS_FACE)(FEATURES)
    lda = LinearDiscriminantAnalysis(priors=(0.5, 0.5)).fit(FEATURES, IS_FACE)
    assert ((outputs > 0) == lda.predict(FEATURES)).mean() > 0.995
    assert (outputs[IS_FACE].mean(), outputs[~IS_FACE].mean()) == pytest.approx((1, -1))


def test_a_reduced_machine_decides_almost_alike():
    svm = fitting.fit_svm(FEATURES, IS_FACE, 1, 0.05)
    reduced = reduce_machine(svm, FEATURES[:1000], 100, 4, np.random.default_rng(0))
    assert len(reduced.vectors) == 100 < len(svm.vectors)
    assert ((reduced(FEATURES[1000:]) > 0) == (svm(FEATURES[1000:]) > 0)).mean() > 0.97


def test_descent_moves_a_few_vectors_to_where_they_separate_the_classes():
    rng = np.random.default_rng(0)
    patterns = rng.uniform(-1, 1, (4000, 2)).astype(np.float32)
    inside = np.hypot(*(patterns - 0.3).T) < 0.5
    start = RbfMachine(patterns[:4] / 4, np.array([1, -1, 1, -1.0]), 2, 0)
    moved = descend(start, Lessons.of_classes(patterns[inside], patterns[~inside]), 400, rng)
    assert np.mean((moved(patterns) > 0) == inside) > 0.97


@pytest.mark.parametrize("weights", [(10, 1), (1, 10)])
def test_descent_sides_with_the_heavier_of_two_like_patterns(weights):
    patterns, rng = FEATURES[:5], np.random.default_rng(0)
    start = RbfMachine(patterns, np.array([1, -1, 1, -1, 1]) / 5, 0.1, 0)
    moved = descend(start, Lessons.of_classes(patterns, patterns, weights), 50_000, rng)
    assert ((moved(patterns) > 0) == (weights[0] > 1)).all()


def test_half_whitening_takes_the_root_of_each_variance():
    stretched = FEATURES * np.arange(1, 9)
    variances = fitting.fit_half_whitened_pca(stretched, 4)(stretched).var(axis=0)
    deviations = np.sqrt(PCA(4).fit(stretched).explained_variance_)
    assert variances == pytest.approx(deviations / deviations.sum(), rel=1e-3)


def test_the_svm_sees_only_the_band():
    fld, svm = fitting.fit_fld(FEATURES, IS_FACE), fitting.fit_svm(FEATURES, IS_FACE, 1, 0.1)
    stored = TwoStage(fld, svm, -0.5, 0.7, 2, 1).to_parts("any")
    outputs, stats = fld(FEATURES), Stats()
    margins = TwoStage.from_parts(stored, "any")(FEATURES, stats)
    rejected, accepted = outputs < -0.5, outputs > 0.7
    band = ~rejected & ~accepted
    assert np.isneginf(margins[rejected]).all()
    assert margins[accepted] == pytest.approx(2 * outputs[accepted] + 1)
    assert margins[band] == pytest.approx(svm(FEATURES[band]))
    assert (stats.windows, stats.second_stage_windows) == (1500, band.sum())


def test_bootstrapping_fits_again_on_each_round_of_mistakes():
    total, negatives = bootstrap(np.array([1]), np.sum, lambda fitted, _: np.array([fitted]), 3)
    assert (total, negatives.tolist()) == (8, [1, 1, 2, 4])
