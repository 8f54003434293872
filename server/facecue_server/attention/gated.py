"""Learned attention for video: look at known faces and at what changed, and sweep the rest."""

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from facecue_common.arrays import Array, Image
from facecue_common.following import Spot
from facecue_common.frames import AttentionRequest, Frame
from facecue_common.polygons import inside
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_server.attention.anchors import CELL
from facecue_server.attention.base import Resources
from facecue_server.attention.changes import Changes, comparisons, touched
from facecue_server.attention.learned import (
    HALO,
    Answer,
    LearnedAttention,
    Region,
    distinct,
)
from facecue_server.attention.steady import difference
from facecue_server.attention.watches import Watches

#: Changes are looked at on every third frame, which bounds how late a new face is reported.
_SCAN_EVERY = 3
#: The sweep adds one of this many bands to a scan, this many frames apart.
_BANDS, _SWEEP_EVERY = 4, 15
#: A change counts from this share of the picture's contrast, within these grey levels.
_CHANGE, _LEAST_CHANGE, _MOST_CHANGE = 0.5, 4, 28
#: A frame this many times as unlike the last as that was unlike its own is scanned at once, and
#: one that differs by this share of the picture's contrast is a cut.
_JOLT, _CUT = 3, 0.6
#: A face is followed in the octave where its size is from this to twice this, by a look at this
#: many cells each way, and then at this many if it has slipped away.
_FOLLOWED_SIZE, _FOLLOWED_CELLS, _SLIPPED_CELLS = 26, 4, 8
#: The size of the thumbnail by which frames are compared.
_GLANCE = (24, 18)


