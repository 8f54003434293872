"""Giving each face a number that follows it from frame to frame."""

from collections.abc import Sequence
from dataclasses import dataclass

from facecue.face import Face

#: A track ends when its face has not been seen for this many frames.
PATIENCE = 30
Box = tuple[float, float, float, float]


@dataclass(slots=True)
class _Track:
    box: Box
    seen: int


class Tracker:
    """Numbers the faces of one video, from 1."""

    def __init__(self, patience: int = PATIENCE, smooth: bool = True) -> None:
        self._patience = patience
        self._tracks: dict[int, _Track] = {}
        self._frame = self._last_id = 0
        #: The tracks that the latest `update` ended.
        self.ended: list[int] = []

    @property
    def open(self) -> list[int]:
        """The tracks that have not ended."""
        return list(self._tracks)

    def update(self, faces: Sequence[Face]) -> list[Face]:
        """The next frame's faces, in the same order, each with its track."""
        self._frame += 1
        free, result = dict(self._tracks), []
        for face in faces:
            x, y, width, _ = face.box
            near = [(abs(t.box[0] - x) + abs(t.box[1] - y), n) for n, t in free.items()]
            if near and min(near)[0] < width:
                number = min(near)[1]
                del free[number]
            else:
                number = self._last_id = self._last_id + 1
            self._tracks[number] = _Track(face.box, self._frame)
            result.append(Face(face.box, face.score, face.view, face.yaw, number))
        self.ended = [n for n, t in free.items() if self._frame - t.seen > self._patience]
        for number in self.ended:
            del self._tracks[number]
        return result
