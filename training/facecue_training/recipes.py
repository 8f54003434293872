"""What every profile's training has in common."""

import math
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

from facecue import Detector
from facecue.profiles.names import profile_class
from facecue_common.errors import InputError, SettingError
from facecue_common.extras import require_extra
from facecue_common.model_files import Model, check_destination, save_model
from facecue_training.credits import credits_for
from facecue_training.datasets import Dataset, Sample, read_datasets
from facecue_training.neural.designs import DESIGNS
from facecue_training.scoring import FALSE, Judged

#: Labels are doubted when the shipped model is this sure of a face that they lack, in more than
#: this share of an even sample of the pictures. False alarms seldom score so high.
_SURE, _DOUBTED_SHARE, _LOOKED_AT = 0.99, 0.25, 40


@dataclass(frozen=True)
class TrainingJob:
    #: Sets of labelled pictures or of crops.
    data: Sequence[Path]
    #: Whether to learn everything from `data`, or to adapt the shipped model to it.
    from_scratch: bool = False
    seed: int = 0
    options: Mapping[str, float] = field(default_factory=dict)
    #: Is told of each step.
    say: Callable[[str], None] = lambda _: None
    #: Whether what has no box is no face, however sure the shipped model is of one.
    trust_labels: bool = False
    #: The names or numbers of classes that hold faces, besides one called "face".
    face_classes: Sequence[str] = ()
    #: A ResNet-18 as a safetensors file, from which `accurate`'s large network starts.
    backbone: Path | None = None


def train(profile: str, job: TrainingJob, out: Path) -> Model:
    """Check the data, run the profile's recipe, and save its model."""
    require_extra("train", "training")
    profile_class(profile)
    if job.seed < 0:
        raise SettingError(f"the seed can't be negative, as {job.seed} is")
    if job.backbone and not (job.from_scratch and profile == "accurate" and job.backbone.is_file()):
        raise SettingError("--backbone takes a file, and serves to train `accurate` from scratch")
    check_destination(out)
    _check_writable(out)
    datasets = read_datasets(job.data, job.face_classes)
    for path, dataset in zip(job.data, datasets, strict=True):
        job.say(f"{path}: {dataset.describe()}")
        if not job.trust_labels:
            _check_labels(path, dataset)
    model: Model
    if profile in DESIGNS:
        recipe = import_module(f"{__package__}.neural.recipe")
        model = recipe.train(job, datasets, profile, Path(f"{out.resolve()}.checkpoints"))
    else:
        model = import_module(f"{__package__}.{profile}.recipe").train(job, datasets)
    model = replace(model, data=model.data + credits_for(datasets))
    save_model(model, out)
    job.say(f"saved the model in {out}")
    return model


def _check_writable(out: Path) -> None:
    """Find out now, and not after the training."""
    try:
        nearest = next(folder for folder in out.resolve().parents if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise SettingError(f"can't save a model in {out}: {error.strerror}") from error


def _check_labels(path: Path, dataset: Dataset) -> None:
    """A model that learnt real faces as false alarms would silently miss faces."""
    with Detector(threshold=_SURE) as detector:
        for labelled in (False, True):
            samples = [s for s in dataset.samples if bool(len(s.boxes)) == labelled]
            some = samples[:: max(math.ceil(len(samples) / _LOOKED_AT), 1)]
            doubted = [sample.path for sample in some if _lacks_a_label(sample, detector)]
            if len(doubted) > _DOUBTED_SHARE * len(some):
                raise InputError(
                    f"{len(doubted)} of the {len(some)} {'' if labelled else 'un'}labelled "
                    f"pictures checked in {path}, such as {doubted[0]}, seem to show a face that "
                    "has no box, and it would be learnt as a false alarm: label every face or, if "
                    "these are false alarms, add --trust-labels"
                )


def _lacks_a_label(sample: Sample, detector: Detector) -> bool:
    return FALSE in Judged.of(sample, detector.detect(sample.path)).outcomes
