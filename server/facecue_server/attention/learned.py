"""Learned attention: a small 8-bit network run on each octave of the picture."""

import math
from collections.abc import Iterator, Mapping
from typing import ClassVar, NamedTuple

import cv2
import numpy as np

from facecue_common.arrays import Array, Image
from facecue_common.boxes import centred, suppress
from facecue_common.errors import ModelError
from facecue_common.frames import AttentionRequest, Frame, InputNeeds, Pixels
from facecue_common.graphs import Graph
from facecue_common.model_files import Part
from facecue_common.options import Option
from facecue_common.pyramid import Pyramid
from facecue_common.targets import NO_TARGETS, Targets
from facecue_server.attention.anchors import ANCHORS, CELL, OUTPUTS, WIDTH_MULTIPLE
from facecue_server.attention.base import Attention, Resources

#: The face sizes that the network covers well within one octave.
SMALLEST, LARGEST = 20, 90
#: An answer depends on no pixel farther than this from its cell.
HALO = 60
_TILE = 2000
#: Two targets that overlap more than this point at the same face.
_OVERLAP = 0.4
#: Octaves smaller than this are answered together: a message each would cost too much.
_BATCH_PIXELS = 100_000
#: For each column of a target's row: the output that it comes from, and where its meanings start.
_ORDER = np.array([1, 2, 3, 0, 0])
_STARTS = 256 * np.arange(len(ANCHORS) * len(_ORDER)).reshape(len(ANCHORS), -1)


class Region(NamedTuple):
    """Part of an octave, in its own pixels, starting on a multiple of `CELL`.

    Octave -1 is the picture doubled.
    """

    octave: int
    left: int
    top: int
    right: int
    bottom: int


