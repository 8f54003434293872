"""Overcomplete Haar wavelets of 20 x 20 windows (Yan, Li, Zhu and Zhang 2001, 3.1).

Wavelets of 2 x 2 and 4 x 4 pixels, in three orientations, are taken at every pixel. The positive
and the negative part of each are averaged over cells two pixels apart, and their square roots are
divided by the window's contrast. A window is thus 12 planes of 8 x 8 coefficients, and windows two
pixels apart share their cells, so a linear filter can run over a whole pyramid level.
"""

import cv2
import numpy as np

from facecue_common.arrays import Array, Image
from facecue_common.kernels import kernel

SIDE, STRIDE, CELLS = 20, 2, 8
#: A window's coefficients, by scale (2 x 2, 4 x 4), orientation (vertical, horizontal, diagonal),
#: sign, row and column.
LAYOUT = (2, 3, 2, CELLS, CELLS)
PLANES, COEFFICIENTS = 12, 12 * CELLS * CELLS
#: In grey levels: contrast far under this is noise, and is not amplified.
_FAINT = 0.3
#: Windows filtered at once; their sums stay in the first-level cache.
_BLOCK = 1024

_kernel = kernel(fastmath=True, error_model="numpy")


def _mirror() -> Array:
    order = np.arange(COEFFICIENTS).reshape(LAYOUT)[..., ::-1].copy()
    order[:, ::2] = order[:, ::2, ::-1]
    return order.ravel()


#: `coefficients[:, MIRROR]` describes the windows flipped from left to right.
MIRROR = _mirror()


