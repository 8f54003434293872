import cv2
import numpy as np
import pytest

from support import ASTRONAUT_FACE


class Stage:
    """A faceless backdrop, on which the astronaut's head can be put."""

    def __init__(self, astronaut):
        blotches = np.random.default_rng(0).integers(40, 200, (6, 8, 3), np.uint8)
        self.backdrop = cv2.resize(blotches, (400, 300))
        self._head = astronaut[30:210, 140:300]

    def frame(self, *heads):
        """Each head is x, y and a zoom."""
        frame = self.backdrop.copy()
        for x, y, zoom in heads:
            head = cv2.resize(self._head, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            frame[y : y + head.shape[0], x : x + head.shape[1]] = head
        return frame

    @staticmethod
    def box(x, y, zoom):
        return (np.array(ASTRONAUT_FACE) - (140, 30, 0, 0)) * zoom + (x, y, 0, 0)

    def walk(self, length):
        """One head goes to and fro; a second stands still from frame 10 on."""
        return [
            self.frame((20 + 3 * abs(now % 80 - 40), 20, 0.6), *[(290, 190, 0.5)] * (now >= 10))
            for now in range(length)
        ]


@pytest.fixture(scope="session")
def stage(astronaut):
    return Stage(astronaut)
