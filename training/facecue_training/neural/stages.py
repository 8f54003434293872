"""Fit what follows the window networks: PCA, FLD, SVM and the score."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from facecue.profiles.classifiers import Linear, RbfMachine, TwoStage
from facecue_common.arrays import Array
from facecue_common.model_files import Part
from facecue_training.bootstrapping import bootstrap
from facecue_training.fitting import fit_calibration, fit_fld, fit_half_whitened_pca, fit_svm
from facecue_training.neural.examples import Examples
from facecue_training.reduction import reduce_machine

_COMPONENTS = 48
#: The SVM's C and gamma. A refit's kernel is narrower, to carve out one site's false alarms.
_SVM, _REFITTED_SVM = (4.0, 0.25), (1.0, 0.5)
#: The most faces that the SVM sees, and how many negatives each round of bootstrapping may add.
_SVM_FACES, _SVM_NEGATIVES, _ROUNDS = 9000, 3000, 2
_SVM_FAVOURED = 6000
#: The SVM is reduced to this many vectors, of several thousand, in so many passes.
_VECTORS, _PASSES = 256, 4
#: The shares of faces that the FLD may reject, and of false targets that it may accept.
_FACES_LOST, _FALSE_ACCEPTED = 0.001, 0.0005
#: Stands in for the margin of a window that the FLD rejects, where a number is needed.
_REJECTED = -3.0


def fit_projection(examples: Examples) -> Linear:
    return fit_half_whitened_pca(examples.descriptions.astype(float), _COMPONENTS).exact()


@dataclass(frozen=True)
class Patterns:
    """Projected examples: all that the FLD, the SVM and the calibration are fitted to."""

    features: Array
    evidence: Array
    is_face: Array
    #: How much each counts. Those above 1 are all shown to the SVM, as far as there is room; those
    #: at 0 are for the score alone.
    weights: Array

    @classmethod
    def of(cls, examples: Examples, projection: Linear, weight: float = 1) -> "Patterns":
        weights = examples.clear * float(weight)
        return cls(projection(examples.descriptions), examples.evidence, examples.is_face, weights)

    def __add__(self, other: "Patterns") -> "Patterns":
        return Patterns(*map(np.concatenate, zip(astuple(self), astuple(other), strict=True)))

    def to_part(self, most: int, rng: np.random.Generator) -> Part:
        """A sample, kept in the model so that a refit does not forget what faces look like."""
        some = _some(np.arange(len(self.is_face)), most, rng)
        numbers = np.column_stack([self.features, self.evidence, self.weights])[some].astype(
            np.float16
        )
        return Part(arrays={"numbers": numbers, "is_face": self.is_face[some]})

    @classmethod
    def from_part(cls, part: Part) -> "Patterns":
        numbers = part.arrays["numbers"].astype(float)
        return cls(numbers[:, :-3], numbers[:, -3:-1], part.arrays["is_face"], numbers[:, -1])


def fit_decision(
    patterns: Patterns, held_out: Patterns, full_saliency: float, rng: np.random.Generator
) -> dict[str, Part]:
    """The classifier, and the calibration of its margin and the other evidence."""
    classifier = _fit_classifier(patterns, rng)
    margins = classifier(held_out.features)
    evidence = np.column_stack([margins, held_out.evidence.clip(max=(full_saliency, np.inf))])
    alive = np.isfinite(margins)
    # In a small set, the FLD may leave nothing of one class.
    used = alive | (len(np.unique(held_out.is_face[alive])) < 2)
    score = fit_calibration(np.nan_to_num(evidence[used], neginf=_REJECTED), held_out.is_face[used])
    part = replace(score.to_part(), settings={"full_saliency": full_saliency})
    return {**classifier.to_parts("classifier"), "score": part}


def _fit_classifier(patterns: Patterns, rng: np.random.Generator) -> TwoStage:
    """The FLD on everything, and the SVM on what falls in the FLD's band."""
    features, is_face, weights = (
        values[patterns.weights > 0]
        for values in (patterns.features, patterns.is_face, patterns.weights)
    )
    fld = fit_fld(features, is_face)
    outputs, favoured = fld(features), weights > 1
    low = float(min(np.quantile(outputs[is_face], _FACES_LOST), -0.3))
    high = float(outputs[favoured & ~is_face].max(initial=0) + 0.3)
    high = max(high, float(np.quantile(outputs[~is_face], 1 - _FALSE_ACCEPTED)))
    # A little beyond the band too, so that the SVM is sound right up to its edges.
    near = rng.permutation(np.flatnonzero((outputs > low - 0.1) & (outputs < high + 0.1)))
    if len(np.unique(is_face[near])) < 2:
        # The FLD parts a small set cleanly, and the SVM needs both classes.
        near = rng.permutation(len(outputs))
    first = near[favoured[near]][:_SVM_FAVOURED]
    c, gamma = _REFITTED_SVM if len(first) else _SVM
    near = near[~favoured[near]]
    faces, pool = near[is_face[near]][:_SVM_FACES], near[~is_face[near]]
    unseen = np.arange(len(pool)) >= 2 * _SVM_NEGATIVES

    def fit(negatives: Array) -> RbfMachine:
        rows = np.concatenate([first, faces, negatives])
        return fit_svm(features[rows], is_face[rows], c, gamma, weights[rows])

    def mine(svm: RbfMachine, _: int) -> Array:
        mistakes = np.flatnonzero(unseen)[svm(features[pool[unseen]]) > -1][:_SVM_NEGATIVES]
        unseen[mistakes] = False
        return pool[mistakes]

    svm, _ = bootstrap(pool[~unseen], fit, mine, _ROUNDS)
    seen = features[np.append(first, near[:10_000])]
    svm = reduce_machine(svm, seen, _VECTORS * (1 + bool(len(first))), _PASSES, rng)
    # What the FLD accepts ranks above most of what the SVM does, in the FLD's order.
    edge = float(np.quantile(svm(features[faces]), 0.75))
    return TwoStage(fld, svm, low, high, 1, edge - high)


def _some(indices: Array, most: int, rng: np.random.Generator) -> Array:
    return rng.permutation(indices)[:most]