class Cells:
    """The wavelets of a grey image. Window (row, column) starts at pixel (2 row, 2 column)."""

    def __init__(self, image: Image) -> None:
        rows, columns = ((length - SIDE) // STRIDE + CELLS for length in image.shape)
        self._planes = np.empty((PLANES, rows, columns), np.float32)
        energy = np.zeros((rows, columns), np.float32)
        # Even and odd columns apart, so that every loop reads its pixels in a row.
        phases = np.stack([image[:, start::2][:, : columns + 2] for start in (0, 1)])
        _fill_planes(phases.astype(np.float32), self._planes, energy)
        contrast = cv2.blur(energy, (CELLS, CELLS), anchor=(0, 0)) / PLANES
        self._gains = 1 / np.sqrt(contrast.ravel() + np.float32(_FAINT))
        places = np.indices((PLANES, CELLS, CELLS)).reshape(3, -1)
        self._offsets = (places[0] * rows + places[1]) * columns + places[2]

    def coefficients(self, rows: Array, columns: Array) -> Array:
        """The (n, 768) float32 coefficients of windows."""
        out = np.empty((len(rows), COEFFICIENTS), np.float32)
        _gather(self._planes.ravel(), self._offsets, self._gains, self._starts(rows, columns), out)
        return out

    def filtered(self, chosen: Array, weights: Array, rows: Array, columns: Array) -> Array:
        """(f, n) sums of the (f, k) `chosen` coefficients by their `weights`; 8 must divide k.

        Every window of the image is filtered, whichever are asked for.
        """
        starts = self._starts(rows, columns)
        sums = np.zeros((len(chosen), starts.max() + 1), np.float32)
        _correlate(self._planes.ravel(), self._offsets[chosen], weights, self._gains, sums)
        return sums.take(starts, axis=1)

    def _starts(self, rows: Array, columns: Array) -> Array:
        return rows * self._planes.shape[2] + columns


def describe(windows: Array) -> Array:
    """The (n, 768) coefficients of (n, 20, 20) uint8 windows."""
    out = np.empty((len(windows), COEFFICIENTS), np.float32)
    for start in range(0, len(windows), 256):
        block = windows[start : start + 256]
        columns = np.arange(len(block)) * (SIDE // STRIDE)
        side_by_side = block.transpose(1, 0, 2).reshape(SIDE, -1)
        out[start : start + 256] = Cells(side_by_side).coefficients(0 * columns, columns)
    return out


@_kernel
def _fill_planes(phases: Array, planes: Array, energy: Array) -> None:
    """From (2, height, columns + 2) even and odd pixels. `energy` gets the sum of the planes."""
    _, rows, columns = planes.shape
    even, odd = phases[0], phases[1]
    quarter, zero = np.float32(0.25), np.float32(0)
    # The means of 2 x 2 pixels, which are to the large wavelet what pixels are to the small one.
    means = np.zeros((2, 2 * rows + 3, columns + 2), np.float32)
    for y in range(2 * rows + 3):
        for x in range(columns + 2):
            means[0, y, x] = (even[y, x] + even[y + 1, x] + odd[y, x] + odd[y + 1, x]) * quarter
        for x in range(columns + 1):
            right = even[y, x + 1] + even[y + 1, x + 1]
            means[1, y, x] = (odd[y, x] + odd[y + 1, x] + right) * quarter
    responses = np.empty((2, 3, columns + 1), np.float32)
    # The last three rows of responses, pooled from left to right by 1, 2, 1.
    pooled = np.empty((3, PLANES, columns), np.float32)
    for y in range(2 * rows + 1):
        for scale in range(2):
            if scale == 0:
                high, low = even[y + 1, 1:], even[y + 2, 1:]
                _haar(odd[y + 1], high, odd[y + 2], low, responses[0])
                _haar(high, odd[y + 1, 1:], low, odd[y + 2, 1:], responses[1])
            else:
                for phase in range(2):
                    top, bottom = means[phase, y], means[phase, y + 2]
                    _haar(top, top[1:], bottom, bottom[1:], responses[phase])
            for orientation in range(3):
                outer, inner = responses[0, orientation], responses[1, orientation]
                plane = 6 * scale + 2 * orientation
                plus, minus = pooled[y % 3, plane], pooled[y % 3, plane + 1]
                for x in range(columns):
                    a, b, c = outer[x], inner[x] + inner[x], outer[x + 1]
                    plus[x] = max(a, zero) + max(b, zero) + max(c, zero)
                    minus[x] = max(-a, zero) + max(-b, zero) + max(-c, zero)
        if y >= 2 and y % 2 == 0:
            total = energy[y // 2 - 1]
            for plane in range(PLANES):
                above, here = pooled[(y - 2) % 3, plane], pooled[(y - 1) % 3, plane]
                below, out = pooled[y % 3, plane], planes[plane, y // 2 - 1]
                for x in range(columns):
                    cell = (above[x] + here[x] + here[x] + below[x]) * quarter * quarter
                    total[x] += cell
                    out[x] = np.sqrt(cell)


@_kernel
def _haar(a: Array, b: Array, c: Array, d: Array, out: Array) -> None:
    """The vertical, horizontal and diagonal wavelets of quadrants a b over c d."""
    for x in range(out.shape[1]):
        out[0, x] = a[x] - b[x] + c[x] - d[x]
        out[1, x] = a[x] + b[x] - c[x] - d[x]
        out[2, x] = a[x] - b[x] - c[x] + d[x]


@_kernel
def _gather(cells: Array, offsets: Array, gains: Array, starts: Array, out: Array) -> None:
    for window, start in enumerate(starts):
        gain = gains[start]
        for run in range(COEFFICIENTS // CELLS):
            first = np.uintp(start + offsets[run * CELLS])
            for x in range(CELLS):
                out[window, run * CELLS + x] = cells[first + np.uintp(x)] * gain


@_kernel
def _correlate(cells: Array, offsets: Array, weights: Array, gains: Array, sums: Array) -> None:
    """Runs along the flattened planes; the sums that wrap around a row's end are never read."""
    for start in range(0, sums.shape[1], _BLOCK):
        for index in range(len(sums)):
            out = sums[index, start : start + _BLOCK]
            for tap in range(0, offsets.shape[1], 8):
                o0, o1, o2, o3, o4, o5, o6, o7 = offsets[index, tap : tap + 8]
                w0, w1, w2, w3, w4, w5, w6, w7 = weights[index, tap : tap + 8]
                c0, c1, c2 = cells[start + o0 :], cells[start + o1 :], cells[start + o2 :]
                c3, c4, c5 = cells[start + o3 :], cells[start + o4 :], cells[start + o5 :]
                c6, c7 = cells[start + o6 :], cells[start + o7 :]
                for x in range(len(out)):
                    first = w0 * c0[x] + w1 * c1[x] + w2 * c2[x] + w3 * c3[x]
                    out[x] += first + w4 * c4[x] + w5 * c5[x] + w6 * c6[x] + w7 * c7[x]
            scale = gains[start:]
            for x in range(len(out)):
                out[x] *= scale[x]
