"""Optimising one network in rounds, with a checkpoint after each."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from facecue_common.arrays import Array
from facecue_common.atomic import atomically
from facecue_common.model_files import Part
from facecue_training.neural.network import Network, settle

_WARM_UP_STEPS = 200
#: For this last share of the steps the kernels are rounded and fixed, and only the rest learns.
_SETTLED_SHARE = 0.015


class Task(ABC):
    """What one network is to learn."""

    ROUND_STEPS: ClassVar[int]
    network: Network
    #: The highest learning rate.
    rate = 5e-3
    #: What the task remembers of the network's mistakes, from one round to the next.
    mistakes: Array
    #: For each face, the chance of none that the network has lately given it.
    missed: Array

    def note_missed(self, rows: Array, chances: Array) -> None:
        # By halves, since a face may only have been spoilt badly this once.
        self.missed[rows] = (self.missed[rows] + chances) / 2

    @abstractmethod
    def start_round(self, number: int, rng: np.random.Generator) -> None: ...

    @abstractmethod
    def losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        """The named losses of one batch, whose sum is minimised."""

    @abstractmethod
    def export(self, seed: int) -> dict[str, Part]:
        """The network as parts of a model."""


def learn(task: Task, steps: int, checkpoint: Path, seed: int, say: Callable[[str], None]) -> None:
    """Train for `steps` at a rate that falls linearly to zero, going on from the checkpoint."""
    network = task.network
    named = dict(network.named_parameters())
    matrices = [named.pop(name) for name in list(named) if name.endswith("matrix")]
    optimisers: tuple[torch.optim.Optimizer, ...] = (
        torch.optim.Muon(matrices, weight_decay=0.025, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(named.values(), weight_decay=0.003, fused=True),
    )
    owners: list[torch.nn.Module | torch.optim.Optimizer] = [network, *optimisers]
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        done, task.mistakes = state["done"], state["mistakes"].numpy().view(task.mistakes.dtype)
        task.missed = state["missed"].numpy()
        for owner, saved in zip(owners, state["states"], strict=True):
            owner.load_state_dict(saved)

    for start in range(done, steps, task.ROUND_STEPS):
        # Seeded by the round, so that a resumed run gives what an unbroken one does.
        rng, totals = np.random.default_rng([seed, start]), dict[str, float]()
        task.start_round(start // task.ROUND_STEPS, rng)
        done = min(start + task.ROUND_STEPS, steps)
        for step in range(start + 1, done + 1):
            if step > (1 - _SETTLED_SHARE) * steps:
                settle(network)
            losses = task.losses(rng)
            network.zero_grad()
            torch.autograd.backward(torch.stack(list(losses.values())).sum())
            for optimiser in optimisers:
                share = min(step / _WARM_UP_STEPS, 1 - step / (steps + 1))
                optimiser.param_groups[0]["lr"] = task.rate * share
                optimiser.step()
            for name, loss in losses.items():
                totals[name] = totals.get(name, 0) + loss.item() / (done - start)
        state = {
            "done": done,
            "mistakes": torch.from_numpy(task.mistakes.view(np.uint8)),
            "missed": torch.from_numpy(task.missed),
            "states": [owner.state_dict() for owner in owners],
        }
        with atomically(checkpoint) as draft:
            torch.save(state, draft)
        summary = ", ".join(f"{name} {loss:.4f}" for name, loss in totals.items())
        say(f"{checkpoint.stem}, step {done:,} of {steps:,}: {summary}")
