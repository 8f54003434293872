"""A picture at every scale, computed on demand."""

import math
from collections.abc import Collection, Sequence

import cv2
import numpy as np

from facecue_common.arrays import Array, Image

_LONGEST_WARPED = 32_766
_WARP_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class Pyramid:
    """Octaves of a picture, and resampled views of it.

    Coordinates are continuous: the top-left pixel covers 0 to 1, and a point at `x` in the picture
    lies at exactly `x / 2**n` in octave `n`.
    """

    def __init__(self, image: Image) -> None:
        self.image = image
        self.height, self.width = image.shape[:2]
        self._octaves = [image]
        self._last = min(self.height, self.width).bit_length() - 1
        self._too_long = max(self.height, self.width) > _LONGEST_WARPED
        self._other_colour: Pyramid | None = None

    def in_colour(self, colour: bool) -> "Pyramid":
        """This picture as BGR, or as grey."""
        if colour == (self.image.ndim == 3):
            return self
        if self._other_colour is None:
            conversion = cv2.COLOR_GRAY2BGR if colour else cv2.COLOR_BGR2GRAY
            self._other_colour = Pyramid(cv2.cvtColor(self.image, conversion))
        return self._other_colour

    def octave(self, index: int) -> Image:
        """The picture halved `index` times; an odd last row or column is dropped each time."""
        while len(self._octaves) <= index:
            above = self._octaves[-1]
            height, width = above.shape[0] // 2, above.shape[1] // 2
            even = above[: 2 * height, : 2 * width]
            self._octaves.append(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        return self._octaves[index]

    def halved(self, times: int) -> "Pyramid":
        """The pyramid that starts at a later octave; at least one pixel must be left each way."""
        return Pyramid(self.octave(times)) if times else self

    def turned(self) -> "Pyramid":
        """This picture a quarter turn anticlockwise."""
        if not self.image.size:
            return self
        return Pyramid(cv2.rotate(self.image, cv2.ROTATE_90_COUNTERCLOCKWISE))

    def octave_for(self, step: float) -> int:
        """The octave to sample when one output pixel spans `step` pixels of the picture."""
        return min(max(math.floor(math.log2(step) + 0.3), 0), self._last)

    def scaled(self, step: float) -> Image:
        """The whole picture shrunk by `step`, which must leave at least one pixel each way."""
        index = self.octave_for(step)
        factor = 2**index / step
        return cv2.resize(self.octave(index), None, fx=factor, fy=factor)

    def windows(
        self, squares: Collection[Sequence[float]], side: int, mirrored: bool = False
    ) -> Array:
        """Resample n squares of centre x, centre y and extent to (n, side, side[, 3]).

        What lies outside the picture is black.
        """
        windows = np.empty((len(squares), side, side, *self.image.shape[2:]), np.uint8)
        for window, (x, y, extent) in zip(windows, squares, strict=True):
            across = -extent if mirrored else extent
            self.warp((across / side, 0, x - across / 2, 0, extent / side, y - extent / 2), window)
        return windows

    def warp(self, matrix: Sequence[float], out: Image, border: int = cv2.BORDER_CONSTANT) -> None:
        """Fill `out` through a row-major 2 x 3 matrix from its coordinates to the picture's."""
        a, b, x, c, d, y = matrix
        index = self.octave_for(math.hypot(a, c))
        k = 0.5**index
        # OpenCV puts integer coordinates at pixel centres.
        x, y = (x + (a + b) / 2) * k - 0.5, (y + (c + d) / 2) * k - 0.5
        inverse = np.array(((a * k, b * k, x), (c * k, d * k, y)))
        source = self.octave(index)
        if self._too_long:
            # OpenCV 4 refuses a longer side, so it is given only the part around `out`.
            middle = inverse @ (out.shape[1] / 2, out.shape[0] / 2, 1)
            last = np.maximum(np.array(source.shape[1::-1]) - _LONGEST_WARPED, 0)
            left, top = np.clip(middle - _LONGEST_WARPED / 2, 0, last).astype(int)
            source = source[top : top + _LONGEST_WARPED, left : left + _LONGEST_WARPED]
            inverse[:, 2] -= left, top
        cv2.warpAffine(source, inverse, out.shape[1::-1], out, _WARP_FLAGS, border)


NO_PIXELS = Pyramid(np.empty((0, 0), np.uint8))
