"""Geometry of boxes, held as (n, 4) arrays of x, y, width, height."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from facecue_common.arrays import Array

#: Two boxes show one face if their IoU, or the share of one that lies in the other, is above these.
_OVERLAP, _NESTED = 0.3, 0.7
#: Beyond this many boxes, finding each one's neighbours costs less than comparing it with all.
_CROWD = 1500
#: A crowd is taken in bands, each this many times as high as its median box.
_BAND = 3


def centred(centres: Array, sides: Array) -> Array:
    """Boxes around (n, 2) centres, with (n, 2) sides or (n, 1) for squares."""
    boxes = np.empty((len(centres), 4))
    boxes[:, :2] = centres - sides / 2
    boxes[:, 2:] = sides
    return boxes


def centres_of(boxes: Array) -> Array:
    """The (n, 2) centres."""
    return boxes[:, :2] + boxes[:, 2:] / 2


def sizes_of(boxes: Array) -> Array:
    """A face's size is the side of the square with its box's area."""
    return np.sqrt(boxes[:, 2] * boxes[:, 3])


def intersections(first: Array, second: Array) -> Array:
    """The (n, m) areas that each of `first` shares with each of `second`."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum((first[:, :2] + first[:, 2:])[:, None], second[:, :2] + second[:, 2:])
    sides = np.maximum(high - low, 0)
    return sides[..., 0] * sides[..., 1]


def iou(first: Array, second: Array) -> Array:
    """The (n, m) ratios of intersection to union."""
    shared = intersections(first, second)
    union = (first[:, 2] * first[:, 3])[:, None] + second[:, 2] * second[:, 3] - shared
    return shared / np.maximum(union, 1e-9)


def suppress(
    boxes: Sequence[Sequence[float]], scores: Sequence[float], overlap: float
) -> list[int]:
    """Indices, best first, of boxes whose IoU with each better kept box is at most `overlap`."""
    if len(boxes) < 2:
        return [0] * len(boxes)
    # OpenCV takes no scores under zero.
    lift = 1 - min(scores)
    lifted = [score + lift for score in scores]
    if len(boxes) <= _CROWD:
        return np.asarray(cv2.dnn.NMSBoxes(boxes, lifted, 0, overlap)).tolist()
    order, dropped = np.argsort(-np.array(lifted, np.float32), kind="stable").tolist(), set()
    for better, worse, shared, areas in sorted(_meeting(boxes, order)):
        if better not in dropped and shared > overlap * (sum(areas) - shared):
            dropped.add(worse)
    return [index for rank, index in enumerate(order) if rank not in dropped]


def nested(
    boxes: Sequence[Sequence[float]], kept: Sequence[int], share: float
) -> Iterator[tuple[int, int]]:
    """Pairs of `kept` indices, in that order, where over `share` of one box lies in the other."""
    for first, second, shared, areas in _meeting(boxes, kept):
        if shared > share * min(areas):
            yield kept[first], kept[second]


def _meeting(
    boxes: Sequence[Sequence[float]], order: Sequence[int]
) -> Iterator[tuple[int, int, float, tuple[float, float]]]:
    """For boxes that meet: their places in `order`, rising, the area shared, and their own."""
    # From left to right, so that each box meets only those that start within its width.
    ranked = sorted([(boxes[index], rank) for rank, index in enumerate(order)])
    bands = {-math.inf: ranked}
    if len(ranked) > _CROWD:
        step = int(_BAND * np.median([box[3] for box, _ in ranked])) + 1
        bands = defaultdict(list)
        for box, rank in ranked:
            for top in range(int(box[1] // step) * step, math.floor(box[1] + box[3]) + 1, step):
                bands[top].append((box, rank))
    for band_top, band in bands.items():
        for start, ((x, y, width, height), rank) in enumerate(band, 1):
            for other in range(start, len(band)):
                (other_x, other_y, other_width, other_height), other_rank = band[other]
                if other_x >= x + width:
                    break
                # A pair counts in the first band that has both.
                if y - other_height < other_y < y + height and max(y, other_y) >= band_top:
                    shared = min(x + width - other_x, other_width)
                    shared *= min(y + height, other_y + other_height) - max(y, other_y)
                    areas = width * height, other_width * other_height
                    yield min(rank, other_rank), max(rank, other_rank), shared, areas


def merged(boxes: Sequence[Sequence[float]], scores: Sequence[float]) -> list[int]:
    """Indices, best first, of one box for each face."""
    kept = suppress(boxes, scores, _OVERLAP)
    if len(kept) < 2:
        return kept
    covered = {worse for _, worse in nested(boxes, kept, _NESTED)}
    return [index for index in kept if index not in covered]


def merge(boxes: Array, scores: Array) -> Array:
    """`merged`, for arrays."""
    return np.array(merged(boxes.tolist(), scores.tolist()), np.intp)
