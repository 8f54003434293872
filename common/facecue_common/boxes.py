"""Geometry of boxes, held as (n, 4) arrays of x, y, width, height."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from facecue_common.arrays import Array

#: Two boxes show one face if their IoU, or the share of one that lies in the other, is above these.
_OVERLAP, _NESTED = 0.3, 0.7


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
    kept = cv2.dnn.NMSBoxes(boxes, [score + lift for score in scores], 0, overlap)
    return np.asarray(kept).tolist()


def nested(
    boxes: Sequence[Sequence[float]], kept: Sequence[int], share: float
) -> Iterator[tuple[int, int]]:
    """Pairs of `kept` indices, in that order, where over `share` of one box lies in the other."""
    # From left to right, so that each box meets only those that start within its width.
    ranked = sorted([(boxes[index], rank) for rank, index in enumerate(kept)])
    for start, ((x, y, width, height), rank) in enumerate(ranked, 1):
        for other in range(start, len(ranked)):
            (other_x, other_y, other_width, other_height), other_rank = ranked[other]
            if other_x >= x + width:
                break
            if other_y < y + height and y < other_y + other_height:
                shared = min(x + width - other_x, other_width)
                shared *= min(y + height, other_y + other_height) - max(y, other_y)
                if shared > share * min(width * height, other_width * other_height):
                    yield kept[min(rank, other_rank)], kept[max(rank, other_rank)]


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
