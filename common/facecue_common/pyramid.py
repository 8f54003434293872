"""A picture at every scale, computed on demand."""

import math
from collections.abc import Collection, Sequence
from typing import Protocol

import cv2
import numpy as np

from facecue_common.arrays import Array, Image

_WARP_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
#: Once the parts asked for add up to this share of the picture, whole octaves cost less.
_WORTH_THE_WHOLE = 0.4


class PixelSource(Protocol):
    """An image, or what makes the same pixels only as they are sliced off."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, part: tuple[slice, slice], /) -> Image:
        """No slice is empty or counts from the end. Rows may have an even step."""


class Pyramid:
    """Octaves of a picture, and resampled views of it.

    Coordinates are continuous: the top-left pixel covers 0 to 1, and a point at `x` in the picture
    lies at exactly `x / 2**n` in octave `n`. No pixel depends on what was asked for before.
    """

    def __init__(self, pixels: PixelSource) -> None:
        self.pixels = pixels
        self.height, self.width = pixels.shape[:2]
        self._octaves: list[Image] = [pixels] if isinstance(pixels, np.ndarray) else []
        self._last = min(self.height, self.width).bit_length() - 1
        self._spare = _WORTH_THE_WHOLE * self.height * self.width
        self._other_colour: Pyramid | None = None

    @property
    def image(self) -> Image:
        return self.octave(0)

    def in_colour(self, colour: bool) -> "Pyramid":
        """This picture as BGR, or as grey."""
        if colour == (len(self.pixels.shape) == 3):
            return self
        if self._other_colour is None:
            conversion = cv2.COLOR_GRAY2BGR if colour else cv2.COLOR_BGR2GRAY
            self._other_colour = Pyramid(cv2.cvtColor(self.image, conversion))
        return self._other_colour

    def octave(self, index: int) -> Image:
        """The picture halved `index` times; an odd last row or column is dropped each time."""
        octaves = self._octaves
        while len(octaves) <= index:
            octaves.append(_halved(octaves[-1]) if octaves else self.pixels[:, :])
        return octaves[index]

    def part(self, index: int, left: int, top: int, right: int, bottom: int) -> Image:
        """A slice of an octave, which must start within it. The rest may never be computed."""
        octaves = self._octaves
        if index >= len(octaves):
            self._spare -= (right - left) * (bottom - top) << 2 * index
            if self._spare > 0:
                times = index - max(len(octaves) - 1, 0)
                above = octaves[-1] if octaves else self.pixels
                rows, columns = (
                    slice(top << times, bottom << times),
                    slice(left << times, right << times),
                )
                return _halved(above[rows, columns], times)
            self.octave(index)
        return octaves[index][top:bottom, left:right]

    def halved(self, times: int) -> "Pyramid":
        """The pyramid that starts at a later octave; at least one pixel must be left each way."""
        return Pyramid(_Octave(self, times)) if times else self

    def turned(self) -> "Pyramid":
        """This picture a quarter turn anticlockwise."""
        if not self.width * self.height:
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
        windows = np.empty((len(squares), side, side, *self.pixels.shape[2:]), np.uint8)
        for window, (x, y, extent) in zip(windows, squares, strict=True):
            across = -extent if mirrored else extent
            self.warp((across / side, 0, x - across / 2, 0, extent / side, y - extent / 2), window)
        return windows

    def warp(self, matrix: Sequence[float], out: Image, border: int = cv2.BORDER_CONSTANT) -> None:
        """Fill `out` through a row-major 2 x 3 matrix from its coordinates to the picture's."""
        a, b, x, c, d, y = matrix
        height, width = out.shape[:2]
        index = self.octave_for(math.hypot(a, c))
        k = 0.5**index
        a, b, x, c, d, y = a * k, b * k, x * k, c * k, d * k, y * k
        left, right = _span(x, a * width, b * height, self.width >> index)
        top, bottom = _span(y, c * width, d * height, self.height >> index)
        # OpenCV puts integer coordinates at pixel centres.
        inverse = np.array((a, b, x + (a + b - 1) / 2 - left, c, d, y + (c + d - 1) / 2 - top))
        source = self.part(index, left, top, right, bottom)
        cv2.warpAffine(source, inverse.reshape(2, 3), (width, height), out, _WARP_FLAGS, border)


class _Octave:
    """A later octave, as a `PixelSource`."""

    def __init__(self, pyramid: Pyramid, index: int) -> None:
        self._pyramid, self._index = pyramid, index
        self.shape = pyramid.height >> index, pyramid.width >> index, *pyramid.pixels.shape[2:]

    def __getitem__(self, part: tuple[slice, slice], /) -> Image:
        top, bottom, step = part[0].indices(self.shape[0])
        left, right, _ = part[1].indices(self.shape[1])
        if step == 1:
            return self._pyramid.part(self._index, left, top, right, bottom)
        n, finest = 2**self._index, self._pyramid.pixels
        rows = [finest[top * n + k : bottom * n : step * n, left * n : right * n] for k in range(n)]
        return _halved(np.stack(rows, 1).reshape(-1, *rows[0].shape[1:]), self._index)


def _halved(image: Image, times: int = 1) -> Image:
    for _ in range(times):
        height, width = image.shape[0] // 2, image.shape[1] // 2
        even = image[: 2 * height, : 2 * width]
        image = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
    return image


def _span(corner: float, across: float, down: float, length: int) -> tuple[int, int]:
    """The pixels along a side that a window draws on, also where a border mirrors or repeats them.

    `across` and `down` are how far the window's two edges lead along that side.
    """
    middle, reach = corner + (across + down) / 2, (abs(across) + abs(down)) / 2 + 2
    start = int((middle if middle < length else 2 * length - middle) - reach)
    end = int(abs(middle) + reach)
    return start if start > 0 else 0, end if end < length else length


NO_PIXELS = Pyramid(np.empty((0, 0), np.uint8))
