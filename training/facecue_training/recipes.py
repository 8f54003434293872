"""What every profile's training has in common."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from facecue import Detector
from facecue.profiles.names import profile_class
from facecue_common.errors import InputError, SettingError
from facecue_common.model_files import Model, check_destination, save_model
from facecue_training.datasets import Dataset, read_dataset

#: Pictures without labels are doubted when the shipped model is this sure of a face in more than
#: this share of an even sample of them. False alarms seldom score so high.
_SURE, _DOUBTED_SHARE, _LOOKED_AT = 0.99, 0.2, 100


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
    #: Those of `data` whose pictures without labels hold no face, however much it looks so.
    faceless: Sequence[Path] = ()


def train(profile: str, job: TrainingJob, out: Path) -> Model:
    """Check the data, run `train(job)` of the profile's `recipe` module, and save its model."""
    profile_class(profile)
    if not job.data:
        raise SettingError("name at least one set of pictures or crops to train on")
    if job.seed < 0:
        raise SettingError(f"the seed can't be negative, as {job.seed} is")
    check_destination(out)
    _check_writable(out)
    for path in job.data:
        dataset = read_dataset(path)
        if dataset.unlabelled and path not in job.faceless:
            _check_faceless(path, dataset)
        job.say(f"{path}: {dataset.describe()}")
    model: Model = import_module(f"{__package__}.{profile}.recipe").train(job)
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


def _check_faceless(path: Path, dataset: Dataset) -> None:
    """A model that learnt real faces as false alarms would silently miss faces."""
    some = dataset.unlabelled[:: -(-len(dataset.unlabelled) // _LOOKED_AT)]
    with Detector(threshold=_SURE) as detector:
        doubted = [picture for picture in some if detector.detect(picture)]
    if len(doubted) > _DOUBTED_SHARE * len(some):
        raise InputError(
            f"pictures without labels are learnt as holding no face, but {len(doubted)} of the "
            f"{len(some)} checked in {path} seem to show one, such as {doubted[0]}: label them or, "
            "if these are false alarms, put --no-faces before the folder's name"
        )
