"""Run a detector over labelled pictures, and sum up how it did."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facecue import Detector, Face
from facecue.face import VIEWS, view_of
from facecue.run.pictures import Batch, run_pictures
from facecue.source import Kind, Source
from facecue_common.errors import InputError
from facecue_training.datasets import Sample
from facecue_training.scoring import (
    AP_IOU,
    FALSE,
    Curve,
    Judged,
    average_precision,
    landmark_errors,
)


def judge(
    detector: Detector, samples: Iterable[Sample], batch: Batch | None = None
) -> Iterator[Judged]:
    """Each picture's detections; one picture at a time, unless `batch` says.

    Curves need those of every score, which a detector with a threshold of 0 gives.
    """
    samples = list(samples)
    sources = [Source(str(sample.path), Kind.PICTURE, "") for sample in samples]
    results = run_pictures(sources, lambda _, image: detector.detect(image), batch or Batch(1))
    with closing(results):
        for sample, result in zip(samples, results, strict=True):
            if result.error is not None:
                raise InputError(result.error)
            yield Judged.of(sample, result.faces)


class Labelled(NamedTuple):
    """A face to find, and the detection that hit it at any score."""

    sample: Sample
    number: int
    hit: Face | None

    @property
    def score(self) -> float:
        return self.hit.score if self.hit else -1

    @property
    def yaw(self) -> float:
        return float(self.sample.yaws[self.number])

    @property
    def view(self) -> str:
        return "" if np.isnan(self.yaw) else view_of(self.yaw)

    @property
    def group(self) -> str:
        return str(self.sample.groups[self.number])


class Table(NamedTuple):
    """The first row is the header, and the first column names the rows."""

    rows: list[list[str]]

    def __str__(self) -> str:
        first, *others = (max(map(len, column)) for column in zip(*self.rows, strict=True))
        return "\n".join(
            "  ".join(["", name.ljust(first), *map(str.rjust, cells, others)])
            for name, *cells in self.rows
        )


@dataclass(frozen=True)
class Evaluation:
    """How a detector did on one set."""

    name: str
    judged: Sequence[Judged]
    threshold: float
    #: The counts of false positives to give recall at; by default they follow the set's size.
    counts: Sequence[int] | None = None

    @cached_property
    def curve(self) -> Curve:
        return Curve.of(self.judged)

    @cached_property
    def labelled(self) -> list[Labelled]:
        faces = []
        for picture in self.judged:
            hits = dict(zip(picture.outcomes.tolist(), picture.faces, strict=True))
            wanted = np.flatnonzero(~picture.sample.ignored).tolist()
            faces += [Labelled(picture.sample, number, hits.get(number)) for number in wanted]
        return faces

    @cached_property
    def by_view(self) -> dict[str, list[Labelled]]:
        return self._split("view", VIEWS)

    @cached_property
    def by_group(self) -> dict[str, list[Labelled]]:
        return self._split("group", sorted({face.group for face in self.labelled} - {""}))

    def curve_of(self, faces: Sequence[Labelled]) -> Curve:
        """The recall of some of the faces, against the whole set's false positives."""
        scores = np.sort([face.score for face in faces if face.hit])[::-1]
        return Curve(scores, self.curve.false, len(faces), self.curve.pictures)

    def misses(self) -> list[Labelled]:
        """Worst first: by score and, among those never found, the largest."""
        missed = [face for face in self.labelled if face.score < self.threshold]
        return sorted(missed, key=lambda f: (f.score, -f.sample.boxes[f.number, 2:].prod()))

    def false_alarms(self) -> list[tuple[Sample, Face]]:
        """Worst first, by score."""
        alarms = [
            (picture.sample, face)
            for picture in self.judged
            for face, outcome in zip(picture.faces, picture.outcomes, strict=True)
            if outcome == FALSE and face.score >= self.threshold
        ]
        return sorted(alarms, key=lambda alarm: -alarm[1].score)

    def tables(self) -> list[Table]:
        """Recall against false positives, and AP; where labels allow, by view and by group."""
        tables = [self._recall_table()]
        if self.curve.faces:
            rows = [["", "value"], [f"AP at IoU {AP_IOU}", f"{average_precision(self.judged):.3f}"]]
            if len(errors := landmark_errors(self.judged, self.threshold)):
                middle = np.median(errors)
                rows.append(["median landmark error", f"{middle:.3f}" if middle < np.inf else "-"])
            tables.append(Table(rows))
        if self.by_view:
            known = [face for faces in self.by_view.values() for face in faces]
            rows = [
                [name, *self._recall_cells(faces), *self._pose_cells(faces)]
                for name, faces in (self.by_view | {"all": known}).items()
            ]
            tables.append(Table([["view", "faces", "recall", "view accuracy", "yaw error"], *rows]))
        if self.by_group:
            rows = [[name, *self._recall_cells(faces)] for name, faces in self.by_group.items()]
            tables.append(Table([["group", "faces", "recall"], *rows]))
        return tables

    def _split(self, field: str, names: Iterable[str]) -> dict[str, list[Labelled]]:
        parts: dict[str, list[Labelled]] = {name: [] for name in names}
        for face in self.labelled:
            parts.get(getattr(face, field), []).append(face)
        return {name: faces for name, faces in parts.items() if faces}

    def _recall_table(self) -> Table:
        curve, pictures = self.curve, self.curve.pictures
        counts = self.counts or sorted({pictures // 100, pictures // 10, pictures})
        points = [("at the threshold", self.threshold)]
        if curve.faces or self.counts:
            points += [
                (f"at {n} false positive{'s' * (n != 1)}", curve.threshold_at(n)) for n in counts
            ]
        rows = [["", "recall", "false positives", "threshold"]]
        for name, at in points:
            recall = f"{curve.recall(at):.3f}" if curve.faces else "-"
            rows.append([name, recall, str(curve.false_positives(at)), _as_option(at)])
        return Table(rows)

    def _recall_cells(self, faces: Sequence[Labelled]) -> list[str]:
        return [str(len(faces)), f"{self.curve_of(faces).recall(self.threshold):.3f}"]

    def _pose_cells(self, faces: Sequence[Labelled]) -> list[str]:
        """Over the faces found: the share given the right view, and the mean error of yaw."""
        found = [(face, face.hit) for face in faces if face.hit and face.score >= self.threshold]
        right = [hit.view == face.view for face, hit in found if hit.view]
        errors = [abs(hit.yaw - face.yaw) for face, hit in found if hit.yaw is not None]
        return [
            f"{np.mean(right):.3f}" if right else "-",
            f"{np.mean(errors):.1f}°" if errors else "-",
        ]


def _as_option(threshold: float) -> str:
    """The least score of six decimals that passes, so that `--threshold` gives the same result."""
    rounded = round(threshold, 6)
    return f"{rounded if rounded >= threshold else rounded + 1e-6:.6f}"
