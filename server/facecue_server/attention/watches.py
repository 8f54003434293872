"""The targets that gated attention repeats from frame to frame, and what feedback does to them."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from facecue_common.following import FEEDBACK_LAG, Spot, pair_up
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_server.attention.learned import Answer
from facecue_server.attention.steady import Likeness

#: Spots nearer than this are one face; a box fed back may lie this far from its target.
_SAME, _FED_BACK = 0.5, 0.8
#: A spot is nested in another if its centre is within this share of the larger size.
_NESTED = 0.4
#: A new target under this saliency is not repeated while its feedback is on the way.
_PROMISING = 0
#: A face is watched for this many frames after the feedback last named it.
_PATIENCE = 8
#: A target that was no face is passed over for this many frames, unless its saliency gains this or
#: reaches this.
_REST, _GAIN, _SURE = 30, 0.5, 2
#: A target must be placed anew when its pixels differ by this share of their own contrast.
_DRIFT = 0.5
#: A scan moves no target by less than this share of its size, so that its windows can be repeated.
_OFF = 0.1
#: From one look to the next, a face's size changes by less than this ratio. It has slipped away if
#: following it loses this much saliency.
_GROWTH, _SLIP = 1.6, 2
#: The most faces that one frame's feedback can add to those that attention pointed at itself.
_MOST_ADOPTED = 256


@dataclass(slots=True, eq=False)
class Watch:
    spot: Spot
    saliency: float
    #: The last frame to point at it on.
    until: int
    #: Its pixels when it was placed.
    likeness: Likeness | None = None
    #: Whether feedback has named it.
    face: bool = False

    def covers(self, spot: Spot) -> bool:
        """Whether the classifier would merge a face at `spot` with one here."""
        (x, y, size), (other_x, other_y, other_size) = self.spot, spot
        reach = _NESTED * max(size, other_size)
        return abs(x - other_x) < reach and abs(y - other_y) < reach

    def place(self, pyramid: Pyramid, spot: Spot, saliency: float) -> None:
        self.spot, self.saliency, self.likeness = spot, saliency, Likeness(pyramid, spot, _DRIFT)

    def holds(self, pyramid: Pyramid) -> bool:
        """Whether its pixels are still like those that it was placed on."""
        return self.likeness is not None and self.likeness.holds(pyramid)


class Watches:
    """What is pointed at, from one key frame to the next.

    Args:
        lowest: the saliency of a target for which the network has given no answer.
    """

    def __init__(self, lowest: float) -> None:
        self._lowest = lowest
        #: Frames since the key frame.
        self.now = 0
        self.active: list[Watch] = []
        self._resting: list[Watch] = []
        #: For the frames whose feedback is still to come: what was pointed at, and where it was.
        self._pointed: deque[tuple[list[Watch], list[Spot]]] = deque(maxlen=FEEDBACK_LAG)

    def heed(self, faces: list[Spot]) -> None:
        """Go on watching the targets that were faces."""
        watches, spots = self._pointed[0] if len(self._pointed) == FEEDBACK_LAG else ([], [])
        pairs = pair_up(faces, spots, _FED_BACK)
        for index in pairs.values():
            watch = watches[index]
            if watch.until < self.now:
                self.active.append(watch)
            watch.until, watch.face = self.now + _PATIENCE, True
        if len(pairs) < len(watches):
            # Of two targets on one face, the one that was not named goes at once.
            named = [watches[index] for index in pairs.values()]
            for watch in set(watches).difference(named):
                if watch.until >= self.now and any(face.covers(watch.spot) for face in named):
                    watch.until = self.now - 1
            self.active = [watch for watch in self.active if watch.until >= self.now]
        if len(pairs) < len(faces):
            # Faces from before the key frame.
            others = [face for index, face in enumerate(faces) if index not in pairs]
            watched = pair_up(others, [watch.spot for watch in self.active], 2 * _FED_BACK)
            self.active += [
                Watch(face, self._lowest, self.now + FEEDBACK_LAG)
                for index, face in enumerate(others[:_MOST_ADOPTED])
                if index not in watched
            ]

    def follow(self, pyramid: Pyramid, watch: Watch, answers: list[Answer]) -> bool:
        """Move a target to one of the answers around it. Return whether a likely face slipped."""
        place, size = watch.spot[:2], watch.spot[2]
        rivals = [w.spot[:2] for w in self.active if w.face and w is not watch] if answers else []
        best = (False, self._lowest, watch.spot)
        for x, y, other_size, _, saliency in answers:
            away = math.dist(place, (x, y))
            # The near ones first, or a more salient neighbour would draw the target away.
            choice = (away < _SAME * size, saliency, (x, y, other_size))
            if choice > best and size / _GROWTH < other_size < size * _GROWTH:
                reach = min(away, _SAME * size)
                if all(math.dist(rival, (x, y)) >= reach for rival in rivals):
                    best = choice
        near, saliency, spot = best
        slipped = watch.saliency >= _PROMISING and (not near or saliency < watch.saliency - _SLIP)
        watch.place(pyramid, spot, saliency)
        return slipped

    def doubt(self, pyramid: Pyramid) -> None:
        """Forget what was known of each place, as after a cut."""
        self._resting = []
        for watch in self.active:
            watch.place(pyramid, watch.spot, self._lowest)

    def offer(self, pyramid: Pyramid, rows: list[Answer]) -> None:
        """Point at targets once, or if they are promising, until their feedback is due."""
        spots = [(x, y, size) for x, y, size, _, _ in rows]
        known = pair_up(spots, [watch.spot for watch in self.active], _SAME)
        resting = [watch for watch in self._resting if self._rests(watch)]
        rested = pair_up(spots, [watch.spot for watch in resting], _SAME)
        for index, spot in enumerate(spots):
            saliency = rows[index][4]
            until = self.now + (FEEDBACK_LAG - 1 if saliency >= _PROMISING else 0)
            if index in known:
                watch = self.active[known[index]]
                if saliency >= watch.saliency + _GAIN:
                    watch.until = max(watch.until, until)
                if saliency < watch.saliency - _SLIP / 2:
                    continue
                if (
                    watch.face
                    and math.dist(spot, watch.spot) < _OFF * spot[2]
                    and watch.holds(pyramid)
                ):
                    watch.saliency = saliency
                else:
                    watch.place(pyramid, spot, saliency)
                continue
            if any(w.face and w.saliency > saliency and w.covers(spot) for w in self.active):
                continue
            if index in rested:
                before = resting[rested[index]]
                if saliency < min(before.saliency + _GAIN, _SURE):
                    continue
                self._resting.remove(before)
            self.active.append(watch := Watch(spot, saliency, until))
            watch.place(pyramid, spot, saliency)

    def point(self) -> Targets | None:
        """This frame's targets, if there are any. The next frame begins."""
        watches, self.now = self.active, self.now + 1
        self._pointed.append((watches, [watch.spot for watch in watches]))
        self.active = [watch for watch in watches if watch.until >= self.now]
        if len(self.active) < len(watches):
            self._resting = list(filter(self._rests, dict.fromkeys(self._resting + watches)))
        if not watches:
            return None
        return Targets(np.array([(*w.spot, 0, w.saliency) for w in watches], np.float32))

    def _rests(self, watch: Watch) -> bool:
        return not watch.face and self.now - _REST <= watch.until < self.now
