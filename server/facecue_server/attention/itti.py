"""Itti's attention: winner-take-all over a saliency map, with inhibition of return (Jones, 4.2)."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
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
#: The thesis's number of targets, which is the fewest by default, and the most in any picture.
_FIRST, _MOST = 50, 1000
#: By default, a target for so many pixels: a search around each covers a square of 50 px.
_PIXELS_EACH = 1700
#: Targets after the first ones come in batches of this many, since each batch costs the search.
_BATCH = 50

#: A column and row of the map, and the saliency there.
_Winner = tuple[Sequence[int], float]


class IttiAttention(Attention):
    """Points at what stands out, most salient first. Saliency is a share of the first target's.

    The first 50 targets lie far apart, and span the picture. Then their inhibition narrows, and
    further targets fill in between them, where the other faces of a crowd are.
    """

    OPTIONS: ClassVar[Mapping[str, Option]] = {
        # By default, the picture's area decides.
        "targets": Option(math.nan, 1, _MOST),
        **dict.fromkeys(Weights._fields, Option(1, 0, 100)),
        # As shares of the picture's mean side: the radius that a first winner inhibits, and the
        # width of the band in which saliency fades toward the edges.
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
        count = self.options["targets"]
        if math.isnan(count):
            pixels = frame.width * frame.height * 4**self.needs.octave
            count = min(max(pixels / _PIXELS_EACH, _FIRST), _MOST)
        whole, step = self.saliency_map(frame), 2 ** _halvings(frame)
        side, remaining = math.sqrt(whole.size), whole.copy()
        radius, border = self.options["inhibition"] * side, self.options["border"] * side

        def targets(winners: Sequence[_Winner]) -> Targets:
            places, peaks = zip(*winners, strict=True)
            return Targets.at(step * np.array(places) + 0.5, np.array(peaks))

        first = list[_Winner]()
        for winner in islice(_winners(remaining, radius), min(int(count), _FIRST)):
            yield targets([winner])
            # What pops out wins wherever it is; the other first targets favour the middle.
            if border and not first:
                remaining *= np.outer(*(_fading(length, border) for length in remaining.shape))
            first.append(winner)
        if int(count) <= _FIRST:
            return

        # All the narrow discs together inhibit as much as the wide ones did.
        radius *= math.sqrt(_FIRST / count)
        for place, _ in first:
            _inhibit(whole, place, radius)
        further = islice(_winners(whole, radius), int(count) - len(first))
        while batch := list(islice(further, _BATCH)):
            yield targets(batch)

    def saliency_map(self, frame: Frame) -> Array:
        if not frame.pyramid.image.size:
            return np.zeros((1, 1), np.float32)
        image = frame.pyramid.image
        for _ in range(_halvings(frame)):
            image = cv2.pyrDown(image)
        found = saliency(image, self._weights)
        return found / (found.max() or 1)


def _winners(remaining: Array, radius: float) -> Iterator[_Winner]:
    """The map's highest point, again and again, each inhibiting a disc of the map itself."""
    while True:
        _, peak, _, place = cv2.minMaxLoc(remaining)
        if peak <= 0:
            return
        _inhibit(remaining, place, radius)
        yield place, peak


def _inhibit(remaining: Array, place: Sequence[int], radius: float) -> None:
    cv2.circle(remaining, place, math.ceil(radius), 0, cv2.FILLED)


def _halvings(frame: Frame) -> int:
    return max(math.ceil(math.log(max(frame.width * frame.height, 1) / _LARGEST_MAP, 4)), 1)


def _fading(length: int, border: float) -> Array:
    from_edge = length / 2 - abs(np.arange(length, dtype=np.float32) + 0.5 - length / 2)
    return np.minimum(from_edge / border, 1)
