"""Learn the attention and the window filters together."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from facecue_common.arrays import Array
from facecue_training.fast.attention_lesson import AttentionLesson
from facecue_training.fast.corpus import Corpus
from facecue_training.fast.features_lesson import FeaturesLesson

#: How many of the latest mistakes each network goes back to.
_FALSE_TARGETS_KEPT, _HARD_KEPT = 250_000, 60_000


class Schedule(NamedTuple):
    rounds: int
    attention_steps: int
    features_steps: int


class FilterLearning:
    """Both networks learn side by side; after each round they get the mistakes made in it.

    Mistakes change hands only between rounds, so the result does not depend on timing.
    """

    def __init__(self, corpus: Corpus, schedule: Schedule, seed: int) -> None:
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        rngs = np.random.default_rng(seed).spawn(3)
        self._schedule = schedule
        self.attention = AttentionLesson(
            corpus, schedule.rounds * schedule.attention_steps, rngs[0]
        )
        self.features = FeaturesLesson(corpus, schedule.rounds * schedule.features_steps, rngs[1])
        faceless = corpus.has_faceless_pictures
        self.false_targets = self.hard = corpus.draw_anywhere(2000, rngs[2], faceless)

    def rounds(self) -> Iterator[tuple[float, float]]:
        """Run the schedule, giving the two mean losses after each round."""
        schedule = self._schedule
        with ThreadPoolExecutor(2) as pool:
            for _ in range(schedule.rounds):
                attend = partial(self.attention.step, self.false_targets)
                describe = partial(self.features.step, self.false_targets, self.hard)
                (attention_loss, found), (features_loss, hard) = pool.map(
                    _repeat, (attend, describe), (schedule.attention_steps, schedule.features_steps)
                )
                self.false_targets = np.concatenate([self.false_targets, found])[
                    -_FALSE_TARGETS_KEPT:
                ]
                self.hard = np.concatenate([self.hard, hard])[-_HARD_KEPT:]
                yield attention_loss, features_loss


def _repeat(step: Callable[[], tuple[float, Array]], times: int) -> tuple[float, Array]:
    losses, mistakes = zip(*(step() for _ in range(times)), strict=True)
    return float(np.mean(losses)), np.concatenate(mistakes)
