"""Keep a face hidden on the frames where it was missed."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from facecue.blur.hiding import Box
from facecue.face import Face
from facecue.tracking.tracker import Tracker
from facecue_common.arrays import Array

#: Seconds for which a track is extended at each end. Gaps of up to twice this are bridged.
REACH = 1.0
#: What scores less than this is hidden on its own frame alone.
_FAINT = 0.3
#: What scores this much has a box that can be trusted.
_STRONG = 0.9
#: Any other sighting also hides its place on this many frames before and after.
_NEIGHBOURS = 2
#: Where a face is not seen its cover grows, by at most this share of its size on each side.
_GROWTH = 0.2
#: Sightings over which a face's speed is measured, and the most face sizes that it is carried on.
_SPEED_OVER, _FARTHEST = 6, 2
#: A track is bridged and extended if its scores, raised to this power, add up to this much:
#: three sure sightings will do, and so will many doubtful ones.
_EMPHASIS, _EVIDENCE = 4, 2.5


class _Sighting(NamedTuple):
    frame: int
    #: Left, top, right and bottom.
    edges: Array
    score: float


def bridged(found: Iterable[list[Face]], rate: float) -> Iterator[tuple[list[Face], list[Box]]]:
    """For each frame, its faces with their tracks, and all the boxes to hide.

    This reads a few seconds ahead in `found`, at `rate` frames a second.
    """
    reach = min(max(round(REACH * rate), _NEIGHBOURS), 120)
    tracker = Tracker(patience=2 * reach, smooth=False)
    tracks: dict[tuple[int | None, float], list[_Sighting]] = {}
    waiting: deque[tuple[int, list[Face]]] = deque()

    def settle() -> tuple[list[Face], list[Box]]:
        frame, faces = waiting.popleft()
        for track, sightings in list(tracks.items()):
            if sightings[0].frame < frame - 2 * reach - 1:
                del sightings[0]
            if not sightings:
                del tracks[track]
        covers = {_cover(sightings, frame, reach) for sightings in tracks.values()}
        covers.update(face.box for face in faces if face.score < _FAINT)
        return faces, [cover for cover in sorted(covers) if cover]

    for frame, faces in enumerate(found):
        waiting.append((frame, tracker.update(faces)))
        for face in waiting[-1][1]:
            x, y, width, height = face.box
            edges = np.array([x, y, x + width, y + height], float)
            # A doubtful box may lie beside the face, so the sure ones are also bridged alone.
            for least in (_FAINT, _STRONG):
                if face.score >= least:
                    sighting = _Sighting(frame, edges, face.score)
                    tracks.setdefault((face.track, least), []).append(sighting)
        if len(waiting) > 2 * reach + 1:
            yield settle()
    while waiting:
        yield settle()


def _cover(sightings: list[_Sighting], frame: int, reach: int) -> tuple[float, ...]:
    """The box that hides one track on a frame, or nothing."""
    split = bisect_left(sightings, frame, key=lambda sighting: sighting.frame)
    # Both run away from the frame; a sighting on the frame itself leads `later`.
    earlier = sightings[max(split - _SPEED_OVER, 0) : split][::-1]
    later = sightings[split : split + _SPEED_OVER]
    places = [seen.edges for seen in earlier + later if abs(seen.frame - frame) <= _NEIGHBOURS]
    distance = min(abs(side[0].frame - frame) for side in (earlier, later) if side)
    if distance and sum(seen.score**_EMPHASIS for seen in sightings) >= _EVIDENCE:
        if earlier and later:
            places += [earlier[0].edges, later[0].edges]
        elif distance <= reach:
            side = earlier or later
            places += [side[0].edges, _carried_on(side[0], side[-1], frame)]
    if not places:
        return ()
    low, high = np.min(places, axis=0)[:2], np.max(places, axis=0)[2:]
    nearest = (later or earlier)[0].edges
    growth = _GROWTH * min(distance / reach, 1) * (nearest[2:] - nearest[:2])
    return (*(low - growth).tolist(), *(high - low + 2 * growth).tolist())


def _carried_on(last: _Sighting, other: _Sighting, frame: int) -> Array:
    """The `last` box, moved on at the speed that its centre had from the `other`."""
    moved = (last.edges - other.edges) * (frame - last.frame) / ((last.frame - other.frame) or 1)
    limit = _FARTHEST * (last.edges[2:] - last.edges[:2])
    return last.edges + np.tile(((moved[:2] + moved[2:]) / 2).clip(-limit, limit), 2)
