"""The faces and non-faces that training starts from, as equalised windows (Jones, 5.1.3.2)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import cv2
import numpy as np

from facecue.profiles.thesis.framing import windows_on
from facecue.profiles.thesis.windows import SIDE, equalise_crops
from facecue_common.arrays import Array, Image
from facecue_common.media.pictures import read_picture
from facecue_common.pyramid import Pyramid
from facecue_training.datasets import Dataset, Sample

#: How far a variation may go: the log of scale and of aspect, degrees, and pixels of the window.
_SCALE, _ASPECT, _TURN, _SHIFT = 0.15, 0.08, 10, 1.0
#: Faces that are turned further, or whose windows are smaller, are not learnt.
_FRONTAL, _SMALLEST = 30, 0.8 * SIDE
#: Where CBCL's windows have the five keypoints, as x + iy from their centre in window sides.
_KEYPOINTS = np.array([-0.31 - 0.265j, 0.31 - 0.265j, 0.083j, -0.27 + 0.35j, 0.27 + 0.35j])
#: A face is clear if its keypoints show it this large, rolled by no more radians, and with its nose
#: no more window sides off the middle. Given so many clear faces, the others are not learnt.
_CLEAR_SIDE, _CLEAR_ROLL, _CLEAR_NOSE, _ENOUGH_CLEAR = 22, 0.2, 0.1, 2000
#: The most faces taken from crops. Few faces get more variations each, up to a limit.
_MOST_CROPS, _FEWEST_WINDOWS, _MOST_VARIATIONS = 5000, 2000, 40

#: A grey picture, and the centre x, centre y and side of a window in it.
Place = tuple[Pyramid, float, float, float]


def face_windows(
    datasets: Sequence[Dataset], from_pictures: int, copies: int, rng: np.random.Generator
) -> Array:
    """(n, 339): `copies` variations of each face crop, and of so many faces in pictures."""
    crops = [crop for dataset in datasets if dataset.crops for crop in dataset.crops.faces]
    crops = [crops[index] for index in np.sort(rng.permutation(len(crops))[:_MOST_CROPS])]
    samples = [sample for dataset in datasets for sample in dataset.samples]
    if sum(int(clear_faces(s).sum()) for s in samples) >= _ENOUGH_CLEAR:
        samples = [replace(sample, ignored=~clear_faces(sample)) for sample in samples]
    from_pictures = min(from_pictures, sum(int(usable_faces(s).sum()) for s in samples))
    shuffled = [samples[index] for index in rng.permutation(len(samples))]
    places = chain(faces_in_crops(crops), islice(faces_in_pictures(shuffled), from_pictures))
    copies = max(
        copies, min(_FEWEST_WINDOWS // max(len(crops) + from_pictures, 1), _MOST_VARIATIONS)
    )
    varied = [variations(place, copies, rng) for place in places]
    return equalise_crops(np.array(varied, np.uint8).reshape(-1, SIDE, SIDE))


def usable_faces(sample: Sample) -> Array:
    """Which of a picture's boxes show a face that this profile can learn."""
    sides = windows_on(sample.boxes)[1]
    return ~sample.ignored & ~(np.abs(sample.yaws) > _FRONTAL) & (sides >= _SMALLEST)


def clear_faces(sample: Sample) -> Array:
    """Which of the usable faces are sharp, upright and frontal, by their keypoints."""
    centres, across = _fitted(sample.landmarks)
    noses = (sample.landmarks[:, 2] @ (1, 1j) - centres) * across.conj()
    frontal = abs(noses.real) < _CLEAR_NOSE * abs(across) ** 2
    upright = abs(np.angle(across)) < _CLEAR_ROLL
    return usable_faces(sample) & frontal & upright & (abs(across) >= _CLEAR_SIDE)


def faces_in_pictures(samples: Sequence[Sample]) -> Iterator[Place]:
    """A clear face's keypoints place its window, since data sets draw boxes differently."""
    for sample in samples:
        if (usable := usable_faces(sample)).any():
            picture, clear = grey(read_picture(sample.path)), clear_faces(sample)
            yield from _places(picture, sample.boxes[usable & ~clear])
            for centre, across in zip(*_fitted(sample.landmarks[clear]), strict=True):
                yield picture, centre.real, centre.imag, abs(across)


def faces_in_crops(crops: Sequence[Image]) -> Iterator[Place]:
    """A 19 x 19 crop is a window, as in CBCL. A crop of any other size is a face's box."""
    for picture in map(grey, crops):
        if picture.image.shape == (SIDE, SIDE):
            yield picture, SIDE / 2, SIDE / 2, SIDE
        else:
            yield from _places(picture, np.array([[0, 0, picture.width, picture.height]], float))


def variations(place: Place, count: int, rng: np.random.Generator) -> Array:
    """(count, 19, 19): the window itself, then copies scaled, turned, shifted and mirrored."""
    picture, x, y, side = place
    crops = np.empty((count, SIDE, SIDE), np.uint8)
    changes = rng.uniform(-1, 1, (count, 5)) * (_SCALE, _ASPECT, np.radians(_TURN), _SHIFT, _SHIFT)
    changes[0] = 0
    for number, (scale, aspect, turn, *shift) in enumerate(changes):
        steps = side / SIDE * np.exp([scale + aspect, scale - aspect]) * ((-1) ** number, 1)
        linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * steps
        start = (x, y) + linear @ (np.array(shift) - SIDE / 2)
        matrix = tuple(np.column_stack([linear, start]).ravel().tolist())
        picture.warp(matrix, crops[number], cv2.BORDER_REPLICATE)
    return crops


def whole_crops(crops: Sequence[Image]) -> Array:
    """(n, 339) windows, each showing all of a crop."""
    shrunk = [cv2.resize(grey(c).image, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for c in crops]
    return equalise_crops(np.array(shrunk, np.uint8).reshape(-1, SIDE, SIDE))


def grey(image: Image) -> Pyramid:
    return Pyramid(image).in_colour(False)


def _fitted(landmarks: Array) -> tuple[Array, Array]:
    """For (n, 5, 2) keypoints, as x + iy: each window's centre, and its top edge as a vector."""
    points, shape = landmarks @ (1, 1j), _KEYPOINTS - _KEYPOINTS.mean()
    across = points @ shape.conj() / np.vdot(shape, shape)
    return points.mean(axis=1) - across * _KEYPOINTS.mean(), across


def _places(picture: Pyramid, boxes: Array) -> Iterator[Place]:
    for (x, y), side in zip(*windows_on(boxes), strict=True):
        yield picture, x, y, side
