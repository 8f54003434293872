"""Tell people from the faces that belong to a scene: posters, photos and statues."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from facecue.face import Face

#: A face has left its place when it has shifted by this share of its size, grown or shrunk by this
#: factor, or turned by this many degrees.
_SHIFT, _GROWTH, _TURN = 0.15, 1.25, 20
#: A face that is in sight within this many seconds of the start may always have been there.
_OPENING = 1
#: A place is given up once its face has been elsewhere for this many seconds.
_WALKED_OFF = 0.5
#: An empty place is remembered for this many times as long as it was held, within these seconds.
_MEMORY, _SHORTEST_MEMORY, _LONGEST_MEMORY = 10, 5, 7 * 86400
#: In a crowd, the places that have been empty for longest are forgotten sooner.
_MOST_PLACES = 200


@dataclass(slots=True)
class _Place:
    x: float
    y: float
    size: float
    yaw: float
    track: int | None
    first: float
    last: float
    #: Whether its face is taken for part of the scene.
    fixed: bool = False

    def holds(self, other: "_Place") -> bool:
        return (
            math.hypot(other.x - self.x, other.y - self.y) < _SHIFT * self.size
            and 1 / _GROWTH < other.size / self.size < _GROWTH
            and abs(other.yaw - self.yaw) < _TURN
        )


class Stillness:
    """Remembers places and not tracks, since a poster gets a new track after each passer-by.

    A face stops counting after `still_after` seconds in one place. One that is there from the start
    counts only once it has moved. With `still_after` infinite, every face counts.
    """

    def __init__(self, still_after: float) -> None:
        self._still_after = still_after
        self._places: list[_Place] = []
        #: Seconds of watching. A break in the frames counts as one, so it makes nothing forgotten.
        self._now = 0.0
        self._time: float | None = None

    def alive(self, time: float, faces: Sequence[Face]) -> list[Face]:
        """Those of the next frame's faces that count."""
        if self._still_after == math.inf:
            return list(faces)
        self._now += 0 if self._time is None else min(time - self._time, 1)
        self._time = time
        alive = [face for face in faces if not self._place_of(face).fixed]
        tracks = {face.track for face in faces}
        self._places = [place for place in self._places if self._remembered(place, tracks)]
        if len(self._places) > (most := _MOST_PLACES + len(faces)):
            self._places.sort(key=lambda place: (place.fixed, place.last), reverse=True)
            del self._places[most:]
        return alive

    def _place_of(self, face: Face) -> _Place:
        (x, y, width, height), now = face.box, self._now
        size, yaw = math.sqrt(width * height), face.yaw or 0
        here = _Place(x + width / 2, y + height / 2, size, yaw, face.track, now, now)
        if near := [place for place in self._places if place.holds(here)]:
            here = max(near, key=lambda place: place.fixed)
            here.track, here.last = face.track, now
            here.fixed |= now - here.first >= self._still_after
        else:
            moved = any(place.track == face.track for place in self._places)
            here.fixed = now < _OPENING and not moved
            self._places.append(here)
        return here

    def _remembered(self, place: _Place, tracks: set[int | None]) -> bool:
        held, empty = place.last - place.first, self._now - place.last
        if held < self._still_after and place.track in tracks and empty > _WALKED_OFF:
            return False
        memory = _MEMORY * held if place.fixed else 0
        return empty <= min(max(memory, _SHORTEST_MEMORY), _LONGEST_MEMORY)
