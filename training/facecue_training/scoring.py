"""Match detections to labels, and read recall off the result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from facecue.face import Face
from facecue_common.arrays import Array
from facecue_common.boxes import iou
from facecue_training.datasets import Sample

#: Data sets draw boxes differently, hence the low bar.
MIN_IOU = 0.3
#: What `match` gives for a detection that hits no face.
FALSE, DROPPED = -1, -2


def match(detected: Array, boxes: Array, ignored: Array) -> Array:
    """For (n, 4) detections, best first: the index of the box each hits, `FALSE` or `DROPPED`."""
    outcomes = np.full(len(detected), FALSE)
    overlaps, free = iou(detected, boxes), ~ignored
    for index in np.flatnonzero((overlaps >= MIN_IOU).any(axis=1)):
        open_overlaps = overlaps[index] * free
        if open_overlaps.max() >= MIN_IOU:
            outcomes[index] = open_overlaps.argmax()
            free[outcomes[index]] = False
        elif (overlaps[index, ignored] >= MIN_IOU).any():
            outcomes[index] = DROPPED
    return outcomes


@dataclass(frozen=True)
class Judged:
    """A picture's detections, best first, with what `match` made of each."""

    sample: Sample
    faces: Sequence[Face]
    outcomes: Array

    @classmethod
    def of(cls, sample: Sample, faces: Sequence[Face]) -> "Judged":
        detected = np.array([face.box for face in faces], float).reshape(-1, 4)
        return cls(sample, faces, match(detected, sample.boxes, sample.ignored))


@dataclass(frozen=True)
class Curve:
    """Recall against false positives, as the threshold is lowered over a whole set."""

    #: Scores of the hits and of the false positives, each from high to low.
    hits: Array
    false: Array
    faces: int
    pictures: int

    @classmethod
    def of(cls, judged: Iterable[Judged]) -> "Curve":
        judged = list(judged)
        scores = np.array([face.score for picture in judged for face in picture.faces])
        outcomes = np.concatenate([[], *(picture.outcomes for picture in judged)])
        faces = sum(int((~picture.sample.ignored).sum()) for picture in judged)
        hits, false = (np.sort(scores[which])[::-1] for which in (outcomes >= 0, outcomes == FALSE))
        return cls(hits, false, faces, len(judged))

    def threshold_at(self, false_positives: int) -> float:
        """The lowest threshold that lets through no more than this many false positives."""
        if false_positives >= len(self.false):
            return float(min(self.hits.min(initial=0), self.false.min(initial=0)))
        return float(np.nextafter(self.false[false_positives], np.inf))

    def recall(self, threshold: float) -> float:
        return int((self.hits >= threshold).sum()) / max(self.faces, 1)

    def false_positives(self, threshold: float) -> int:
        return int((self.false >= threshold).sum())

    def recall_at(self, false_positives: int) -> float:
        return self.recall(self.threshold_at(false_positives))
