"""Learned attention for video: look at known faces and at what changed, and sweep the rest."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter

import cv2
import numpy as np

from facecue_common.arrays import Image
from facecue_common.following import FEEDBACK_LAG, Spot, pair_up
from facecue_common.frames import AttentionRequest, Frame
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_server.attention.anchors import CELL
from facecue_server.attention.base import Resources
from facecue_server.attention.changes import Changes
from facecue_server.attention.learned import HALO, LearnedAttention, Region, distinct, tiles

#: Changes are looked at on every third frame, which bounds how late a new face is reported.
_SCAN_EVERY = 3
#: The sweep looks at one of this many bands at a time, this many frames apart.
_BANDS, _SWEEP_EVERY = 4, 15
#: A change counts from this share of the picture's contrast, within these grey levels.
_CHANGE, _LEAST_CHANGE, _MOST_CHANGE = 0.5, 4, 28
#: A target is placed anew when its pixels differ by this share of the change that counts.
_DRIFT = 0.6
#: A frame this many times as unlike the last as that was unlike its own is scanned at once, and
#: one that differs by this share of the picture's contrast is a cut.
_JOLT, _CUT = 3, 0.6
#: A face is watched for this many frames after the feedback last named it.
_PATIENCE = 6
#: A new target under this saliency is not repeated while its feedback is on the way.
_PROMISING = 0.0
#: What moves throws up many weak answers, so there the lowest saliency is this much higher.
_WARINESS = 1.0
#: Spots nearer than this are one face; a box fed back may lie this far from its target.
_SAME, _FED_BACK = 0.5, 0.8
#: A face is followed in the octave where its size is from this to twice this.
_FOLLOWED_SIZE = 26
#: The most faces that one frame's feedback can add to those that attention pointed at itself.
_MOST_ADOPTED = 256
#: The sizes of the thumbnails by which frames, and targets, are compared.
_GLANCE, _PATCH = (32, 24), (12, 12)
_saliency = itemgetter(4)


@dataclass(slots=True, eq=False)
class _Watch:
    """A target that is repeated from frame to frame."""

    spot: Spot
    saliency: float
    #: The last frame to repeat it on.
    until: int
    #: Its pixels when it was placed.
    patch: Image | None = None


class GatedAttention(LearnedAttention):
    """Runs the network only where its last answer may no longer hold.

    The targets depend on nothing but the frames and feedback since the last key frame.
    """

    def __init__(self, request: AttentionRequest, resources: Resources) -> None:
        super().__init__(request, resources)
        self._lowest = self.options["min_saliency"]
        self._size = (0, 0)
        self._octaves = range(0)
        self._tiles: dict[int, list[Region]] = {}
        self._changes: list[Changes] = []
        self._watches: list[_Watch] = []
        #: For the frames whose feedback is still to come: what was pointed at, and where it was.
        self._pointed: deque[tuple[list[_Watch], list[Spot]]] = deque(maxlen=FEEDBACK_LAG)
        #: Frames since the key frame, and the next on which changes are looked at.
        self._now = self._next_scan = 0
        self._glance: Image = np.empty(0, np.uint8)
        self._stir = self._contrast = self._level = 0.0

    def attend(self, frame: Frame) -> Iterator[Targets]:
        fresh = frame.key or (frame.width, frame.height) != self._size
        if fresh:
            self._forget(frame)
        if not self._octaves:
            return
        pyramid = frame.pyramid.in_colour(True)
        glance = cv2.resize(pyramid.image, _GLANCE)
        stir = 0 if fresh else _difference(glance, self._glance)
        jolted = stir > _JOLT * self._stir + 1
        self._glance, self._stir = glance, stir

        self._heed(frame.feedback)
        if fresh or stir > _CUT * self._contrast + _LEAST_CHANGE:
            self._look_everywhere(pyramid)
        else:
            lost = self._follow(pyramid)
            if lost or jolted or self._now >= self._next_scan:
                self._scan(pyramid)
            if self._now % _SWEEP_EVERY == 0:
                self._sweep(pyramid)

        watches = self._watches
        self._pointed.append((watches, [watch.spot for watch in watches]))
        self._now += 1
        self._watches = [watch for watch in watches if watch.until >= self._now]
        if watches:
            yield Targets(np.array([(*w.spot, 0, w.saliency) for w in watches], np.float32))

    def _forget(self, frame: Frame) -> None:
        self._size, self._octaves = (frame.width, frame.height), self.octaves(frame)
        self._tiles = {octave: tiles(frame, octave) for octave in self._octaves}
        self._watches, self._now = [], 0
        self._pointed.clear()

    def _heed(self, feedback: Targets) -> None:
        """Go on watching the targets that were faces."""
        width, height = self._size
        faces = [
            (x, y, size)
            for x, y, size, _, _ in feedback.rows.tolist()
            if 0 <= x <= width and 0 <= y <= height and 1 <= size <= 2 * max(width, height)
        ]
        if not faces:
            return
        until = self._now + _PATIENCE
        watches, spots = self._pointed[0] if len(self._pointed) == FEEDBACK_LAG else ([], [])
        pairs = pair_up(faces, spots, _FED_BACK)
        for index in pairs.values():
            watch = watches[index]
            if watch.until < self._now:
                self._watches.append(watch)
            watch.until = until
        if len(pairs) < len(faces):
            # Faces from before the key frame.
            others = [face for index, face in enumerate(faces) if index not in pairs]
            watched = pair_up(others, [watch.spot for watch in self._watches], 2 * _FED_BACK)
            self._watches += [
                _Watch(face, self._lowest, self._now + FEEDBACK_LAG)
                for index, face in enumerate(others[:_MOST_ADOPTED])
                if index not in watched
            ]

    def _follow(self, pyramid: Pyramid) -> bool:
        """Move the targets whose pixels have changed. Return whether a likely face slipped away."""
        lost = False
        for watch in self._watches:
            patch = _patch(pyramid, watch.spot)
            if watch.patch is not None and _difference(patch, watch.patch) <= _DRIFT * self._level:
                continue
            x, y, size = watch.spot
            rows = self.answers(pyramid, self._around(watch.spot), CELL).rows.tolist()
            alike = [row for row in rows if size / 2 < row[2] < size * 2]
            # The near ones first, or a more salient neighbour would draw the target away.
            near = [row for row in alike if math.hypot(row[0] - x, row[1] - y) < _SAME * size]
            if alike:
                x, y, size, _, saliency = max(near or alike, key=_saliency)
                _place(watch, pyramid, (x, y, size), saliency)
            else:
                lost |= watch.saliency >= _PROMISING
                watch.saliency, watch.patch = self._lowest, patch
        return lost

    def _around(self, spot: Spot) -> Region:
        """The cell that holds a face's centre, and those next to it."""
        x, y, size = spot
        octave = math.floor(math.log2(size / _FOLLOWED_SIZE))
        octave = min(max(octave, self._octaves[-1]), self._octaves[0])
        zoom = 2.0**octave
        width, height = int(self._size[0] / zoom), int(self._size[1] / zoom)
        left = int(min(max(x / zoom, 0), width - 1) // CELL) * CELL
        top = int(min(max(y / zoom, 0), height - 1) // CELL) * CELL
        right, bottom = min(left + 2 * CELL, width), min(top + 2 * CELL, height)
        return Region(octave, max(left - CELL, 0), max(top - CELL, 0), right, bottom)

    def _look_everywhere(self, pyramid: Pyramid) -> None:
        self._start_scan()
        # Each octave covers two octaves of face sizes, so every other one will do from here on.
        scanned = {self._octaves[0], *self._octaves[::-2]}
        self._changes = [Changes(pyramid, octave) for octave in sorted(scanned)]
        for watch in self._watches:
            _place(watch, pyramid, watch.spot, self._lowest)
        everything = [tile for parts in self._tiles.values() for tile in parts]
        self._look(pyramid, everything, HALO, -math.inf, -math.inf)

    def _scan(self, pyramid: Pyramid) -> None:
        self._start_scan()
        changed = [r for changes in self._changes for r in changes.take(pyramid, self._level)]
        self._look(pyramid, self._within_tiles(changed), CELL, self._lowest + _WARINESS, _PROMISING)

    def _start_scan(self) -> None:
        self._next_scan = self._now + _SCAN_EVERY
        self._contrast = cv2.meanStdDev(self._glance.ravel())[1].item()
        self._level = min(max(_CHANGE * self._contrast, _LEAST_CHANGE), _MOST_CHANGE)

    def _sweep(self, pyramid: Pyramid) -> None:
        index = self._now // _SWEEP_EVERY % _BANDS
        bands = [changes.take_band(pyramid, index, _BANDS) for changes in self._changes]
        self._look(pyramid, self._within_tiles(bands), CELL, -math.inf, _PROMISING)

    def _within_tiles(self, regions: Iterable[Region]) -> Iterator[Region]:
        for octave, left, top, right, bottom in regions:
            for tile in self._tiles[octave]:
                x, y = max(left, tile.left), max(top, tile.top)
                if x < min(right, tile.right) and y < min(bottom, tile.bottom):
                    yield Region(octave, x, y, min(right, tile.right), min(bottom, tile.bottom))

    def _look(
        self,
        pyramid: Pyramid,
        regions: Iterable[Region],
        halo: int,
        lowest: float,
        promising: float,
    ) -> None:
        """Point at what is found from `lowest` up, and from `promising` up until its feedback."""
        found = [answers for r in regions if len(answers := self.answers(pyramid, r, halo))]
        if not found:
            return
        rows = distinct(found[0] if len(found) == 1 else Targets.join(found)).rows.tolist()
        rows = [row for row in rows if _saliency(row) >= lowest]
        spots = [(x, y, size) for x, y, size, _, _ in rows]
        known = pair_up(spots, [watch.spot for watch in self._watches], _SAME)
        for index, (spot, row) in enumerate(zip(spots, rows, strict=True)):
            saliency = _saliency(row)
            until = self._now + (FEEDBACK_LAG - 1 if saliency >= promising else 0)
            if index not in known:
                self._watches.append(_Watch(spot, saliency, until, _patch(pyramid, spot)))
            elif saliency >= (watch := self._watches[known[index]]).saliency:
                _place(watch, pyramid, spot, saliency)
                watch.until = max(watch.until, until)


def _place(watch: _Watch, pyramid: Pyramid, spot: Spot, saliency: float) -> None:
    watch.spot, watch.saliency, watch.patch = spot, saliency, _patch(pyramid, spot)


def _patch(pyramid: Pyramid, spot: Spot) -> Image:
    """A thumbnail of a face, or of the nearest pixels that the frame has."""
    x, y, size = spot
    left = min(max(int(x - size / 2), 0), pyramid.width - 1)
    top = min(max(int(y - size / 2), 0), pyramid.height - 1)
    side = int(size) + 1
    return cv2.resize(pyramid.image[top : top + side, left : left + side], _PATCH)


def _difference(first: Image, second: Image) -> float:
    """The mean absolute difference, in grey levels."""
    return cv2.norm(first, second, cv2.NORM_L1) / first.size
