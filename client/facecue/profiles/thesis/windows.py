"""Masked, histogram-equalised 19 x 19 windows (Jones, 3.4)."""

import numpy as np

from facecue_common.arrays import Array, Image
from facecue_common.kernels import kernel

SIDE = 19
#: Pixels masked at both ends of each row: a little hair, and the background beside the chin.
_INSETS = np.array([1] + [0] * 14 + [1, 2, 3, 4])
MASK = abs(np.arange(SIDE) - SIDE // 2) <= SIDE // 2 - _INSETS[:, None]
PIXELS = int(MASK.sum())
#: Past this many pixels, a new histogram costs less than sliding the last one.
_LONGEST_SLIDE = 6
_LANES = np.uint64(0x0001_0001_0001_0001)


def equalise(image: Image, tops: Array, lefts: Array) -> Array:
    """(n, 339) float32: for each unmasked pixel, the share of its window that is no brighter."""
    windows = np.empty((len(tops), PIXELS), np.float32)
    _slide(*_layout(image, tops, lefts), np.empty(0, np.int32), np.empty(0), windows)
    return windows


def equalise_crops(crops: Array) -> Array:
    """`equalise` for (n, 19, 19) crops."""
    tops = np.arange(len(crops)) * SIDE
    return equalise(crops.reshape(-1, SIDE), tops, np.zeros_like(tops))


def weigh(image: Image, tops: Array, lefts: Array, weights: Array) -> Array:
    """`equalise(image, tops, lefts) @ weights`, without storing the windows."""
    # Sums of whole numbers are the same on every machine.
    unit = float(np.abs(weights).sum()) / 2**30 or 1.0
    whole, products = np.rint(weights / unit).astype(np.int32), np.empty(len(tops))
    _slide(*_layout(image, tops, lefts), whole, products, np.empty((0, PIXELS), np.float32))
    return products * (unit / PIXELS)


def _layout(image: Image, tops: Array, lefts: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Flat pixels, each window's start, and offsets to its pixels and to the ends of its rows."""
    height, width = image.shape
    if len(tops) and not (
        0 <= tops.min() <= tops.max() <= height - SIDE
        and 0 <= lefts.min() <= lefts.max() <= width - SIDE
    ):
        raise ValueError(f"a window lies outside the {width} x {height} picture")
    pixels, rows = image.ravel(), np.arange(SIDE) * width
    # One type for all pictures, so that the kernel is compiled once.
    pixels.flags.writeable = False
    return (
        pixels,
        (tops * width + lefts).astype(np.int64),
        (rows[:, None] + np.arange(SIDE))[MASK].astype(np.uint32),
        (rows + _INSETS).astype(np.uint32),
        (rows + SIDE - _INSETS).astype(np.uint32),
    )


@kernel()
def _slide(
    pixels: Array,
    starts: Array,
    offsets: Array,
    firsts: Array,
    ends: Array,
    weights: Array,
    products: Array,
    windows: Array,
) -> None:
    """Fill `products` or, if that is empty, `windows`. A step to the right reuses the histogram."""
    histogram, no_brighter = np.zeros(256, np.uint16), np.zeros(256, np.uint16)
    bins, sums = histogram.view(np.uint64), no_brighter.view(np.uint64)
    last = -_LONGEST_SLIDE - 1
    for index, start in enumerate(starts):
        window = pixels[start:]
        if last <= start <= last + _LONGEST_SLIDE:
            for place in range(last, start):
                before = pixels[place:]
                for row in range(SIDE):
                    histogram[before[firsts[row]]] -= 1
                    histogram[before[ends[row]]] += 1
        else:
            histogram[:] = 0
            for pixel in range(PIXELS):
                histogram[window[offsets[pixel]]] += 1
        last = start

        # One multiplication gives the running sums of the four 16-bit bins in a word.
        carried = np.uint64(0)
        for word in range(64):
            running = bins[word] * _LANES
            sums[word] = running + carried * _LANES
            carried += running >> np.uint64(48)

        if len(products):
            product = 0
            for pixel in range(PIXELS):
                product += weights[pixel] * no_brighter[window[offsets[pixel]]]
            products[index] = product
        else:
            for pixel in range(PIXELS):
                windows[index, pixel] = no_brighter[window[offsets[pixel]]] * np.float32(1 / PIXELS)
