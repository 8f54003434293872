"""Search around the targets, and keep the windows that enough of their neighbours agree with."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from facecue.profiles.base import NO_DETECTIONS, Detections, Profile, SearchSettings
from facecue.profiles.classifiers import Linear, probability
from facecue.profiles.search import Search
from facecue.profiles.thesis.classifier import WindowClassifier
from facecue.profiles.thesis.framing import PLAN, face_boxes, sizes_for
from facecue.profiles.thesis.scan import CUBE, Scan
from facecue.profiles.thesis.windows import SIDE, equalise_crops
from facecue.stats import Stats
from facecue_common.arrays import Array
from facecue_common.boxes import merge
from facecue_common.errors import SettingError
from facecue_common.model_files import Model
from facecue_common.options import Option
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets

#: In a cube, a window that the FLD rejects, or that leaves the picture, has this margin.
_LOWEST_MARGIN = -3
#: The thesis's overlap count, for a model that names none.
_HITS = 18


class ThesisProfile(Profile):
    DEFAULT_ATTENTION = "itti"
    OPTIONS: ClassVar[Mapping[str, Option]] = {
        # The SVM decides where the FLD's output is from -ta to tb; by default the model says.
        "ta": Option(math.nan),
        "tb": Option(math.nan),
        # Likewise the model says how many windows must agree, since its score is calibrated so.
        "hits": Option(math.nan, 1, CUBE),
        "reach": Option(PLAN.reach, 0, 1000),
        "reach_share": Option(PLAN.reach_share, 0, 10),
        "stride": Option(PLAN.stride, 1, 8),
        "anchor": Option(PLAN.anchor, 0, 1),
    }

    def __init__(self, model: Model, settings: SearchSettings) -> None:
        super().__init__(model, settings)
        classifier = WindowClassifier.from_parts(model.parts)
        self._classifier = classifier.with_band(*band_of(self.options, classifier.band))
        self._score = Linear.from_part(model.parts["score"])
        self._hits = self.options["hits"]
        if math.isnan(self._hits):
            self._hits = float(model.parts["score"].settings.get("hits", _HITS))
        self._plan = replace(
            PLAN,
            sizes=sizes_for(settings.min_face, settings.max_face),
            stride=int(self.options["stride"]),
            reach=self.options["reach"],
            reach_share=self.options["reach_share"],
            anchor=self.options["anchor"],
        )
        # Loads the kernel, which would otherwise hold up the first frame and count as its time.
        equalise_crops(np.zeros((1, SIDE, SIDE), np.uint8))

    def find(self, picture: Pyramid, batches: Iterable[Targets], stats: Stats) -> Detections:
        wanted = self.settings
        search = Search(self._plan, picture.in_colour(False), wanted.min_face, wanted.max_face)
        scan = Scan(search, self._classifier, stats)
        for targets in batches:
            scan.add(targets)
        found = [
            (face_boxes(centres, np.full(len(centres), size)), agreed(cubes, self._hits))
            for centres, size, cubes in scan.cubes()
        ]
        if not found:
            return NO_DETECTIONS
        boxes, margins = map(np.concatenate, zip(*found, strict=True))
        kept = merge(boxes, margins)
        return Detections(boxes[kept], probability(self._score(margins[kept, None])))


def agreed(cubes: Array, hits: float) -> Array:
    """The (n,) margins that `hits` of 27 windows reach, or the same share of a smaller cube.

    A threshold on this is the thesis's overlap count for a classifier with that threshold.
    """
    needed = math.ceil(hits * cubes.shape[1] / CUBE)
    return np.sort(cubes, axis=1)[:, -needed].clip(_LOWEST_MARGIN).astype(float)


def band_of(options: Mapping[str, float], fitted: tuple[float, float]) -> tuple[float, float]:
    """The band's ends: -ta and tb where they are given."""
    low = fitted[0] if math.isnan(options["ta"]) else -options["ta"]
    high = fitted[1] if math.isnan(options["tb"]) else options["tb"]
    if low > high:
        raise SettingError(f"the band from -ta ({low:g}) to tb ({high:g}) is empty")
    return low, high
