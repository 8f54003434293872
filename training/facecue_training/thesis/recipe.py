"""Train the `thesis` profile: from nothing, or by refitting the shipped model's SVM."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from facecue import Detector
from facecue.profiles.classifiers import Linear, probability
from facecue.profiles.thesis import ThesisProfile
from facecue.profiles.thesis.classifier import WindowClassifier
from facecue.profiles.thesis.windows import PIXELS, SIDE
from facecue_common.arrays import Array
from facecue_common.errors import InputError
from facecue_common.media.pictures import picture_size
from facecue_common.model_files import SHIPPED, Model, Part, load_model
from facecue_common.options import Option, resolve_options
from facecue_training.bootstrapping import bootstrap
from facecue_training.datasets import Dataset, Sample
from facecue_training.evaluation import judge
from facecue_training.fitting import fit_calibration
from facecue_training.recipes import TrainingJob
from facecue_training.scoring import Curve
from facecue_training.thesis.examples import face_windows, usable_faces, whole_crops
from facecue_training.thesis.features import fit_features
from facecue_training.thesis.scenery import Scenery
from facecue_training.thesis.selection import LARGEST_K, USUAL, Parameters, labelled, search
from facecue_training.thesis.stages import FINE, ROUGH, Kept, Patterns

_REFIT = {
    "rounds": Option(2, 0, 100),
    "copies": Option(4, 1, 100),
    "picture_faces": Option(2500, 0, 100_000),
    "vectors": Option(448, 0, 2000),
    "windows": Option(8e6, 1),
    "ta": ThesisProfile.OPTIONS["ta"],
    "tb": ThesisProfile.OPTIONS["tb"],
}
#: A `c`, `gamma` or `k` of 0 is searched for. A `k` under 1 is a share of the variance.
_FROM_SCRATCH = {
    **_REFIT,
    "rounds": Option(8, 0, 100),
    "copies": Option(8, 1, 100),
    "picture_faces": Option(12_000, 0, 100_000),
    "hits": ThesisProfile.OPTIONS["hits"]._replace(default=12),
    "c": Option(0, 0, 1e6),
    "gamma": Option(0, 0, 1e3),
    "k": Option(0, 0, PIXELS - 1),
    "lda": Option(0, 0, 1),
    "false_per_megapixel": Option(0.5, 0, 1000),
}
_FEWEST_FACES = _FEWEST_NON_FACES = 10
_FIRST_NON_FACES = 6000
#: Patterns of each class that a model keeps for a refit.
_REMEMBERED = 3000
#: The most held-out pixels searched to calibrate the score, and the fewest hits that will do.
_CALIBRATION_PIXELS, _FEWEST_HITS = 25e6, 20
#: Without held-out pictures, a margin of 0 is the threshold, as in the thesis.
_UNCALIBRATED = Linear(np.array([4.0]), np.array(0.0))


def train(job: TrainingJob, datasets: Sequence[Dataset]) -> Model:
    options = resolve_options(job.options, _FROM_SCRATCH if job.from_scratch else _REFIT)
    rng = np.random.default_rng(job.seed)
    held_out = [sample for dataset in datasets for sample in dataset.samples if sample.held_out]
    if job.from_scratch and sum(usable_faces(s).sum() for s in held_out) >= _FEWEST_HITS:
        datasets = [replace(d, samples=d.part(held_out=False).samples) for d in datasets]
    else:
        held_out = []

    job.say("cutting out the faces and the first non-faces")
    faces = face_windows(datasets, int(options["picture_faces"]), int(options["copies"]), rng)
    crops = [crop for dataset in datasets if dataset.crops for crop in dataset.crops.non_faces]
    large = [crop for crop in crops if min(crop.shape[:2]) > 2 * SIDE]
    scenery = Scenery([*(dataset.samples for dataset in datasets), large], rng)
    others = np.concatenate([whole_crops(crops), scenery.random(_FIRST_NON_FACES)])
    training = _Training(job, options, scenery, rng)
    if not job.from_scratch:
        base = load_model(SHIPPED / "thesis")
        return replace(
            base,
            parts={**base.parts, **training.refit(base, faces, rng.permutation(others))},
            training={**base.training, "refit": training.record},
        )
    _check_enough(datasets, faces, others)
    parts = training.from_scratch(faces, rng.permutation(others))
    parts["score"] = replace(_UNCALIBRATED.to_part(), settings={"hits": options["hits"]})
    model = Model("thesis", parts, 0.5, training.record)
    job.say("calibrating the score" if held_out else "too few pictures to calibrate the score on")
    shuffled = [held_out[index] for index in rng.permutation(len(held_out))]
    return _calibrated(model, shuffled, options["false_per_megapixel"])


class _Training:
    def __init__(
        self,
        job: TrainingJob,
        options: Mapping[str, float],
        scenery: Scenery,
        rng: np.random.Generator,
    ) -> None:
        self._say, self._options, self._scenery, self._rng = job.say, options, scenery, rng
        #: The settings and findings for the manifest. JSON has only finite numbers.
        self.record: dict[str, object] = {"seed": job.seed}
        self.record |= {
            name: v if math.isfinite(v) else str(v)
            for name, v in options.items()
            if not math.isnan(v)
        }

    def from_scratch(self, faces: Array, non_faces: Array) -> dict[str, Part]:
        c, gamma, k = (self._options[name] for name in Parameters._fields)
        wanted = k if 0 < k < 1 else int(k) or LARGEST_K
        features = fit_features(faces, non_faces, wanted, bool(self._options["lda"]))
        others = features(non_faces)
        patterns = Patterns(features, features(faces), others, others[:0], self._options)
        fixed = Parameters(c, gamma, len(features.bias) if k else 0)
        parameters = Parameters(
            c or USUAL.c, gamma or USUAL.gamma, fixed.k or min(USUAL.k, len(features.bias))
        )
        # The search comes halfway, since what suits easy non-faces does not suit mined ones.
        rounds = int(self._options["rounds"])
        self._bootstrap(patterns, parameters, rounds // 2)
        if not all(fixed):
            doubts = patterns.for_svm(patterns.first_stage(parameters.k))
            parameters, accuracy = search(*doubts, fixed)
            self._say(f"cross-validation chose {parameters}, with an accuracy of {accuracy:.1%}")
        self._bootstrap(patterns, parameters, rounds - rounds // 2)
        classifier = patterns.fit(parameters, int(self._options["vectors"]), FINE, self._rng)
        return {**classifier.to_parts(), "support": self._support(patterns, classifier, parameters)}

    def refit(self, base: Model, faces: Array, non_faces: Array) -> dict[str, Part]:
        if not len(faces) + len(non_faces):
            raise InputError(f"there is nothing to learn: no crop, and no picture over {SIDE} px")
        old, support = WindowClassifier.from_parts(base.parts), base.parts["support"]
        kept = Kept(old.stages, support.arrays["vectors"].astype(np.float32))
        faces, others = old.features(faces), old.features(non_faces)
        patterns = Patterns(old.features, faces, others, others[:0], self._options, kept)
        parameters = Parameters(support.settings["c"], old.stages.second.gamma, others.shape[1])
        self._bootstrap(patterns, parameters, int(self._options["rounds"]))
        return patterns.fit(parameters, int(self._options["vectors"]), FINE, self._rng).to_parts()

    def _bootstrap(self, patterns: Patterns, parameters: Parameters, rounds: int) -> None:
        """Mine for so many rounds. Each fit waits until it is used, since the last never is."""

        def keep(mistakes: Array) -> Patterns:
            patterns.mistakes = mistakes
            return patterns

        def mine(known: Patterns, _: int) -> Array:
            classifier = known.fit(parameters, int(self._options["vectors"]), ROUGH, self._rng)
            found = known.mine(classifier, self._scenery, self._options["windows"])
            self._say(f"mining found {len(found):,} new mistakes")
            return found

        bootstrap(patterns.mistakes, keep, mine, rounds)

    def _support(
        self, patterns: Patterns, classifier: WindowClassifier, parameters: Parameters
    ) -> Part:
        """What the SVM learnt from: how much, and a sample of it."""
        stages = classifier.stages
        faces, others = (
            part[:, : parameters.k] for part in patterns.for_svm((stages.first, *classifier.band))
        )
        count = int((stages.second(faces) < 1).sum() + (stages.second(others) > -1).sum())
        self._say(f"of {len(faces):,} faces and {len(others):,} non-faces, {count:,} are support")
        sample = [self._rng.permutation(part)[:_REMEMBERED] for part in (faces, others)]
        return Part(
            {"c": parameters.c, "faces": len(faces), "non_faces": len(others), "vectors": count},
            {"vectors": np.concatenate(sample).astype(np.float16)},
        )


def _check_enough(datasets: Sequence[Dataset], faces: Array, non_faces: Array) -> None:
    crops = sum(len(dataset.crops.faces) for dataset in datasets if dataset.crops)
    found = crops + sum(usable_faces(s).sum() for dataset in datasets for s in dataset.samples)
    if found < _FEWEST_FACES or not len(faces):
        raise InputError(
            f"too few faces to learn from: training from scratch needs {_FEWEST_FACES} that are "
            "near frontal and at least 20 px; add more, or refit the shipped model instead"
        )
    if len(non_faces) < _FEWEST_NON_FACES:
        raise InputError("too few non-faces to learn from: add non-face crops or whole pictures")


def _calibrated(model: Model, held_out: Sequence[Sample], false_per_megapixel: float) -> Model:
    """Fit the score, and set the threshold, by an exhaustive search of held-out pictures."""
    samples, pixels = [], 0
    for sample in held_out:
        if pixels < _CALIBRATION_PIXELS:
            samples.append(replace(sample, ignored=~usable_faces(sample)))
            pixels += math.prod(picture_size(sample.path))
    curve = Curve.of(judge(Detector(attention="exhaustive", model=model, threshold=0), samples))
    if len(curve.hits) < _FEWEST_HITS or not len(curve.false):
        return model
    scores, is_face = labelled(curve.hits, curve.false)
    score = fit_calibration(_margins(scores)[:, None], is_face)
    least = _margins(np.array([curve.threshold_at(int(false_per_megapixel * pixels / 1e6))]))
    threshold = round(float(probability(score(least))), 3)
    part = replace(score.to_part(), settings=model.parts["score"].settings)
    return replace(model, parts={**model.parts, "score": part}, threshold=threshold)


def _margins(scores: Array) -> Array:
    """The margins behind uncalibrated scores."""
    return logit(scores.clip(1e-6, 1 - 1e-6)) / _UNCALIBRATED.weights[0]
