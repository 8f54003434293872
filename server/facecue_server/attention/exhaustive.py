"""The baseline: attend to everything."""

from collections.abc import Iterator

import numpy as np

from facecue_common.frames import Frame, InputNeeds, Pixels
from facecue_common.targets import Targets
from facecue_server.attention.base import Attention

_TILE = 1024


class ExhaustiveAttention(Attention):
    """Covers the frame with square targets that abut, and needs only its size to do so."""

    needs = InputNeeds(Pixels.NONE)

    def attend(self, frame: Frame) -> Iterator[Targets]:
        return everywhere(frame)


def everywhere(frame: Frame) -> Iterator[Targets]:
    reach = min(max(frame.width, frame.height), _TILE) / 2
    for y in range(0, frame.height, _TILE):
        corners = np.array([(x, y) for x in range(0, frame.width, _TILE)])
        yield Targets.at(corners + reach, 0, reaches=reach)
