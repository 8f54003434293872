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
#: Average precision asks more of a box, as the field does.
AP_IOU = 0.5
#: What `match` gives for a detection that hits no face.
FALSE, DROPPED = -1, -2


def match(detected: Array, boxes: Array, ignored: Array, least: float = MIN_IOU) -> Array:
    """For (n, 4) detections, best first: the index of the box each hits, `FALSE` or `DROPPED`."""
    outcomes = np.full(len(detected), FALSE)
    overlaps, free = iou(detected, boxes), ~ignored
    for index in np.flatnonzero((overlaps >= least).any(axis=1)):
        open_overlaps = overlaps[index] * free
        if open_overlaps.max() >= least:
            outcomes[index] = open_overlaps.argmax()
            free[outcomes[index]] = False
        elif (overlaps[index, ignored] >= least).any():
            outcomes[index] = DROPPED
    return outcomes


@dataclass(frozen=True)
class Judged:
    """A picture's detections, best first, with what `match` made of each."""

    sample: Sample
    faces: Sequence[Face]
    outcomes: Array

    @classmethod
    def of(cls, sample: Sample, faces: Sequence[Face], least: float = MIN_IOU) -> "Judged":
        detected = np.array([face.box for face in faces], float).reshape(-1, 4)
        return cls(sample, faces, match(detected, sample.boxes, sample.ignored, least))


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


def average_precision(judged: Iterable[Judged]) -> float:
    """At `AP_IOU`, with each precision raised to the best at any higher recall."""
    curve = Curve.of(Judged.of(picture.sample, picture.faces, AP_IOU) for picture in judged)
    hits = np.arange(1, len(curve.hits) + 1)
    # A false positive that ties with a hit counts against it.
    false = np.searchsorted(-curve.false, -curve.hits, "right")
    precisions = np.maximum.accumulate((hits / (hits + false))[::-1])
    return float(precisions.sum()) / max(curve.faces, 1)


def landmark_errors(judged: Iterable[Judged], threshold: float = 0) -> Array:
    """For each face with five labelled points: their mean error over the distance between the eyes.

    That of a face which is missed, or found without landmarks, is infinite.
    """
    errors = []
    for picture in judged:
        hits = dict(zip(picture.outcomes.tolist(), picture.faces, strict=True))
        for index, points in enumerate(picture.sample.landmarks):
            eyes = np.linalg.norm(points[0] - points[1])
            if eyes > 0 and np.isfinite(points).all() and not picture.sample.ignored[index]:
                hit = hits.get(index)
                found = hit.landmarks if hit and hit.score >= threshold else None
                errors.append(
                    np.linalg.norm(points - found, axis=1).mean() / eyes if found else np.inf
                )
    return np.array(errors)
