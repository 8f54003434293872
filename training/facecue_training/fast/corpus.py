"""Training pictures held in memory, and random spots in them."""

from collections.abc import Sequence

import numpy as np

from facecue_common.arrays import Array
from facecue_common.boxes import centres_of, sizes_of
from facecue_common.media.pictures import read_picture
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

_GREY_SHARE = 0.25
#: A set is drawn in proportion to this power of its size, so that small sets still count.
_SET_POWER = 0.75


class Corpus:
    """Decoded pictures, with their labels in flat arrays that have one row a box."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        samples = [sample for dataset in datasets for sample in dataset.samples]
        self.pyramids = [Pyramid(read_picture(sample.path)).in_colour(True) for sample in samples]
        for pyramid in self.pyramids:
            # Built now, because several threads read them later.
            pyramid.octave(pyramid.octave_for(1e9))
        self.extents = np.array([(p.width, p.height) for p in self.pyramids], float)
        self.boxes = np.concatenate([sample.boxes for sample in samples])
        self.centres, self.sizes = centres_of(self.boxes), sizes_of(self.boxes)
        self.ignored = np.concatenate([sample.ignored for sample in samples])
        self.yaws = np.concatenate([sample.yaws for sample in samples])
        self.yaw_estimated = np.concatenate([sample.yaw_estimated for sample in samples])
        self._counts = np.array([len(sample.boxes) for sample in samples])
        self._starts = np.cumsum(self._counts) - self._counts
        self._owners = np.repeat(np.arange(len(samples)), self._counts)

        sets = np.repeat(np.arange(len(datasets)), [len(d.samples) for d in datasets])[self._owners]
        # The smallest faces are blobs: drawn often, they teach that blobs are faces.
        weights = np.clip((self.sizes - 12) / 18, 0.15, 1) * ~self.ignored
        totals = np.maximum(np.bincount(sets, weights), 1)
        self._face_odds = np.cumsum(weights * totals[sets] ** (_SET_POWER - 1))
        areas = self.extents.prod(axis=1)
        self._picture_odds = np.cumsum(areas * np.where(self._counts, 1, 2.5))
        self._faceless_odds = np.cumsum(areas * (self._counts == 0))

    @property
    def has_faceless_pictures(self) -> bool:
        return bool(self._faceless_odds[-1])

    def boxes_in(self, pictures: Array) -> tuple[Array, Array]:
        """For every box in `pictures`: its picture's position in that array, and its own row."""
        counts = self._counts[pictures]
        positions = np.repeat(np.arange(len(pictures)), counts)
        within = np.arange(counts.sum()) - (np.cumsum(counts) - counts)[positions]
        return positions, self._starts[pictures][positions] + within

    def draw_faces(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Spots on random faces, and those faces' rows."""
        rows = _draw(self._face_odds, count, rng)
        spots = _spots(self._owners[rows], rng)
        spots["centre"], spots["size"] = self.centres[rows], self.sizes[rows]
        return spots, rows

    def draw_anywhere(self, count: int, rng: np.random.Generator, faceless: bool = False) -> Array:
        """Spots at random places and of random sizes, some of them turned far over."""
        spots = _spots(
            _draw(self._faceless_odds if faceless else self._picture_odds, count, rng), rng
        )
        extents = self.extents[spots["picture"]]
        spots["centre"] = extents * rng.uniform(0.1, 0.9, (count, 2))
        largest = np.clip(extents.min(axis=1) / 4, 24, 160)
        spots["size"] = 20 * (largest / 20) ** rng.random(count)
        spots["roll"] += np.pi / 2 * rng.integers(4, size=count) * (rng.random(count) < 0.35)
        return spots


def _draw(cumulative_odds: Array, count: int, rng: np.random.Generator) -> Array:
    return np.searchsorted(cumulative_odds, rng.random(count) * cumulative_odds[-1], "right")


def _spots(pictures: Array, rng: np.random.Generator) -> Array:
    count = len(pictures)
    spots = np.zeros(count, SPOT)
    spots["picture"] = pictures
    upright, tilted = rng.normal(0, 7, count), rng.uniform(-45, 45, count)
    spots["roll"] = np.radians(np.where(rng.random(count) < 0.7, upright, tilted))
    spots["mirror"] = rng.choice((-1, 1), count)
    spots["grey"] = rng.random(count) < _GREY_SHARE
    return spots
