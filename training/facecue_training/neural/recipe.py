"""Train `fast` or `accurate`: from nothing, or by refitting the shipped model's FLD and SVM."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from facecue import Detector
from facecue.profiles.classifiers import Linear
from facecue_common.errors import InputError
from facecue_common.extras import require_extra
from facecue_common.media.pictures import picture_size
from facecue_common.model_files import SHIPPED, Model, Part, load_model
from facecue_common.options import Option, resolve_options
from facecue_training.datasets import Dataset
from facecue_training.evaluation import judge
from facecue_training.neural.designs import DESIGNS
from facecue_training.neural.examples import ExampleFinder, Examples
from facecue_training.neural.stages import Patterns, fit_decision, fit_projection
from facecue_training.recipes import TrainingJob
from facecue_training.scoring import Curve

#: `weight` is how much more one of the user's examples counts than one that the model remembers.
_REFIT = {"weight": Option(10, 1.01, 1000)}
_FEWEST_HELD_OUT_FACES = 20
#: Saliency beyond these adds nothing to a score. A refit must be able to overrule the networks.
_FULL_SALIENCY, _REFITTED_SALIENCY = 3.5, 1.0
_REMEMBERED = 12_000
#: A refit looks at pictures in this many random variations, or in fewer if that makes too many.
_VARIATIONS, _MOST_LOOKS = 8, 10_000


def train(job: TrainingJob, datasets: Sequence[Dataset], profile: str, checkpoints: Path) -> Model:
    design = DESIGNS[profile]
    options = resolve_options(job.options, design.options if job.from_scratch else _REFIT)
    if not job.from_scratch:
        return _refit(load_model(SHIPPED / profile), datasets, options, job)
    if any(dataset.crops for dataset in datasets):
        raise InputError("attention is learnt from whole pictures: crops can only refit a model")
    held_out = sum((~s.ignored).sum() for d in datasets for s in d.samples if s.held_out)
    if held_out < _FEWEST_HELD_OUT_FACES:
        raise InputError(
            f"too few faces to learn networks from: the validation tenth has {held_out}, and needs "
            f"{_FEWEST_HELD_OUT_FACES}; refit the shipped model instead"
        )
    require_extra("torch", "learning networks")
    from facecue_training.neural.networks import learn_networks

    networks = learn_networks(design, datasets, options, job, checkpoints)
    for name, floors in design.floors.items():
        networks[name] = replace(networks[name], settings={**networks[name].settings, **floors})
    return _fit_stages(profile, networks, datasets, options, job)


def _fit_stages(
    profile: str,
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
    others = [sample for sample in samples if not sample.held_out]
    some = others[:: len(others) // _MOST_LOOKS + 1]
    found = [e for sample in some for e in finder.find(sample, rng)]
    held_out = [e for sample in validation for e in finder.find(sample)]
    if not _has_both(held_out):
        # A small validation part may hold no false target until it is varied.
        held_out += [e for s in validation * _VARIATIONS for e in finder.find(s, rng)]
    if not (_has_both(found) and _has_both(held_out)):
        raise InputError(
            "the attention finds no faces, or nothing else: train longer, or on more pictures"
        )

    job.say("fitting PCA, FLD and SVM")
    examples = Examples.join(found)
    projection = fit_projection(examples)
    patterns = Patterns.of(examples, projection)
    checks = Patterns.of(Examples.join(held_out), projection)
    parts = {
        **networks,
        "pca": projection.to_part(),
        **fit_decision(patterns, checks, _FULL_SALIENCY, rng),
        "remembered": patterns.to_part(_REMEMBERED, rng),
        "remembered_held_out": checks.to_part(_REMEMBERED, rng),
    }
    model = Model(profile, parts, 0, {"seed": job.seed, **options})

    job.say("setting the threshold")
    curve = Curve.of(judge(Detector(model=model), validation))
    megapixels = sum(np.prod(picture_size(sample.path)) for sample in validation) / 1e6
    threshold = curve.threshold_at(int(options["false_per_megapixel"] * megapixels))
    return replace(model, threshold=round(threshold, 3))


def _has_both(groups: Sequence[Examples]) -> bool:
    return len({is_face for examples in groups for is_face in examples.is_face.tolist()}) == 2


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
        parts={**base.parts, **fit_decision(patterns, checks, _REFITTED_SALIENCY, rng)},
        training={**base.training, "refit": {"seed": job.seed, **options}},
    )
