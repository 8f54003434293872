"""Attention to faces at any roll: one method, shown each frame at four quarter turns."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from facecue_common.arrays import Array
from facecue_common.frames import AttentionRequest, Frame
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_server.attention.base import Attention


class TurnedAttention(Attention):
    """Each target's roll is that of the quarter turn at which it was found."""

    def __init__(
        self, make: Callable[[AttentionRequest], Attention], request: AttentionRequest
    ) -> None:
        # One method for each turn, so that each remembers its own frames.
        self._methods = []
        for _ in range(4):
            self._methods.append(make(request))
            ignore = tuple(tuple((y, 1 - x) for x, y in polygon) for polygon in request.ignore)
            request = replace(request, ignore=ignore)
        self.needs = self._methods[0].needs

    def attend(self, frame: Frame) -> Iterator[Targets]:
        found, turned = list[Targets](), frame
        for quarters, method in enumerate(self._methods):
            turned = _turned(turned) if quarters else frame
            targets, size = Targets.join(list(method.attend(turned))), (turned.width, turned.height)
            for _ in range(-quarters % 4):
                targets, size = _turned_targets(targets, size[0]), size[::-1]
            found.append(Targets(targets.rows, np.full(len(targets), quarters * math.pi / 2, "f4")))
        # In one batch, so that a face that two turns found is described once.
        if targets := Targets.join(found):
            yield targets

    def saliency_map(self, frame: Frame) -> Array:
        return self._methods[0].saliency_map(frame)


def _turned(frame: Frame) -> Frame:
    """The frame a quarter turn anticlockwise."""
    pyramid = frame.pyramid
    if pyramid.image.size:
        pyramid = Pyramid(cv2.rotate(pyramid.image, cv2.ROTATE_90_COUNTERCLOCKWISE))
    feedback = _turned_targets(frame.feedback, frame.width)
    return replace(
        frame, width=frame.height, height=frame.width, pyramid=pyramid, feedback=feedback
    )


def _turned_targets(targets: Targets, width: int) -> Targets:
    rows = targets.rows.copy()
    rows[:, 0], rows[:, 1] = targets.rows[:, 1], width - targets.rows[:, 0]
    return Targets(rows)
