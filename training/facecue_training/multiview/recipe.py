"""Train the multiview profile from nothing, or refit the shipped model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facecue.profiles.classifiers import Linear
from facecue.profiles.multiview.views import Views
from facecue_common.model_files import SHIPPED, Model, load_model
from facecue_common.options import resolve_options
from facecue_training.datasets import Dataset
from facecue_training.multiview.adaptation import adapt_views, remember
from facecue_training.multiview.classifiers import fit_views
from facecue_training.multiview.ensemble import fit_ensemble, fit_score, outputs_on
from facecue_training.multiview.examples import UNKNOWN, Faces, cut_faces, samples_of
from facecue_training.multiview.thirds import Third
from facecue_training.recipes import TrainingJob

#: A face is reported when it is more likely one than not.
_THRESHOLD = 0.5
#: The score of a model whose data is too small to calibrate one.
_PLAIN_SCORE = Linear(np.array([2.0, 1.5]), np.asarray(-3.0))


def train(job: TrainingJob, sets: Sequence[Dataset]) -> Model:
    resolve_options(job.options, {})
    recipe = _from_scratch if job.from_scratch else _refit
    return recipe(sets, job, np.random.default_rng(job.seed))


def _from_scratch(sets: Sequence[Dataset], job: TrainingJob, rng: np.random.Generator) -> Model:
    sets = [with_yaws(one) for one in sets]
    first, second = Third.CLASSIFIERS.of(sets), Third.ENSEMBLE.of(sets)
    views, patterns = fit_views(first, _faces(first, 12, job, rng), rng, job.say)

    faces = _faces(second, 1, job, rng)
    job.say("fitting the SVR")
    ensemble = fit_ensemble(outputs_on(views, second, faces, rng), rng)
    parts = views.to_parts() | remember(patterns)
    parts |= {"ensemble": ensemble.to_part(), "score": _PLAIN_SCORE.to_part()}
    model = Model("multiview", parts, _THRESHOLD, {"seed": job.seed})

    job.say("calibrating the score")
    score = fit_score(model, [sample for sample in samples_of(second) if sample.held_out])
    if score is None:
        job.say("too few whole pictures for that: scores rank faces, but are not probabilities")
        return model
    return replace(model, parts=parts | {"score": score.to_part()})


def _refit(sets: Sequence[Dataset], job: TrainingJob, rng: np.random.Generator) -> Model:
    base = load_model(SHIPPED / "multiview")
    views = adapt_views(base.parts, sets, _faces(sets, 24, job, rng), rng, job.say)
    return replace(
        base,
        parts={**base.parts, **views.to_parts()},
        training={**base.training, "refit": {"seed": job.seed}},
    )


def with_yaws(one: Dataset) -> Dataset:
    """In a set that gives the yaw of most faces, the rest are unclear, and are ignored."""
    yaws = np.concatenate([[], *(sample.yaws[~sample.ignored] for sample in one.samples)])
    if 2 * np.isnan(yaws).sum() >= len(yaws):
        return one
    samples = [replace(s, ignored=s.ignored | np.isnan(s.yaws)) for s in one.samples]
    return replace(one, samples=samples)


def _faces(
    sets: Sequence[Dataset], copies: int, job: TrainingJob, rng: np.random.Generator
) -> Faces:
    job.say("cutting out the faces")
    faces = cut_faces(sets, copies, rng)
    if unknown := np.count_nonzero(faces.views == UNKNOWN):
        job.say(f"{unknown} faces have no yaw, so the shipped model sorts them into views")
        return faces.sorted_by(Views.from_parts(load_model(SHIPPED / "multiview").parts))
    return faces
