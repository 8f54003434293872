"""Bring decoded pixels of any depth, with or without alpha, to 8-bit grey or BGR."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from facecue_common.arrays import Array, Image
from facecue_common.errors import InputError

if TYPE_CHECKING:
    import PIL.Image

MAX_PIXELS = 250_000_000
#: Pillow's pixels are copied this many at a time, which stay in the processor's cache.
BAND_PIXELS = 1 << 17


class TooLargeError(InputError):
    """A picture or a frame has more pixels than the limit."""


def check_size(
    width: int, height: int, name: object = "the picture", most: int = MAX_PIXELS
) -> None:
    if not width or not height:
        raise InputError(f"{name} has no pixels: it is {width} x {height}")
    if width * height > most:
        raise TooLargeError(
            f"{name} is {width} x {height}, over the limit of {most / 1e6:g} megapixels"
        )


def plain(pixels: Array) -> Image:
    """8-bit grey or BGR from (height, width) grey, or from BGR or BGRA."""
    hidden = None
    if pixels.shape[2:] == (4,):
        hidden = pixels[..., 3] == 0
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR)
    if pixels.dtype != np.uint8:
        pixels = _eight_bit(pixels)
    # What no viewer shows must not come to light in a saved copy. An alpha of zero throughout is
    # only padding, as in screen captures.
    if hidden is not None and hidden.any() and not hidden.all():
        np.copyto(pixels, 255, where=hidden[..., None])
    return pixels


def _eight_bit(pixels: Array) -> Image:
    """Cameras put 10, 12 or 14 bits in 16, so white is the least such depth that holds the peak."""
    peak = float(np.nanmax(pixels))
    depths = (8, 10, 12, 14, 16) if pixels.dtype.kind in "iu" else (1, 8, 16)
    white = next((2**bits - 1 for bits in depths if peak <= 2**bits - 1), peak)
    return cv2.convertScaleAbs(pixels, alpha=255 / white)


def from_pillow(image: "PIL.Image.Image") -> Image:
    """The pixels as they are stored, not yet turned upright."""
    if image.mode[0] in "IF":
        deep = np.asarray(image)
        return plain(deep.astype(deep.dtype.newbyteorder("="), copy=False))
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    width, height = image.size
    pixels = np.empty((height, width, len(mode)), np.uint8)
    rows = max(BAND_PIXELS // width, 1)
    for top in range(0, height, rows):
        band = np.asarray(image.crop((0, top, width, min(top + rows, height))).convert(mode))
        if mode == "L":
            pixels[top : top + rows, :, 0] = band
        else:
            order = cv2.COLOR_RGB2BGR if mode == "RGB" else cv2.COLOR_RGBA2BGRA
            cv2.cvtColor(band, order, pixels[top : top + rows])
    return pixels[..., 0] if mode == "L" else plain(pixels)


def upright(image: Image, orientation: int) -> Image:
    """Undo an EXIF orientation, which may reuse the array."""
    if orientation >= 5:
        image = cv2.transpose(image)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return image if flip is None else cv2.flip(image, flip, image)
