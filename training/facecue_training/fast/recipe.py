"""Train the `fast` profile: from nothing, or by refitting the shipped model's FLD and SVM."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from facecue import Detector
from facecue.profiles.classifiers import Linear
from facecue_common.errors import InputError, SettingError
from facecue_common.media.pictures import picture_size
from facecue_common.model_files import SHIPPED, Model, Part, load_model
from facecue_common.options import Option, resolve_options
from facecue_training.credits import credits_for
from facecue_training.datasets import Dataset, read_dataset
from facecue_training.evaluation import judge
from facecue_training.fast.examples import ExampleFinder, Examples
from facecue_training.fast.stages import Patterns, fit_box, fit_decision, fit_projection, fit_yaw
from facecue_training.recipes import TrainingJob
from facecue_training.scoring import Curve

_FROM_SCRATCH = {
    "rounds": Option(56, 1),
    "attention_steps": Option(1000, 1),
    "features_steps": Option(600, 1),
    "false_per_megapixel": Option(0.35, 0),
}
#: `weight` is how much more one of the user's examples counts than one that the model remembers.
_REFIT = {"weight": Option(10, 1.01, 1000)}
_FEWEST_HELD_OUT_FACES = 20
_REMEMBERED = 12_000
#: A refit looks at pictures in this many random variations, or in fewer if that makes too many.
_VARIATIONS, _MOST_LOOKS = 8, 10_000


def train(job: TrainingJob) -> Model:
    options = resolve_options(job.options, _FROM_SCRATCH if job.from_scratch else _REFIT)
    datasets = [read_dataset(path) for path in job.data]
    if not job.from_scratch:
        return _refit(load_model(SHIPPED / "fast"), datasets, options, job)
    if any(dataset.crops for dataset in datasets):
        raise InputError("attention is learnt from whole pictures: crops can only refit a model")
    held_out = sum((~s.ignored).sum() for d in datasets for s in d.samples if s.held_out)
    if held_out < _FEWEST_HELD_OUT_FACES:
        raise InputError(
            f"too few faces to learn filters from: the validation tenth has {held_out}, and needs "
            f"{_FEWEST_HELD_OUT_FACES}; refit the shipped model instead"
        )
    return fit_stages(_learn_filters(datasets, options, job), datasets, options, job)


def _learn_filters(
    datasets: Sequence[Dataset], options: Mapping[str, float], job: TrainingJob
) -> dict[str, Part]:
    try:
        from facecue_training.fast.corpus import Corpus
        from facecue_training.fast.export import export
        from facecue_training.fast.filters import FilterLearning, Schedule
    except ModuleNotFoundError as error:
        raise SettingError(
            f"learning filters needs {error.name}: install the `torch` extra"
        ) from error

    job.say("reading the pictures")
    corpus = Corpus([dataset.part(held_out=False) for dataset in datasets])
    schedule = Schedule(*(int(options[name]) for name in Schedule._fields))
    learning = FilterLearning(corpus, schedule, job.seed)
    for number, (attention, features) in enumerate(learning.rounds(), 1):
        job.say(f"round {number} of {schedule.rounds}: losses {attention:.3f} and {features:.3f}")
    return export(
        learning.attention.learner.network, learning.features.learner.network, corpus, job.seed
    )


def fit_stages(
    networks: Mapping[str, Part],
    datasets: Sequence[Dataset],
    options: Mapping[str, float],
    job: TrainingJob,
) -> Model:
    """Fit all that follows the learned networks, and set the threshold on held-out pictures."""
    rng, finder = np.random.default_rng(job.seed), ExampleFinder(networks)
    samples = [sample for dataset in datasets for sample in dataset.samples]
    validation = [sample for sample in samples if sample.held_out]
    job.say("describing the attention's targets")
    found = [e for sample in samples if not sample.held_out for e in finder.find(sample, rng)]
    held_out = [e for sample in validation for e in finder.find(sample)]
    if not all(
        len({face for e in part for face in e.is_face.tolist()}) == 2 for part in (found, held_out)
    ):
        raise InputError(
            "the attention finds no faces, or nothing else: train longer, or on more pictures"
        )

    job.say("fitting PCA, FLD, SVM and the regressors")
    examples = Examples.join(found)
    projection, faces = fit_projection(examples), examples[examples.is_face]
    patterns = Patterns.of(examples, projection)
    checks = Patterns.of(Examples.join(held_out), projection)
    parts = {
        **networks,
        "pca": projection.to_part(),
        **fit_decision(patterns, checks, rng),
        "box": fit_box(faces).to_part(),
        **fit_yaw(faces, rng),
        "remembered": patterns.to_part(_REMEMBERED, rng),
        "remembered_held_out": checks.to_part(_REMEMBERED, rng),
    }
    model = Model(
        "fast", parts, 0, {"seed": job.seed, **options}, credits_for(d.name for d in datasets)
    )

    job.say("setting the threshold")
    curve = Curve.of(judge(Detector(model=model), validation))
    megapixels = sum(np.prod(picture_size(sample.path)) for sample in validation) / 1e6
    threshold = curve.threshold_at(int(options["false_per_megapixel"] * megapixels))
    return replace(model, threshold=round(threshold, 3))


def _refit(
    base: Model, datasets: Sequence[Dataset], options: Mapping[str, float], job: TrainingJob
) -> Model:
    rng, finder = np.random.default_rng(job.seed), ExampleFinder(base.parts)
    samples = [sample for dataset in datasets for sample in dataset.samples]
    job.say("describing the attention's targets")
    found = [examples for sample in samples for examples in finder.find(sample)]
    for crops in (dataset.crops for dataset in datasets if dataset.crops):
        found += [finder.in_crop(crop, True) for crop in crops.faces]
        found += [finder.in_crop(crop, False) for crop in crops.non_faces]
    variations = min(_VARIATIONS, _MOST_LOOKS // len(samples)) if samples else 0
    for number in range(1, variations + 1):
        job.say(f"variation {number} of {variations}")
        found += [examples for sample in samples for examples in finder.find(sample, rng)]
    if not sum(map(len, found)):
        raise InputError(
            "nothing in these pictures draws the attention, so there is nothing to learn"
        )

    job.say("fitting FLD and SVM")
    projection = Linear.from_part(base.parts["pca"])
    own = Patterns.of(Examples.join(found), projection, options["weight"])
    patterns = Patterns.from_part(base.parts["remembered"]) + own
    checks = Patterns.from_part(base.parts["remembered_held_out"])
    return replace(
        base,
        parts={**base.parts, **fit_decision(patterns, checks, rng)},
        training={**base.training, "refit": {"seed": job.seed, **options}},
        data=base.data + credits_for(dataset.name for dataset in datasets),
    )
