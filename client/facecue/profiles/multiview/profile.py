"""Scan a picture's levels, let the SVR pick the faces, and merge their windows."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from facecue.profiles.base import NO_DETECTIONS, Detections, Profile, SearchSettings
from facecue.profiles.classifiers import Linear, RbfMachine, probability
from facecue.profiles.multiview.ensemble import FLOOR, facing, yaws_of
from facecue.profiles.multiview.scanning import face_boxes, search_of, sift
from facecue.profiles.multiview.views import Views
from facecue.stats import Stats
from facecue_common.arrays import Array
from facecue_common.boxes import centres_of, iou, merge
from facecue_common.model_files import Model
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets

#: The windows of one face: those that overlap its best one by this much.
_SAME_FACE = 0.4
#: A window supports its face by as much as its best output is above this.
_SUPPORTING = -0.5


class Groups(NamedTuple):
    """The n faces of a picture, each merged from its windows."""

    boxes: Array
    #: (n, 2) the best output of any view, and the logarithm of all the windows' support.
    evidence: Array
    yaws: Array


class MultiviewProfile(Profile):
    DEFAULT_ATTENTION = "exhaustive"

    def __init__(self, model: Model, settings: SearchSettings) -> None:
        super().__init__(model, settings)
        self._views = Views.from_parts(model.parts)
        self._ensemble = RbfMachine.from_part(model.parts["ensemble"])
        self._score = Linear.from_part(model.parts["score"])

    def find(self, picture: Pyramid, batches: Iterable[Targets], stats: Stats) -> Detections:
        # All targets at once, so that each level is filtered only once.
        groups = self.groups(picture, Targets.join(list(batches)), stats)
        if groups is None:
            return NO_DETECTIONS
        logits = self._score(groups.evidence)
        kept = merge(groups.boxes, logits)
        return Detections(groups.boxes[kept], probability(logits[kept]), groups.yaws[kept])

    def groups(self, picture: Pyramid, targets: Targets, stats: Stats) -> Groups | None:
        """The faces before they are scored, if there are any."""
        search = search_of(picture, self.settings.min_face, self.settings.max_face)
        found = []
        for level, sifted in sift(self._views, search, targets, stats):
            likely = sifted.margins.max(axis=1) > FLOOR
            if likely.any():
                boxes = level.boxes(sifted.rows[likely], sifted.columns[likely])
                found.append((boxes, self._views.raw_outputs(sifted.coefficients[likely])))
        if not found:
            return None
        windows, outputs = map(np.concatenate, zip(*found, strict=True))
        values = self._ensemble(facing(outputs)[0])
        accepted = np.flatnonzero(values > 0)
        if not len(accepted):
            return None
        # Ranked by the SVCs: the SVR's value would put profiles above frontal faces.
        best = outputs.max(axis=1)
        heads = accepted[merge(windows[accepted], best[accepted])]
        support = np.maximum(best - _SUPPORTING, 1e-3)
        merged = []
        for members in _neighbours(windows, heads):
            weights = support[members] ** 2
            weights /= weights.sum()
            merged.append(
                (weights @ windows[members], weights @ outputs[members], support[members].sum())
            )
        windows, outputs, support = map(np.array, zip(*merged, strict=True))
        three, signs = facing(outputs)
        turns = yaws_of(self._ensemble(three))
        evidence = np.column_stack([best[heads], np.log(support)])
        return Groups(face_boxes(windows, turns), evidence, signs * turns)


def _neighbours(windows: Array, heads: Array) -> Iterator[Array]:
    """For each head, the indices of the windows that show the same face, itself included."""
    middles = centres_of(windows)[:, 0]
    order = np.argsort(middles, kind="stable")
    reach = windows[heads, 2] * 0.75
    spans = np.searchsorted(middles[order], [middles[heads] - reach, middles[heads] + reach])
    for head, start, end in zip(heads, *spans, strict=True):
        near = order[start:end]
        yield near[iou(windows[head, None], windows[near])[0] >= _SAME_FACE]