class GatedAttention(LearnedAttention):
    """Runs the network only where its last answer may no longer hold.

    The targets depend on nothing but the frames and feedback since the last key frame.
    """

    def __init__(self, request: AttentionRequest, resources: Resources) -> None:
        super().__init__(request, resources)
        self._lowest = self.options["min_saliency"]
        self._ignore = request.ignore
        #: The thumbnail's pixels that say nothing of a jolt or a cut: a television has its own.
        self._unheeded: Array = touched(self._ignore, np.empty(_GLANCE[::-1], np.uint8))
        self._size = (0, 0)
        self._octaves = range(0)
        self._strips: dict[int, list[Region]] = {}
        #: The octaves that a scan looks at, finest first.
        self._changes: dict[int, Changes] = {}
        self._watches = Watches(self._lowest)
        #: The frame of the last scan, and the bands swept since the key frame.
        self._scanned = self._swept = 0
        self._glance: Image = np.empty(0, np.uint8)
        self._stir = self._contrast = self._level = 0.0

    def attend(self, frame: Frame) -> Iterator[Targets]:
        fresh = frame.key or (frame.width, frame.height) != self._size
        if fresh:
            self._forget(frame)
        if not self._octaves:
            return
        pyramid, watches = frame.pyramid.in_colour(True), self._watches
        rows = pyramid.pixels[:: max(frame.height // (4 * _GLANCE[1]), 1) * 2, :]
        glance = cv2.resize(rows, _GLANCE)
        if self._ignore and not self._unheeded.all():
            glance[self._unheeded] = glance[~self._unheeded].mean(axis=0)
        stir = 0 if fresh else difference(glance, self._glance)
        jolted = stir > _JOLT * self._stir + 1
        self._glance, self._stir = glance, stir

        if faces := self._faces(frame.feedback):
            watches.heed(faces)
        if fresh or stir > _CUT * self._contrast + _LEAST_CHANGE:
            self._look_everywhere(pyramid)
        else:
            if jolted or watches.now >= self._scanned + _SCAN_EVERY:
                # First, because it places most of the targets that would have to be followed.
                self._scan(pyramid)
            self._follow(pyramid)
        if targets := watches.point():
            yield targets

    def answers(self, pyramid: Pyramid, region: Region, halo: int = HALO) -> list[Answer]:
        """Without those in ignored areas, which would otherwise be followed from frame to frame."""
        found, (width, height) = super().answers(pyramid, region, halo), self._size
        if not self._ignore:
            return found
        return [row for row in found if not inside(self._ignore, row[0] / width, row[1] / height)]

    def _forget(self, frame: Frame) -> None:
        self._size, self._octaves = (frame.width, frame.height), self.octaves(frame)
        self._strips = {octave: self.strips(frame, octave) for octave in self._octaves}
        self._watches, self._swept = Watches(self._lowest), 0

    def _faces(self, feedback: Targets) -> list[Spot]:
        """The part of the feedback that can be true of this frame."""
        width, height = self._size
        return [
            (x, y, size)
            for x, y, size, _, _ in feedback.rows.tolist()
            if 0 <= x <= width and 0 <= y <= height and 1 <= size <= 2 * max(width, height)
        ]

    def _follow(self, pyramid: Pyramid) -> None:
        """Move the targets whose pixels have changed, and look farther for those that slip away."""
        slipped = []
        for watch in self._watches.active:
            if watch.holds(pyramid):
                continue
            answers = self.answers(pyramid, self._around(spot := watch.spot, _FOLLOWED_CELLS), 0)
            if self._watches.follow(pyramid, watch, answers):
                slipped.append(self._around(spot, _SLIPPED_CELLS))
        self._look(pyramid, slipped, 0)

    def _around(self, spot: Spot, cells: int) -> Region:
        """The cells nearest to a face's centre."""
        x, y, size = spot
        octave = math.floor(math.log2(size / _FOLLOWED_SIZE))
        octave = min(max(octave, self._octaves[-1]), self._octaves[0])
        zoom = 2.0**octave
        left, right = _cells_around(x / zoom, int(self._size[0] / zoom), cells)
        top, bottom = _cells_around(y / zoom, int(self._size[1] / zoom), cells)
        return Region(octave, left, top, right, bottom)

    def _look_everywhere(self, pyramid: Pyramid) -> None:
        self._start_scan()
        # Each octave covers two octaves of face sizes, so every other one will do from here on.
        scanned = sorted({self._octaves[0], *self._octaves[::-2]})
        self._changes = {
            octave: Changes(comparison, octave, self._level, self._ignore)
            for octave, comparison in zip(scanned, comparisons(pyramid, scanned), strict=True)
        }
        self._watches.doubt(pyramid)
        everything = [strip for parts in self._strips.values() for strip in parts]
        self._look(pyramid, everything, HALO)

    def _scan(self, pyramid: Pyramid) -> None:
        self._start_scan()
        band = None
        if self._watches.now >= (self._swept + 1) * _SWEEP_EVERY:
            index, self._swept = self._swept % _BANDS, self._swept + 1
            band = index / _BANDS, (index + 1) / _BANDS
        regions, compared = list[Region](), comparisons(pyramid, [*self._changes])
        for changes, comparison in zip(self._changes.values(), compared, strict=True):
            # What changes a coarse octave changes the finer ones too.
            if not (changed := changes.take(comparison, self._level, band)):
                break
            # The coarse ones first: if they need whole octaves, the finer are cut from those.
            regions = changed + regions
            # A coarse band with its halo is most of the frame, so those are swept in one go.
            band = (0, 1) if band and not band[0] else None
        self._look(pyramid, self._within_strips(regions), CELL)

    def _start_scan(self) -> None:
        self._scanned = self._watches.now
        self._contrast = cv2.meanStdDev(self._glance.ravel())[1].item()
        self._level = min(max(_CHANGE * self._contrast, _LEAST_CHANGE), _MOST_CHANGE)

    def _within_strips(self, regions: Iterable[Region]) -> Iterator[Region]:
        for octave, left, top, right, bottom in regions:
            for strip in self._strips[octave]:
                x, y = max(left, strip.left), max(top, strip.top)
                if x < min(right, strip.right) and y < min(bottom, strip.bottom):
                    yield Region(octave, x, y, min(right, strip.right), min(bottom, strip.bottom))

    def _look(self, pyramid: Pyramid, regions: Iterable[Region], halo: int) -> None:
        """Offer to the watches what the regions hold."""
        if found := [row for region in regions for row in self.answers(pyramid, region, halo)]:
            self._watches.offer(pyramid, distinct(found))


def _cells_around(centre: float, length: int, cells: int) -> tuple[int, int]:
    """The start and end of a run of cells, along a side of that `length`."""
    start = round(min(max(centre, 0), length - 1) / CELL - cells / 2) * CELL
    return max(start, 0), min(start + cells * CELL, length)
