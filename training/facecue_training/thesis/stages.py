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
from facecue_training.reduction import Objective, reduce_machine
from facecue_training.thesis.features import leading
from facecue_training.thesis.scenery import MISTAKEN, Scenery
from facecue_training.thesis.selection import FOLDS, Parameters, labelled

#: The share of training faces that the FLD may reject.
_FACES_LOST = 0.002
#: The FLD accepts what lies this far above every non-face that it knows.
_CLEARANCE = 0.1
#: Fresh non-faces that each round shows the FLD, and the most that it finds for the SVM.
_FLD_BATCH, _SVM_BATCH = 10_000, 1500
#: The most of the FLD's doubts that the SVM sees at first; the rest it sees if it errs on them.
_SVM_FIRST = 3000
#: Passes of the reduction that will do while mining, and for a finished model.
ROUGH, FINE = 10, 40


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
    #: In a refit, the stages whose FLD is kept, and whose band may only widen.
    kept: TwoStage | None = None
    _spare: Array = field(init=False)

    def __post_init__(self) -> None:
        self._spare = self.non_faces[_SVM_FIRST:]

    def first_stage(self, k: int) -> tuple[Linear, float, float]:
        """Step 1: the FLD, and its band."""
        faces, others = self.faces[:, :k], np.concatenate([self.non_faces, self.mistakes])[:, :k]
        if self.kept:
            fld, low, high = self.kept.first, self.kept.low, self.kept.high
        else:
            fld = fit_fld(*labelled(faces.astype(float), self.non_faces[:, :k]))
            fld = Linear(fld.weights.astype(np.float32), fld.bias.astype(np.float32))
            low, high = -_CLEARANCE, _CLEARANCE
        low = min(low, float(np.quantile(fld(faces), _FACES_LOST)))
        high = max(high, float(fld(others).max()) + _CLEARANCE)
        return fld, *band_of(self.band, (low, high))

    def for_svm(self, k: int) -> tuple[Array, Array]:
        """Steps 2 and 3: the faces and non-faces that the FLD finds ambiguous or gets wrong."""
        fld, low, high = self.first_stage(k)
        faces = self.faces[fld(self.faces[:, :k]) <= high]
        others = self.non_faces[fld(self.non_faces[:, :k]) >= low]
        # An FLD that makes no mistake still needs an SVM behind it.
        faces = faces if len(faces) >= FOLDS else self.faces
        others = others if len(others) >= FOLDS else self.non_faces
        return faces, np.concatenate([others[:_SVM_FIRST], self.mistakes])

    def fit(
        self, parameters: Parameters, vectors: int, passes: int, rng: np.random.Generator
    ) -> tuple[WindowClassifier, RbfMachine]:
        """Step 4: the classifier, with its SVM reduced to `vectors` unless 0, and the whole SVM."""
        c, gamma, k = parameters
        fld, low, high = self.first_stage(k)
        features, is_face = labelled(*(part[:, :k] for part in self.for_svm(k)))
        whole = fit_svm(features, is_face, c, gamma)
        objective = Objective(features, is_face, c)
        svm = reduce_machine(whole, objective, vectors, passes, rng) if vectors else whole
        # What the FLD accepts goes on from where the SVM puts the faces nearest to the band's top.
        nearest = features[is_face][np.argsort(fld(features[is_face]))[-100:]]
        offset = max(float(np.median(svm(nearest))), 0) - high if math.isfinite(high) else 0
        stages = TwoStage(fld, svm, low, high, 1, offset)
        return WindowClassifier(leading(self.features, k), stages), whole

    def mine(self, classifier: WindowClassifier, scenery: Scenery, windows: float) -> Array:
        """Step 5: add fresh doubts to the FLD's set, and return the SVM's fresh mistakes."""
        stages, k = classifier.stages, len(classifier.features.bias)
        fresh = self.features(scenery.random(_FLD_BATCH))
        doubts = fresh[stages.first(fresh[:, :k]) >= stages.low]
        self.non_faces = np.concatenate([self.non_faces, doubts])
        wrong = np.flatnonzero(stages(self._spare[:, :k]) > MISTAKEN)[:_SVM_BATCH]
        known, self._spare = self._spare[wrong], np.delete(self._spare, wrong, axis=0)
        found = self.features(scenery.mistakes(classifier, _SVM_BATCH, windows))
        return np.concatenate([known, found])
