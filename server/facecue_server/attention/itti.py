"""Itti's attention: winner-take-all over a saliency map, with inhibition of return (Jones, 4.2)."""

import math
from collections.abc import Iterator, Mapping
from typing import ClassVar

import cv2
import numpy as np

from facecue_common.arrays import Array
from facecue_common.errors import SettingError
from facecue_common.frames import AttentionRequest, Frame, InputNeeds, Pixels
from facecue_common.options import Option
from facecue_common.targets import Targets
from facecue_server.attention.base import Attention, Resources
from facecue_server.attention.itti_maps import Weights, saliency


class IttiAttention(Attention):
    """Points at what stands out, most salient first. Saliency is a share of the first target's."""

    OPTIONS: ClassVar[Mapping[str, Option]] = {
        "targets": Option(50, 1, 1000),
        **dict.fromkeys(Weights._fields, Option(1, 0, 100)),
        # As shares of the picture's mean side: the radius that a winner inhibits, and the width
        # of the band in which saliency fades toward the edges.
        "inhibition": Option(0.09, 0.001, 1),
        "border": Option(0.15, 0, 1),
        # The pyramid level of the finest centres.
        "finest": Option(2, 1, 6),
    }

    def __init__(self, request: AttentionRequest, resources: Resources) -> None:
        super().__init__(request, resources)
        self._weights = Weights(*(self.options[name] for name in Weights._fields))
        if not any(self._weights):
            raise SettingError("intensity, colour and orientation can't all have a weight of 0")
        self.needs = InputNeeds(Pixels.COLOUR, int(self.options["finest"]) - 1)

    def attend(self, frame: Frame) -> Iterator[Targets]:
        remaining = self.saliency_map(frame)
        radius = math.ceil(self.options["inhibition"] * math.sqrt(remaining.size))
        for _ in range(int(self.options["targets"])):
            _, peak, _, winner = cv2.minMaxLoc(remaining)
            if peak <= 0:
                return
            yield Targets.at(2 * np.array([winner]) + 0.5, peak)
            cv2.circle(remaining, winner, radius, 0, cv2.FILLED)

    def saliency_map(self, frame: Frame) -> Array:
        if not frame.pyramid.image.size:
            return np.zeros((1, 1), np.float32)
        found = saliency(cv2.pyrDown(frame.pyramid.image), self._weights)
        if border := self.options["border"] * math.sqrt(found.size):
            found *= np.outer(*(_fading(length, border) for length in found.shape))
        return found / (found.max() or 1)


def _fading(length: int, border: float) -> Array:
    from_edge = length / 2 - abs(np.arange(length, dtype=np.float32) + 0.5 - length / 2)
    return np.minimum(from_edge / border, 1)
