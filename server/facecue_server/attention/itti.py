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

#: A picture is halved further until its map has no more pixels than this.
_LARGEST_MAP = 1 << 19


class IttiAttention(Attention):
    """Points at what stands out, most salient first. Saliency is a share of the first target's."""

    OPTIONS: ClassVar[Mapping[str, Option]] = {
        "targets": Option(50, 1, 1000),
        **dict.fromkeys(Weights._fields, Option(1, 0, 100)),
        # As shares of the picture's mean side: the radius that a winner inhibits, and the width
        # of the band in which saliency fades toward the edges.
        "inhibition": Option(0.1, 0.001, 1),
        "border": Option(0.25, 0, 1),
        # The pyramid level of the finest centres.
        "finest": Option(1, 1, 6),
    }

    def __init__(self, request: AttentionRequest, resources: Resources) -> None:
        super().__init__(request, resources)
        self._weights = Weights(*(self.options[name] for name in Weights._fields))
        if not any(self._weights):
            raise SettingError("intensity, colour and orientation can't all have a weight of 0")
        self.needs = InputNeeds(Pixels.COLOUR, int(self.options["finest"]) - 1)

    def attend(self, frame: Frame) -> Iterator[Targets]:
        remaining = self.saliency_map(frame)
        step = 2 ** _halvings(frame)
        side = math.sqrt(remaining.size)
        radius, border = math.ceil(self.options["inhibition"] * side), self.options["border"] * side
        for number in range(int(self.options["targets"])):
            _, peak, _, winner = cv2.minMaxLoc(remaining)
            if peak <= 0:
                return
            yield Targets.at(step * np.array([winner]) + 0.5, peak)
            cv2.circle(remaining, winner, radius, 0, cv2.FILLED)
            # What pops out wins wherever it is; the rest of the search favours the middle.
            if border and not number:
                remaining *= np.outer(*(_fading(length, border) for length in remaining.shape))

    def saliency_map(self, frame: Frame) -> Array:
        if not frame.pyramid.image.size:
            return np.zeros((1, 1), np.float32)
        image = frame.pyramid.image
        for _ in range(_halvings(frame)):
            image = cv2.pyrDown(image)
        found = saliency(image, self._weights)
        return found / (found.max() or 1)


def _halvings(frame: Frame) -> int:
    return max(math.ceil(math.log(max(frame.width * frame.height, 1) / _LARGEST_MAP, 4)), 1)


def _fading(length: int, border: float) -> Array:
    from_edge = length / 2 - abs(np.arange(length, dtype=np.float32) + 0.5 - length / 2)
    return np.minimum(from_edge / border, 1)
