"""Several frames as one picture, so that they share the fixed cost of a call to the classifier."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from facecue.profiles.base import Detections
from facecue_common.arrays import Image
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

    def warp(
        self, matrix: tuple[float, ...], out: Image, border: int = cv2.BORDER_CONSTANT
    ) -> None:
        a, b, x, c, d, y = matrix
        index = round(x / self._pitch)
        self._frames[index].warp((a, b, x - index * self._pitch, c, d, y), out, border)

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
