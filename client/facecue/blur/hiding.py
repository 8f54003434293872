"""Paint covers, inside which nothing is left of a picture but twelve rough colours."""

import math
from collections.abc import Iterable, Sequence
from functools import cache

import cv2
import numpy as np

from facecue.blur.levels import LEVELS
from facecue.blur.looks import Look
from facecue.blur.ovals import Oval, oval_of
from facecue.face import Face
from facecue_common.arrays import Array, Image

#: A cover keeps the mean colours of this many columns and rows, in steps of this many levels.
COLUMNS, ROWS, STEP = 3, 4, 8
#: A blurred cover fades out at this many times its size.
SOFT_EDGE = 1.3
#: Pixels along the side of one cell when it is sampled, and of a cover before it is put in place.
_CELL, _SIDE = 16, 96
_TILES_ACROSS, _SOLID = 7, 32


def hide(image: Image, faces: Iterable[Face], look: str = "blur", size: float = 1) -> Image:
    """A copy with an oval over each face.

    Args:
        image: (height, width) or (height, width, channels) bytes.
        look: `blur`, `mosaic` or `solid`.
        size: scales the ovals, from 0.5 to 4.
    """
    chosen, (height, width) = Look(look, size), image.shape[:2]
    ovals = [oval_of(face, width, height).grown(LEVELS.margin * chosen.size) for face in faces]
    return painted(image, ovals, chosen.style)


def painted(
    image: Image, ovals: Sequence[Oval], style: str, squeeze: tuple[float, float] = (1, 1)
) -> Image:
    """A copy with these covers. `squeeze` takes their places, across and down, to its pixels."""
    canvas = image.copy()
    # Small ones last, so that a large neighbour's soft edge does not wash them out.
    for oval in sorted(ovals, key=lambda oval: -oval.across * oval.down):
        placing = _placing(oval, squeeze)
        reach_x, reach_y = np.abs(placing[:, :2]).sum(axis=1).tolist()
        x, y = placing[:, 2].tolist()
        left, right = max(math.floor(x - reach_x), 0), min(math.ceil(x + reach_x), image.shape[1])
        top, bottom = max(math.floor(y - reach_y), 0), min(math.ceil(y + reach_y), image.shape[0])
        if left < right and top < bottom:
            placing[:, 2] -= left, top
            area = np.s_[top:bottom, left:right]
            canvas[area] = _covered(canvas[area], image[area], placing, oval, style)
    return canvas


def _placing(oval: Oval, squeeze: tuple[float, float]) -> Array:
    """The (2, 3) map to the picture from a square, -1 to 1, that holds the cover's soft edge."""
    cos, sin = math.cos(math.radians(oval.roll)), math.sin(math.radians(oval.roll))
    across, down, (wider, higher) = oval.across * SOFT_EDGE, oval.down * SOFT_EDGE, squeeze
    return np.array(
        [
            [wider * across * cos, -wider * down * sin, wider * oval.x],
            [higher * across * sin, higher * down * cos, higher * oval.y],
        ]
    )


def _from_grid(placing: Array, columns: int, rows: int, span: float = 1) -> Array:
    """The same map, from the pixel centres of a grid over `span` of the square to the picture's."""
    grid = placing * (2 * span / columns, 2 * span / rows, 1)
    grid[:, 2] -= grid[:, 0] * (columns - 1) / 2 + grid[:, 1] * (rows - 1) / 2 + 0.5
    return grid


def _colours(original: Image, placing: Array) -> Image:
    """(ROWS, COLUMNS) colours: all that a cover takes from what lies under it."""
    size = COLUMNS * _CELL, ROWS * _CELL
    grid = _from_grid(placing, *size, span=1 / SOFT_EDGE)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    samples = cv2.warpAffine(original, grid, size, None, flags, cv2.BORDER_REPLICATE)
    means = cv2.resize(samples, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
    return means // STEP * STEP + STEP // 2


def _covered(under: Image, original: Image, placing: Array, oval: Oval, style: str) -> Image:
    height, width = under.shape[:2]
    if style == "solid":
        colours = np.full((1, 1, *under.shape[2:]), _SOLID, np.uint8)
        if under.shape[2:] == (4,):
            colours[..., 3] = 255
    else:
        colours = _colours(original, placing)
    # Smoothed while it is small, so that no cell shows as a square.
    rough = cv2.resize(colours, (4 * COLUMNS, 4 * ROWS), interpolation=cv2.INTER_LINEAR)
    rough = cv2.copyMakeBorder(rough, 2, 2, 2, 2, cv2.BORDER_REPLICATE)
    fill = cv2.resize(
        cv2.GaussianBlur(rough, (5, 5), 1), (_SIDE, _SIDE), None, 0, 0, cv2.INTER_CUBIC
    )
    grid = _from_grid(placing, _SIDE, _SIDE)
    paint = cv2.warpAffine(fill, grid, (width, height), borderMode=cv2.BORDER_REPLICATE)
    weights = cv2.warpAffine(_weights(oval.square, style == "blur"), grid, (width, height))
    if style == "mosaic":
        tile = max(round(2 * min(oval.across, oval.down) / _TILES_ACROSS), 2)
        rows, columns = np.arange(0, height, tile), np.arange(0, width, tile)
        # A tile that the cover touches at all is filled.
        touched = np.maximum.reduceat(np.maximum.reduceat(weights, rows, 0), columns, 1) > 0.9
        middles = (
            np.minimum(rows + tile // 2, height - 1),
            np.minimum(columns + tile // 2, width - 1),
        )
        paint, weights = (
            np.ascontiguousarray(tiles.repeat(tile, 0).repeat(tile, 1)[:height, :width])
            for tiles in (paint[np.ix_(*middles)], touched.astype(np.float32))
        )
    return cv2.blendLinear(paint, under, weights, 1 - weights).reshape(under.shape)


@cache
def _weights(square: bool, soft: bool) -> Array:
    """(_SIDE, _SIDE) shares of paint: 1 all over the cover, and falling to 0 around it."""
    y, x = np.abs(np.mgrid[:_SIDE, :_SIDE] + 0.5 - _SIDE / 2) * (2 * SOFT_EDGE / _SIDE)
    beyond = np.hypot((x - 1).clip(0), (y - 1).clip(0)) if square else np.hypot(x, y) - 1
    # The fall starts a little way out, so that interpolation can't bring it inside.
    pixel = 2 * SOFT_EDGE / _SIDE
    start, end = 1.5 * pixel, SOFT_EDGE - 1 - pixel if soft else 2.5 * pixel
    inside = ((end - beyond) / (end - start)).clip(0, 1)
    return (inside**2 * (3 - 2 * inside)).astype(np.float32)
