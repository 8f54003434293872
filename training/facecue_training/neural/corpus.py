"""Training pictures, their labels in flat arrays, and random spots in them."""

import math
from collections.abc import Sequence

import numpy as np

from facecue_common.arrays import Array
from facecue_common.boxes import centres_of, sizes_of
from facecue_common.media.pictures import picture_size, read_picture
from facecue_common.pyramid import Pyramid
from facecue_training.datasets import Dataset

#: A place in a picture and a way to look at it. `size` is that of the face, real or imagined.
SPOT = np.dtype(
    [
        ("picture", int),
        ("centre", float, 2),
        ("size", float),
        ("roll", float),
        ("mirror", float),
        ("grey", bool),
    ]
)

_GREY_SHARE = 0.22
#: A set is drawn in proportion to this power of its size, so that small sets still count.
_SET_POWER = 0.85
#: A face over this share of its picture's shorter side is a portrait: easy, so shown less often.
_PORTRAIT, _PORTRAIT_WEIGHT = 0.25, 0.4
#: A picture is drawn in proportion to its area up to this many pixels.
_FULL_AREA = 400_000
#: About this many pixels are held decoded at a time.
_SHARE_PIXELS = 500e6


class Corpus:
    """Labels with one row a box. Spots are drawn from the share of the pictures that is loaded."""

    def __init__(self, datasets: Sequence[Dataset], tiny_weight: float) -> None:
        self.samples = samples = [sample for dataset in datasets for sample in dataset.samples]
        self.tiny_weight = tiny_weight
        self.pyramids: dict[int, Pyramid] = {}
        self.extents = np.array([picture_size(sample.path) for sample in samples], float)
        self.boxes = np.concatenate([sample.boxes for sample in samples])
        self.centres, self.sizes = centres_of(self.boxes), sizes_of(self.boxes)
        self.ignored = np.concatenate([sample.ignored for sample in samples])
        self._counts = np.array([len(sample.boxes) for sample in samples])
        self._starts = np.cumsum(self._counts) - self._counts
        self.owners = np.repeat(np.arange(len(samples)), self._counts)

        sets = np.repeat(np.arange(len(datasets)), [len(d.samples) for d in datasets])[self.owners]
        # The smallest faces are blobs: drawn often, they teach that blobs are faces.
        weights = np.clip((self.sizes - 12) / 18, tiny_weight, 1) * ~self.ignored
        weights[self.sizes > _PORTRAIT * self.extents.min(axis=1)[self.owners]] *= _PORTRAIT_WEIGHT
        #: How often each face is shown.
        self.weights = weights * np.maximum(np.bincount(sets, weights), 1)[sets] ** (_SET_POWER - 1)
        self.loaded = np.zeros(len(samples), bool)

    def load(self, number: int) -> None:
        """Decode a share of the pictures. Consecutive numbers go through all, in random order."""
        areas = self.extents.prod(axis=1)
        shares = math.ceil(areas.sum() / _SHARE_PIXELS)
        order = np.random.default_rng(number // shares).permutation(len(areas))
        # Each share gets its part of the pictures with faces.
        order = order[np.argsort(self._counts[order] > 0, kind="stable")]
        pictures = order[number % shares :: shares].tolist()
        self.pyramids = {p: self.pyramids[p] for p in pictures if p in self.pyramids}
        for picture in pictures:
            if picture not in self.pyramids:
                image = read_picture(self.samples[picture].path)
                self.pyramids[picture] = Pyramid(image).in_colour(True)
        self.loaded = np.isin(np.arange(len(areas)), pictures)
        areas = areas.clip(max=_FULL_AREA) * self.loaded
        self.loaded_faces = np.flatnonzero(self.weights * self.loaded[self.owners])
        self._picture_odds = np.cumsum(areas * np.where(self._counts, 1, 2))
        self._faceless_odds = np.cumsum(areas * (self._counts == 0))

    @property
    def has_faceless_pictures(self) -> bool:
        return bool(self._faceless_odds[-1])

    def pyramids_of(self, spots: Array) -> list[Pyramid]:
        return [self.pyramids[picture] for picture in spots["picture"].tolist()]

    def boxes_in(self, pictures: Array) -> tuple[Array, Array]:
        """For every box in `pictures`: its picture's position in that array, and its own row."""
        counts = self._counts[pictures]
        positions = np.repeat(np.arange(len(pictures)), counts)
        within = np.arange(counts.sum()) - (np.cumsum(counts) - counts)[positions]
        return positions, self._starts[pictures][positions] + within

    def spots_on(self, rows: Array, rng: np.random.Generator) -> Array:
        """Spots on the faces in these rows."""
        spots = spots_in(self.owners[rows], rng)
        spots["centre"], spots["size"] = self.centres[rows], self.sizes[rows]
        return spots

    def draw_anywhere(self, count: int, rng: np.random.Generator, faceless: bool = False) -> Array:
        """Spots at random places and of random sizes, some of them turned far over."""
        spots = spots_in(
            draw(self._faceless_odds if faceless else self._picture_odds, count, rng), rng
        )
        extents = self.extents[spots["picture"]]
        spots["centre"] = extents * rng.uniform(0.1, 0.9, (count, 2))
        largest = np.clip(extents.min(axis=1) / 4, 24, 160)
        spots["size"] = 20 * (largest / 20) ** rng.random(count)
        spots["roll"] += np.pi / 2 * rng.integers(4, size=count) * (rng.random(count) < 0.35)
        return spots


def draw(cumulative_odds: Array, count: int, rng: np.random.Generator) -> Array:
    return np.searchsorted(cumulative_odds, rng.random(count) * cumulative_odds[-1], "right")


def spots_in(pictures: Array, rng: np.random.Generator) -> Array:
    count = len(pictures)
    spots = np.zeros(count, SPOT)
    spots["picture"] = pictures
    upright, tilted = rng.normal(0, 7, count), rng.uniform(-45, 45, count)
    spots["roll"] = np.radians(np.where(rng.random(count) < 0.7, upright, tilted))
    spots["mirror"] = rng.choice((-1, 1), count)
    spots["grey"] = rng.random(count) < _GREY_SHARE
    return spots