class LearnedAttention(Attention):
    """Points at likely faces and gives their size, the largest first. Saliency is a logit."""

    OPTIONS: ClassVar[Mapping[str, Option]] = {"min_saliency": Option(-1.5, -4, 10)}

    def __init__(self, request: AttentionRequest, resources: Resources) -> None:
        super().__init__(request, resources)
        weights = _choose_weights(request.weights, resources.weights)
        self._network = Graph(weights.graph, resources.threads)
        levels = np.arange(256) - weights.settings["zero"]
        self._logits, offsets = (levels * step for step in weights.settings["steps"])
        # What each level of each anchor's outputs means, in the order of a target's row.
        x, y, size = ANCHORS.T[..., None]
        meanings = x + size * offsets, y + size * offsets, size * np.exp(offsets), 0, self._logits
        self._meanings = np.stack(np.broadcast_arrays(*meanings), 1).astype(np.float32).ravel()
        self._floor = min(int(np.searchsorted(self._logits, self.options["min_saliency"])), 255)
        finest = math.floor(math.log2(request.min_face / SMALLEST))
        self.needs = InputNeeds(Pixels.COLOUR, max(finest, 0))
        self._finest = -1 if finest < 0 else 0
        self._max_face = request.max_face / 2**self.needs.octave

    def attend(self, frame: Frame) -> Iterator[Targets]:
        pyramid = frame.pyramid.in_colour(True)
        sent, pending, pixels = NO_TARGETS, [], 0
        regions = [tile for octave in self.octaves(frame) for tile in tiles(frame, octave)]
        areas = [(r.right - r.left) * (r.bottom - r.top) for r in regions]
        for region, area, following in zip(regions, areas, [*areas[1:], math.inf], strict=False):
            pending.append(self.answers(pyramid, region))
            pixels += area
            if pixels + following > _BATCH_PIXELS:
                fresh = distinct(Targets.join(pending), sent)
                pending, pixels = [], 0
                if len(fresh):
                    yield fresh
                    sent = Targets.join([sent, fresh])

    def saliency_map(self, frame: Frame) -> Array:
        pyramid = frame.pyramid.in_colour(True)
        size = (max(frame.width // 4, 1), max(frame.height // 4, 1))
        saliency = np.zeros(size[::-1], np.float32)
        for octave in self.octaves(frame):
            logits = self._logits[self._cells(pyramid.octave(max(octave, 0)))[..., ::OUTPUTS]]
            rows, columns = logits.shape[:2]
            small = np.maximum(logits[..., :4], logits[..., 4:]).reshape(rows, columns, 2, 2)
            fine = small.transpose(0, 2, 1, 3).reshape(2 * rows, 2 * columns)
            zoom = CELL / 8 * 2 ** max(octave, 0)
            spread = cv2.resize(1 / (1 + np.exp(-fine)), None, fx=zoom, fy=zoom)[
                : size[1], : size[0]
            ]
            covered = saliency[: spread.shape[0], : spread.shape[1]]
            np.maximum(covered, spread, out=covered)
        return saliency

    def octaves(self, frame: Frame) -> range:
        """The octaves that can hold a wanted face, coarsest first."""
        shorter = min(frame.width, frame.height)
        if shorter < CELL / 2:
            return range(0)
        # A face that the frame cuts can be larger than the frame.
        largest = min(1.25 * shorter, self._max_face)
        return range(max(math.ceil(math.log2(largest / LARGEST)), 0), self._finest - 1, -1)

    def answers(self, pyramid: Pyramid, region: Region, halo: int = HALO) -> Targets:
        """Every answer above the floor for the cells of a region; one face may get several."""
        octave, left, top, right, bottom = region
        x, y = max(left - halo, 0), max(top - halo, 0)
        if octave < 0:
            part = pyramid.image[y // 2 : (bottom + halo) // 2, x // 2 : (right + halo) // 2]
            pixels = cv2.resize(part, None, fx=2, fy=2)
        else:
            pixels = pyramid.octave(octave)[y : bottom + halo, x : right + halo]
        rows = slice((top - y) // CELL, -((y - bottom) // CELL))
        cells = self._cells(pixels)[rows, (left - x) // CELL : -((x - right) // CELL)]
        levels = cells.reshape(-1, OUTPUTS)
        found = (levels[:, 0] >= self._floor).nonzero()[0]
        if not len(found):
            return NO_TARGETS
        cell, anchor = np.divmod(found, len(ANCHORS))
        row, column = np.divmod(cell, cells.shape[1])
        targets = self._meanings.take(
            _STARTS.take(anchor, 0) + levels.take(found, 0).take(_ORDER, 1)
        )
        targets[:, 0] += column * CELL + left
        targets[:, 1] += row * CELL + top
        if octave:
            targets[:, :3] *= 2.0**octave
        return Targets(targets)

    def _cells(self, pixels: Image) -> Array:
        """The network's (rows, columns, answers x outputs) levels."""
        below, beside = -pixels.shape[0] % (CELL // 4), -pixels.shape[1] % WIDTH_MULTIPLE
        if below or beside:
            pixels = cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_CONSTANT)
        return self._network(pixels[None])[0]


def tiles(frame: Frame, octave: int) -> list[Region]:
    """Regions that cover an octave, small enough to bound the network's memory."""
    width, height = int(frame.width / 2**octave), int(frame.height / 2**octave)
    return [
        Region(octave, x, y, min(x + _TILE, width), min(y + _TILE, height))
        for y in range(0, height, _TILE)
        for x in range(0, width, _TILE)
    ]


def distinct(answers: Targets, sent: Targets = NO_TARGETS) -> Targets:
    """The best answer for each face, unless a better one has been `sent`."""
    if not len(answers):
        return answers
    both = Targets.join([sent, answers]) if len(sent) else answers
    kept = suppress(centred(both.centres, both.sizes[:, None]), both.saliencies, _OVERLAP)
    return both[kept[kept >= len(sent)]]


def _choose_weights(digest: str, available: tuple[Part, ...]) -> Part:
    for weights in available:
        if digest in ("", weights.digest):
            return weights
    raise ModelError(
        f"the server lacks the attention weights that this model was trained with ({digest}): "
        "start it with `facecue serve --model DIR` and the same model"
    )
