"""Attention to faces at any roll: one method, shown each frame at four quarter turns."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from facecue_common.arrays import Array
from facecue_common.frames import DEFAULT_MIN_FACE, AttentionRequest, Frame
from facecue_common.options import Option
from facecue_common.targets import Targets
from facecue_server.attention.base import Attention, Resources


class TurnedAttention(Attention):
    """Each target's roll is that of the quarter turn at which it was found."""

    #: Under 20 px the search costs four times as much, which this spares the other three turns.
    OPTIONS: ClassVar[Mapping[str, Option]] = {"min_turned_face": Option(0, 0)}

    def __init__(
        self, method: type[Attention], request: AttentionRequest, resources: Resources
    ) -> None:
        super().__init__(request, resources)
        # One method for each turn, so that each remembers its own frames.
        self._methods = [method(request, resources)]
        self.needs = self._methods[0].needs
        smallest = max(request.min_face, min(self.options["min_turned_face"], DEFAULT_MIN_FACE))
        for _ in range(3):
            ignore = tuple(tuple((y, 1 - x) for x, y in polygon) for polygon in request.ignore)
            request = replace(request, ignore=ignore, min_face=smallest)
            self._methods.append(method(request, resources))

    def attend(self, frame: Frame) -> Iterator[Targets]:
        found, turned = list[Targets](), frame
        for quarters, method in enumerate(self._methods):
            turned = _turned(turned) if quarters else frame
            targets, size = Targets.join(list(method.attend(turned))), (turned.width, turned.height)
            for _ in range(-quarters % 4):
                targets, size = targets.turned(size[0]), size[::-1]
            found.append(Targets(targets.rows, np.full(len(targets), quarters * math.pi / 2, "f4")))
        # In one batch, so that a face that two turns found is described once.
        if targets := Targets.join(found):
            yield targets

    def saliency_map(self, frame: Frame) -> Array:
        return self._methods[0].saliency_map(frame)


def _turned(frame: Frame) -> Frame:
    pyramid, feedback = frame.pyramid.turned(), frame.feedback.turned(frame.width)
    return Frame(frame.number, frame.height, frame.width, pyramid, frame.key, feedback)
