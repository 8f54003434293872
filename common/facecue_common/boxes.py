"""Geometry of boxes, held as (n, 4) arrays of x, y, width, height."""

import cv2
import numpy as np

from facecue_common.arrays import Array

#: Two boxes show one face if their IoU, or the share of one that lies in the other, is above these.
_OVERLAP, _NESTED = 0.3, 0.7
_BLOCK = 256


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


def suppress(boxes: Array, scores: Array, overlap: float) -> Array:
    """Indices, best first, of boxes whose IoU with each better kept box is at most `overlap`."""
    if len(boxes) < 2:
        return np.arange(len(boxes))
    # OpenCV takes no scores under zero.
    return np.asarray(cv2.dnn.NMSBoxes(boxes, scores - scores.min() + 1, 0, overlap))  # type: ignore[arg-type]


def merge(boxes: Array, scores: Array) -> Array:
    """Indices, best first, of one box for each face."""
    kept = suppress(boxes, scores, _OVERLAP)
    if len(kept) < 2:
        return kept
    boxes = boxes.take(kept, 0)
    areas = boxes[:, 2] * boxes[:, 3]
    nested = np.empty(len(kept), bool)
    for start in range(0, len(kept), _BLOCK):
        rows, end = slice(start, start + _BLOCK), start + _BLOCK
        shares = intersections(boxes[rows], boxes[:end]) / np.minimum(
            areas[rows, None], areas[:end]
        )
        # A box always holds itself, so an earlier hit means a better box.
        nested[rows] = (shares > _NESTED).argmax(axis=1) < np.arange(start, start + len(shares))
    return kept[~nested]
