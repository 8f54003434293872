"""Paint over faces with colours from around them, so that nothing of them is left to recover."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import cv2
import numpy as np

from facecue.face import Face
from facecue_common.arrays import Array, Image

#: x, y, width and height.
Box: TypeAlias = Sequence[float]
#: Added on every side of a face's box, as a share of its longer side.
PADDING = 0.25
#: Colours taken along each edge of a patch.
_SAMPLES = 4


def patches(boxes: Iterable[Box], width: int, height: int) -> list[tuple[slice, slice]]:
    """The rows and columns that hide each box."""
    found = []
    for x, y, w, h in boxes:
        pad = PADDING * max(w, h)
        left, right = max(math.floor(x - pad), 0), min(math.ceil(x + w + pad), width)
        top, bottom = max(math.floor(y - pad), 0), min(math.ceil(y + h + pad), height)
        if left < right and top < bottom:
            found.append((slice(top, bottom), slice(left, right)))
    return found


def hide(image: Image, faces: Iterable[Face]) -> Image:
    """A copy in which nothing is left of the faces."""
    return hide_boxes(image, (face.box for face in faces))


def hide_boxes(image: Image, boxes: Iterable[Box]) -> Image:
    """A copy in which no pixel depends on what the padded boxes held."""
    canvas, known = image.copy(), np.full(image.shape[:2], 255, np.uint8)
    areas = patches(boxes, image.shape[1], image.shape[0])
    # All are wiped first, because one patch's edge may run across another face.
    for area in areas:
        canvas[area] = known[area] = 0
    for rows, columns in sorted(areas, key=lambda area: -known[area].size):
        ring = np.s_[
            max(rows.start - 1, 0) : rows.stop + 1, max(columns.start - 1, 0) : columns.stop + 1
        ]
        # Wiped pixels count for nothing, and with no others in reach the patch is grey.
        colours, weights = _blend_of_edges(canvas[ring]), _blend_of_edges(known[ring])
        blend = (255 * colours + 128) / (weights + 1)
        size = (columns.stop - columns.start, rows.stop - rows.start)
        canvas[rows, columns] = cv2.resize(blend.round().astype(np.uint8), size)
        known[rows, columns] = 255
    return canvas


def _blend_of_edges(patch: Image) -> Array:
    """A small (side, side, channels) picture that passes smoothly from each edge to the others."""
    edges = (patch[:1], patch[-1:], patch[:, :1].swapaxes(0, 1), patch[:, -1:].swapaxes(0, 1))
    colours = [cv2.resize(edge, (_SAMPLES, 1), interpolation=cv2.INTER_AREA)[0] for edge in edges]
    return _WEIGHTS @ np.concatenate(colours).reshape(4 * _SAMPLES, -1)


def _edge_weights(side: int = 16) -> Array:
    """(side, side, edge samples) inverse-distance weights."""
    along = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    low, high = np.zeros(_SAMPLES), np.ones(_SAMPLES)
    sample_x, sample_y = np.r_[along, along, low, high], np.r_[low, high, along, along]
    y, x = (np.mgrid[:side, :side, :1][:2] + 0.5) / side
    weights = ((x - sample_x) ** 2 + (y - sample_y) ** 2 + 0.02) ** -1.5
    return weights / weights.sum(axis=2, keepdims=True)


_WEIGHTS = _edge_weights()
