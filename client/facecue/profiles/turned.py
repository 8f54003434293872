"""Faces at any roll, for a profile that cuts its own windows and knows only upright faces."""

import math
from collections.abc import Iterable
from dataclasses import fields, replace

import numpy as np

from facecue.profiles.base import NO_DETECTIONS, Detections, Profile
from facecue.stats import Stats
from facecue_common.boxes import merge
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets


class TurnedProfile(Profile):
    """Shows the profile each quarter turn of the picture, with the targets found at that turn."""

    def __init__(self, upright: Profile) -> None:
        self._upright, self.settings = upright, upright.settings

    def find(self, picture: Pyramid, batches: Iterable[Targets], stats: Stats) -> Detections:
        targets, found = Targets.join(list(batches)), list[Detections]()
        quarters = (targets.rolls / (math.pi / 2)).round()
        for turns in range(4):
            if turns:
                targets, picture = targets.turned(picture.width), picture.turned()
            own = self._upright.find(picture, [targets[quarters == turns]], stats)
            boxes, width, height = own.boxes, picture.width, picture.height
            for _ in range(-turns % 4):
                x, y, wide, high = boxes.T
                boxes, width, height = (
                    np.column_stack([y, width - x - wide, high, wide]),
                    height,
                    width,
                )
            if len(boxes):
                found.append(replace(own, boxes=boxes))
        if not found:
            return NO_DETECTIONS
        columns = {
            field.name: [getattr(own, field.name) for own in found] for field in fields(Detections)
        }
        joined = {name: np.concatenate(own) for name, own in columns.items() if own[0] is not None}
        kept = merge(joined["boxes"], joined["scores"])
        return Detections(**{name: values[kept] for name, values in joined.items()})
