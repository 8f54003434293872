"""Learned attention: a small 8-bit network run on each octave of the picture."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import cv2
import numpy as np

from facecue_common.arrays import Array, Image
from facecue_common.boxes import nested, suppress
from facecue_common.frames import AttentionRequest, Frame, InputNeeds, Pixels
from facecue_common.graphs import Graph
from facecue_common.options import Option
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_server.attention.anchors import ANCHORS, CELL, OUTPUTS, WIDTH_MULTIPLE
from facecue_server.attention.base import Attention, Resources

#: The face sizes that the network covers well within one octave.
SMALLEST, LARGEST = 20, 100
#: An answer hardly depends on pixels farther than this from its cell.
HALO = 60
#: The network takes strips of this width and height, which spares most pictures a copy. Their
#: answers go out in square tiles.
_STRIP, _TILE = 8000, 2000
#: Two targets that overlap more than this point at the same face, unless the network says.
_OVERLAP = 0.4
#: A target is an echo of another if this share of either lies in the other, and it is both below
#: a saliency that the other passes and so much weaker.
_ECHO_SHARE, _SURE, _WEAKER = 0.6, 0.5, 1.5
#: The first octaves, up to this many pixels, share one batch: a message each would cost too much.
_BATCH_PIXELS = 250_000
_ANCHORS, _ANSWERS = ANCHORS.tolist(), len(ANCHORS)

#: A target's row. A picture gives so few that plain Python handles them faster than NumPy.
Answer = tuple[float, float, float, float, float]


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

    OPTIONS: ClassVar[Mapping[str, Option]] = {"min_saliency": Option(-1.25, -4, 10)}
    LEARNED = True

    def __init__(self, request: AttentionRequest, resources: Resources) -> None:
        weights = resources.network(request.weights)
        defaults = weights.settings.get("video" if request.video else "stills", {})
        super().__init__(request, resources, defaults)
        self._network = Graph(weights.graph, resources.threads)
        self._overlap = float(defaults.get("overlap", _OVERLAP))
        self._logits, self._offsets = weights.levels()
        self._floor = min(int(np.searchsorted(self._logits, self.options["min_saliency"])), 255)
        finest = math.floor(math.log2(request.min_face / SMALLEST))
        self.needs = InputNeeds(Pixels.COLOUR, max(finest, 0))
        self._finest = -1 if finest < 0 else 0
        self._max_face = request.max_face / 2**self.needs.octave
        # Answers differ a little beside a seam, and models of format 1 must keep theirs.
        self._strip = _STRIP if request.look else _TILE

    def attend(self, frame: Frame) -> Iterator[Targets]:
        pyramid = frame.pyramid.in_colour(True)
        sent: list[Answer] = []
        pending: list[Answer] = []
        pixels = 0
        for octave in self.octaves(frame):
            for strip in self.strips(frame, octave):
                cells = self._cells_in(pyramid, strip, HALO)
                for x in range(0, strip.right - strip.left, _TILE):
                    pixels += min(strip.right - strip.left - x, _TILE) * (strip.bottom - strip.top)
                    if pixels > _BATCH_PIXELS and pending:
                        yield from _news(pending, sent, self._overlap)
                        pending = []
                    tile = cells[:, x // CELL : (x + _TILE) // CELL]
                    pending += self._read(tile, octave, strip.left + x, strip.top)
        if pending:
            yield from _news(pending, sent, self._overlap)

    def saliency_map(self, frame: Frame) -> Array:
        pyramid = frame.pyramid.in_colour(True)
        size = (max(frame.width // 4, 1), max(frame.height // 4, 1))
        saliency = np.zeros(size[::-1], np.float32)
        for octave in self.octaves(frame):
            levels = self._cells(pyramid.octave(max(octave, 0)))[..., ::OUTPUTS]
            logits = np.take(self._logits, levels)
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

    def strips(self, frame: Frame, octave: int) -> list[Region]:
        """Regions that cover an octave, small enough to bound the network's memory."""
        width, height = int(frame.width / 2**octave), int(frame.height / 2**octave)
        return [
            Region(octave, x, y, min(x + self._strip, width), min(y + _TILE, height))
            for y in range(0, height, _TILE)
            for x in range(0, width, self._strip)
        ]

    def answers(self, pyramid: Pyramid, region: Region, halo: int = HALO) -> list[Answer]:
        """Each cell's best answer in a region, if above the floor; one face may get several."""
        return self._read(self._cells_in(pyramid, region, halo), *region[:3])

    def _cells_in(self, pyramid: Pyramid, region: Region, halo: int) -> Array:
        octave, left, top, right, bottom = region
        x, y = max(left - halo, 0), max(top - halo, 0)
        if octave < 0:
            part = pyramid.part(0, x // 2, y // 2, (right + halo) // 2, (bottom + halo) // 2)
            pixels = cv2.resize(part, None, fx=2, fy=2)
        else:
            pixels = pyramid.part(octave, x, y, right + halo, bottom + halo)
        rows = slice((top - y) // CELL, -((y - bottom) // CELL))
        return self._cells(pixels)[rows, (left - x) // CELL : -((x - right) // CELL)]

    def _read(self, cells: Array, octave: int, left: int, top: int) -> list[Answer]:
        levels = cells.reshape(-1, OUTPUTS)
        found = (levels[:, 0] >= self._floor).nonzero()[0]
        if not len(found):
            return []
        answers, offsets, columns, zoom = [], self._offsets, cells.shape[1], 2.0**octave
        strongest: dict[int, tuple[list[int], int]] = {}
        for index, level in zip(found.tolist(), levels.take(found, 0).tolist(), strict=True):
            cell = index // _ANSWERS
            if cell not in strongest or level > strongest[cell][0]:
                strongest[cell] = level, index
        for cell, ((logit, dx, dy, ratio), index) in strongest.items():
            across, down, size = _ANCHORS[index % _ANSWERS]
            across += left + cell % columns * CELL + size * offsets[dx]
            down += top + cell // columns * CELL + size * offsets[dy]
            size *= math.exp(offsets[ratio])
            answers.append((zoom * across, zoom * down, zoom * size, 0.0, self._logits[logit]))
        return answers

    def _cells(self, pixels: Image) -> Array:
        """The network's (rows, columns, answers x outputs) levels."""
        below, beside = -pixels.shape[0] % (CELL // 4), -pixels.shape[1] % WIDTH_MULTIPLE
        if below or beside:
            pixels = cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_CONSTANT)
        return self._network(pixels[None])[0]


def distinct(
    answers: Sequence[Answer], sent: Sequence[Answer] = (), overlap: float = _OVERLAP
) -> list[Answer]:
    """The best answer for each face, unless a better one has been `sent`."""
    both = [*sent, *answers]
    boxes = [(x - size / 2, y - size / 2, size, size) for x, y, size, _, _ in both]
    saliencies = [answer[4] for answer in both]
    kept = suppress(boxes, saliencies, overlap)
    echoes = {
        weak
        for strong, weak in nested(boxes, kept, _ECHO_SHARE)
        if saliencies[weak] < min(_SURE, saliencies[strong] - _WEAKER)
        and saliencies[strong] > _SURE
    }
    return [both[index] for index in kept if index >= len(sent) and index not in echoes]


def _news(answers: list[Answer], sent: list[Answer], overlap: float) -> Iterator[Targets]:
    """A batch of the answers worth sending, if there are any; they are added to `sent`."""
    near = sent
    if len(sent) > len(answers):
        # Or each tile of a large picture would be compared with the whole of it.
        xs, ys, sizes, _, _ = zip(*answers, strict=True)
        reach = max(sizes)
        left, right, top, bottom = (
            min(xs) - reach,
            max(xs) + reach,
            min(ys) - reach,
            max(ys) + reach,
        )
        near = [old for old in sent if left < old[0] < right and top < old[1] < bottom]
    if fresh := distinct(answers, near, overlap):
        sent += fresh
        yield Targets(np.array(fresh, np.float32))
