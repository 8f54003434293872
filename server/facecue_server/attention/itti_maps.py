"""The bottom-up saliency map of Itti, Koch and Niebur (1998), as used by Jones (4.2.1)."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from facecue_common.arrays import Array, Image

#: Pyramid levels of the centres, counted from the finest, and how far above them surrounds lie.
_CENTRES, _SURROUNDS = (0, 1, 2), (3, 4)
#: A map that stays under this holds nothing but rounding errors; pixels run from 0 to 1.
_NOTHING = 1e-4
#: Peaks under this share of a map's highest don't count as its rivals.
_LOWEST_PEAK = 0.1
#: Hue is not seen under this share of the picture's highest intensity.
_DARK = 0.1
_GABOR_RADIUS, _GABOR_SIGMA, _GABOR_PERIOD = 4, 2.0, 5.0


class Weights(NamedTuple):
    intensity: float = 1
    colour: float = 1
    orientation: float = 1


def saliency(image: Image, weights: Weights) -> Array:
    """The float32 saliency of a grey or BGR picture at the scale of the finest centres."""
    pixels = image.astype(np.float32)
    intensity = (pixels if image.ndim == 2 else pixels.sum(axis=2) / 3) / 255
    levels = gaussian_pyramid(intensity)
    total = np.zeros_like(intensity)
    if weights.intensity:
        total += weights.intensity * normalise(_across_scales(levels))
    if weights.colour and image.ndim == 3:
        pyramids = map(gaussian_pyramid, _opponencies(pixels / 255, intensity))
        opponents = (_across_scales(pyramid, polar=True) for pyramid in pyramids)
        total += weights.colour * normalise(_add(opponents, total))
    if weights.orientation:
        filtered = ([abs(cv2.filter2D(level, -1, gabor)) for level in levels] for gabor in _GABORS)
        angles = (normalise(_across_scales(responses)) for responses in filtered)
        total += weights.orientation * normalise(_add(angles, total))
    return total


def gaussian_pyramid(finest: Array) -> list[Array]:
    """As many of the wanted levels as fit."""
    levels = [finest]
    while len(levels) <= _CENTRES[-1] + _SURROUNDS[-1] and min(levels[-1].shape) > 1:
        levels.append(cv2.pyrDown(levels[-1]))
    return levels


def normalise(feature: Array) -> Array:
    """Promote a map with one strong peak, and suppress one with many like peaks."""
    low, high, *_ = cv2.minMaxLoc(feature)
    if high - low < _NOTHING:
        return np.zeros_like(feature)
    feature = (feature - low) / (high - low)
    is_peak = (feature == cv2.dilate(feature, np.ones((3, 3)))) & (feature > _LOWEST_PEAK)
    # A flat top is one peak.
    count, labels = cv2.connectedComponents(is_peak.view(np.uint8))
    heights = np.zeros(count)
    heights[labels[is_peak]] = feature[is_peak]
    rivals = float(heights.sum() - 1) / max(count - 2, 1)
    return feature * (1 - rivals) ** 2


def _across_scales(levels: list[Array], polar: bool = False) -> Array:
    """The sum of a channel's normalised centre-surround maps.

    A `polar` channel's two signs are normalised apart, so that one red stands out among greens.
    """
    last = len(levels) - 1
    pairs = {(c, min(c + gap, last)) for c in _CENTRES if c < last for gap in _SURROUNDS}
    total = np.zeros_like(levels[0])
    for centre, surround in sorted(pairs):
        contrast = levels[centre] - _enlarged(levels[surround], levels[centre:surround])
        signs = (np.maximum(contrast, 0), np.maximum(-contrast, 0)) if polar else (abs(contrast),)
        total += _enlarged(_add(map(normalise, signs), contrast), levels[:centre])
    return total


def _enlarged(feature: Array, finer: list[Array]) -> Array:
    for level in reversed(finer):
        feature = cv2.pyrUp(feature, dstsize=level.shape[::-1])
    return feature


def _add(maps: Iterable[Array], like: Array) -> Array:
    return sum(maps, np.zeros_like(like))


def _opponencies(pixels: Array, intensity: Array) -> Iterator[Array]:
    """Red against green, and blue against yellow."""
    lit = intensity > _DARK * intensity.max()
    gain = np.divide(1, intensity, out=np.zeros_like(intensity), where=lit)
    b, g, r = (channel * gain for channel in cv2.split(pixels))
    yield np.maximum(r - (g + b) / 2, 0) - np.maximum(g - (r + b) / 2, 0)
    yield np.maximum(b - (r + g) / 2, 0) - np.maximum((r + g) / 2 - abs(r - g) / 2 - b, 0)


def _gabor(degrees: float) -> Array:
    """An even filter, blind to uniform light."""
    y, x = np.indices((2 * _GABOR_RADIUS + 1,) * 2) - _GABOR_RADIUS
    envelope = np.exp(-(x**2 + y**2) / (2 * _GABOR_SIGMA**2))
    envelope /= envelope.sum()
    angle = np.radians(degrees)
    wave = np.cos(2 * np.pi * (x * np.sin(angle) + y * np.cos(angle)) / _GABOR_PERIOD)
    return (envelope * (wave - (envelope * wave).sum())).astype(np.float32)


_GABORS = [_gabor(degrees) for degrees in (0, 45, 90, 135)]
