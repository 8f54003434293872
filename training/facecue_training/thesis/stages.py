"""Training of the two stages, by table 5.4 of Jones."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from facecue.profiles.classifiers import Linear, RbfMachine, TwoStage
from facecue.profiles.thesis.classifier import WindowClassifier
from facecue.profiles.thesis.profile import band_of
from facecue_common.arrays import Array
from facecue_training.fitting import fit_fld, fit_svm
from facecue_training.reduction import Lessons, descend, reduce_machine
from facecue_training.thesis.features import leading
from facecue_training.thesis.scenery import MISTAKEN, Scenery, with_mirrored
from facecue_training.thesis.selection import FOLDS, Parameters, labelled

#: The share of the faces' windows that the FLD may reject. A search sees each face in many.
_FACES_LOST = 0.025
#: The FLD accepts what lies this far above every non-face that it knows.
_CLEARANCE = 0.1
#: Fresh non-faces that each round shows the FLD.
_FLD_BATCH = 10_000
#: The most mistakes that a round finds for the SVM: so many, or this share of the faces' windows.
_SVM_BATCH, _SVM_SHARE = 750, 0.3
#: The most of the FLD's doubts that the SVM sees at first; the rest it sees if it errs on them.
_SVM_FIRST = 3000
#: The most patterns that the exact solver takes, and how many of a larger set it starts on.
_EXACT, _START = 20_000, 3000
#: In a descent, the non-faces together weigh at most this many times as much as the faces.
_IMBALANCE = 2
#: In a refit, how much more a new pattern weighs than one on which the old output is held.
_NEW_WEIGHT = 10
#: Passes of a descent that will do while mining, and for a finished model.
ROUGH, FINE = 2, 12


@dataclass(frozen=True)
class Kept:
    """What a refit starts from: the FLD stays, the band may only widen, and the SVM moves."""

    stages: TwoStage
    #: (n, k) patterns of the old training, around which the SVM's outputs are held.
    patterns: Array


@dataclass
class Patterns:
    """What the stages learn from, as (n, d) features. A classifier uses the first k of the d."""

    features: Linear
    faces: Array
    #: The FLD's non-faces.
    non_faces: Array
    #: Non-faces that an earlier SVM got wrong.
    mistakes: Array
    #: `ta` and `tb`; where one is NaN, it is fitted.
    band: Mapping[str, float]
    kept: Kept | None = None
    _spare: Array = field(init=False)
    #: The last SVM for each setting, from which a descent goes on.
    _last: dict[Parameters, RbfMachine] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self._spare = self.non_faces[_SVM_FIRST:]

    def first_stage(self, k: int) -> tuple[Linear, float, float]:
        """Step 1: the FLD, and its band."""
        if self.kept:
            fld, low, high = self.kept.stages.first, self.kept.stages.low, self.kept.stages.high
        else:
            fld = fit_fld(*labelled(self.faces[:, :k].astype(float), self.non_faces[:, :k]))
            fld = Linear(fld.weights.astype(np.float32), fld.bias.astype(np.float32))
            low, high = -_CLEARANCE, _CLEARANCE
        if len(self.faces):
            low = min(low, float(np.quantile(fld(self.faces[:, :k]), _FACES_LOST)))
        for others in self.non_faces, self.mistakes:
            high = max(high, float(fld(others[:, :k]).max(initial=-np.inf)) + _CLEARANCE)
        return fld, *band_of(self.band, (low, high))

    def for_svm(self, first: tuple[Linear, float, float]) -> tuple[Array, Array]:
        """Steps 2 and 3: the faces and non-faces that the FLD finds ambiguous or gets wrong."""
        fld, low, high = first
        k = len(fld.weights)
        faces = self.faces[fld(self.faces[:, :k]) <= high]
        others = self.non_faces[fld(self.non_faces[:, :k]) >= low]
        # An FLD that makes no mistake still needs an SVM behind it.
        faces = faces if len(faces) >= FOLDS else self.faces
        others = others if len(others) >= FOLDS else self.non_faces
        return faces, np.concatenate([others[:_SVM_FIRST], self.mistakes])

    def fit(
        self, parameters: Parameters, vectors: int, passes: int, rng: np.random.Generator
    ) -> WindowClassifier:
        """Step 4: the classifier, with its SVM reduced to `vectors` unless that is 0."""
        c, gamma, k = parameters
        fld, low, high = first = self.first_stage(k)
        faces, others = (part[:, :k] for part in self.for_svm(first))
        if self.kept:
            svm, old = self.kept.stages.second, self.kept.patterns
            svm = reduce_machine(svm, old, vectors or len(svm.vectors), passes, rng)
            new = Lessons.of_classes(*self._in_band(first), (_NEW_WEIGHT, _NEW_WEIGHT))
            svm = descend(
                svm, Lessons.imitating(svm, old, len(svm.vectors), rng) + new, passes, rng
            )
            faces = np.concatenate([faces, old[svm(old) > 0]])
        elif not vectors or len(faces) + len(others) <= _EXACT:
            svm = fit_svm(*labelled(faces, others), c, gamma)
            # Most windows that reach the SVM are ordinary doubts, so the reduction sees more.
            seen = np.concatenate([faces, others, self.non_faces[_SVM_FIRST:][-_FLD_BATCH:, :k]])
            svm = reduce_machine(svm, seen, vectors or len(svm.vectors), passes, rng)
        else:
            if parameters not in self._last:
                some = labelled(*(rng.permutation(part)[: _START // 2] for part in (faces, others)))
                exact = fit_svm(*some, c, gamma)
                self._last[parameters] = reduce_machine(exact, some[0], vectors, ROUGH, rng)
            inside, against = self._in_band(first)
            weight = max(len(against) / max(len(inside), 1) / _IMBALANCE, 1)
            lessons = Lessons.of_classes(inside, against, (weight, 1))
            svm = descend(self._last[parameters], lessons, passes, rng)
        self._last[parameters] = svm
        # What the FLD accepts goes on from where the SVM puts the faces nearest to the band's top.
        nearest = faces[np.argsort(fld(faces))[-100:]]
        offset = max(float(np.median(svm(nearest))), 0) - high if math.isfinite(high) else 0
        return WindowClassifier(leading(self.features, k), TwoStage(fld, svm, low, high, 1, offset))

    def mine(self, classifier: WindowClassifier, scenery: Scenery, windows: float) -> Array:
        """Step 5: add fresh doubts to the FLD's set, and return the SVM's fresh mistakes."""
        stages, k = classifier.stages, len(classifier.features.bias)
        fresh = self.features(scenery.random(_FLD_BATCH))
        doubts = fresh[stages.first(fresh[:, :k]) >= stages.low]
        self.non_faces = np.concatenate([self.non_faces, doubts])
        most = max(_SVM_BATCH, int(_SVM_SHARE * len(self.faces)))
        wrong = np.flatnonzero(stages(self._spare[:, :k]) > MISTAKEN)[:most]
        known, self._spare = self._spare[wrong], np.delete(self._spare, wrong, axis=0)
        found = self.features(with_mirrored(scenery.mistakes(classifier, most, windows)))
        return np.concatenate([known, found])

    def _in_band(self, first: tuple[Linear, float, float]) -> tuple[Array, Array]:
        """All the faces and non-faces that the FLD does not reject, as (n, k) features."""
        fld, low, _ = first
        k = len(fld.weights)
        faces, others = self.faces[:, :k], np.concatenate([self.non_faces, self.mistakes])[:, :k]
        return faces[fld(faces) >= low], others[fld(others) >= low]
