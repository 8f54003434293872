"""Several frames as one picture, so that they share the fixed cost of a call to the classifier."""

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby

import numpy as np

from facecue.profiles.base import Detections
from facecue_common.arrays import Array
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets

#: Frames lie this many times their longer side apart: no window or box reaches halfway.
_APART = 16


class Reel(Pyramid):
    """Frames of one shape, side by side. No pixel is copied, and only windows can be cut."""

    def __init__(self, frames: Sequence[Pyramid]) -> None:
        super().__init__(frames[0].image)
        self._frames = frames
        self._pitch = _APART * max(self.width, self.height)

    def windows(
        self, squares: Collection[Sequence[float]], side: int, mirrored: bool = False
    ) -> Array:
        parts = []
        for index, group in groupby(squares, lambda square: round(square[0] / self._pitch)):
            own = [(x - index * self._pitch, y, extent) for x, y, extent in group]
            parts.append(self._frames[index].windows(own, side, mirrored))
        return np.concatenate(parts)

    def join(self, targets: Iterable[Targets]) -> Targets:
        """Each frame's targets at their places on the reel, in float64 so that none moves."""
        rows = [
            (x + index * self._pitch, y, size, reach, saliency)
            for index, own in enumerate(targets)
            for x, y, size, reach, saliency in own.rows.tolist()
        ]
        return Targets(np.array(rows).reshape(-1, 5))

    def split(self, found: Detections) -> list[Detections]:
        """Each frame's part of what was found on the reel."""
        owners = (found.boxes[:, 0] / self._pitch).round()
        boxes = found.boxes.copy()
        boxes[:, 0] -= owners * self._pitch
        parts = []
        for index in range(len(self._frames)):
            own = (owners == index).nonzero()[0]
            yaws = None if found.yaws is None else found.yaws.take(own)
            parts.append(Detections(boxes.take(own, 0), found.scores.take(own), yaws))
        return parts
