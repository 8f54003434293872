"""Counts of the work done."""

import contextlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass


@dataclass(slots=True)
class Stats:
    frames: int = 0
    targets: int = 0
    #: Windows that the first stage saw, and how many of them it passed on to the second.
    windows: int = 0
    second_stage_windows: int = 0
    #: Time spent waiting for targets; in embedded runs, computing them.
    attention_seconds: float = 0
    #: Time spent on targets: cutting windows, features, both stages and merging.
    classifier_seconds: float = 0
    #: The part of `classifier_seconds` that the second stage took.
    second_stage_seconds: float = 0

    def __add__(self, other: "Stats") -> "Stats":
        return Stats(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


class StatsPool:
    """Counters for several threads, each of which adds to its own without a lock."""

    def __init__(self) -> None:
        self._all: list[Stats] = []
        self._spare: list[Stats] = []

    def take(self) -> Stats:
        """New counters, to keep."""
        self._all.append(stats := Stats())
        return stats

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Stats]:
        """Counters to add to for a while. There are never more than were once in use together."""
        try:
            stats = self._spare.pop()
        except IndexError:
            stats = self.take()
        try:
            yield stats
        finally:
            self._spare.append(stats)

    def total(self) -> Stats:
        return sum(self._all, Stats())
