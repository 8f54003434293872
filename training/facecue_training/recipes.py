"""What every profile's training has in common."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from facecue_common.model_files import Model, check_destination, save_model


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


def train(profile: str, job: TrainingJob, out: Path) -> Model:
    """Run `train(job)` of the profile's `recipe` module, and save its model."""
    check_destination(out)
    model: Model = import_module(f"{__package__}.{profile}.recipe").train(job)
    save_model(model, out)
    job.say(f"saved the model in {out}")
    return model
