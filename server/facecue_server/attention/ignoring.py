"""Attention that keeps out of the areas which the user has ruled out."""

from collections.abc import Iterator, Sequence

import numpy as np

from facecue_common.arrays import Array
from facecue_common.frames import Frame
from facecue_common.polygons import Polygon, inside
from facecue_common.targets import Targets
from facecue_server.attention.base import Attention


class IgnoringAttention(Attention):
    """Drops the targets centred in a polygon, so that no window is spent on them."""

    def __init__(self, method: Attention, polygons: Sequence[Polygon]) -> None:
        self._method, self._polygons, self.needs = method, polygons, method.needs

    def attend(self, frame: Frame) -> Iterator[Targets]:
        for targets in self._method.attend(frame):
            # One with a reach stands for a whole area, of which a part may be wanted.
            wanted = [
                reach > 0 or not inside(self._polygons, x / frame.width, y / frame.height)
                for x, y, _, reach, _ in targets.rows.tolist()
            ]
            if any(wanted):
                yield targets[np.array(wanted)]

    def saliency_map(self, frame: Frame) -> Array:
        return self._method.saliency_map(frame)
