"""Clips with a label for every face: the test videos, and clips composed from still pictures."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import av
import cv2
import numpy as np

from facecue_common.arrays import Array, Image
from facecue_common.boxes import centres_of, sizes_of
from facecue_training.datasets import Sample, read_dataset
from pages import DATA

MOVING_CAMERA = ("carphone", "foreman")
_NOISE_FIELDS = 5


@dataclass(frozen=True)
class Clip:
    name: str
    frames: Callable[[], Iterator[Image]]
    #: For each frame, (n, 5) rows of x, y, width, height and whether to ignore the face.
    labels: list[Array]


def recorded() -> list[Clip]:
    """The clips of `test/video`."""
    folder = DATA / "test" / "video"

    def clip(file: str, labels: list[list[list[float]]]) -> Clip:
        def frames() -> Iterator[Image]:
            with av.open(folder / file) as video:
                for frame in video.decode(video=0):
                    yield np.ascontiguousarray(frame.to_ndarray(format="bgr24"))

        name = file.removeprefix("sign_").replace(".", "_").split("_")[0]
        return Clip(name, frames, [np.array(faces, float).reshape(-1, 5) for faces in labels])

    return [clip(*entry) for entry in json.loads((folder / "faces.json").read_bytes()).items()]


class Composer:
    """Pastes heads from the validation part of a picture set onto faceless backgrounds."""

    def __init__(self, heads_from: str, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._backgrounds = _pictures("train/backgrounds")
        self._people = [sample for sample in _pictures(heads_from) if len(sample.boxes)]
        self._portraits = [
            sample
            for sample in self._people
            if len(sample.boxes) == 1 and not sample.ignored[0] and sizes_of(sample.boxes)[0] > 70
        ]

    def clip(
        self,
        name: str,
        size: tuple[int, int],
        length: int,
        face_sizes: list[float],
        speed: float = 0.03,
        pan: float = 0,
        noise: float = 3,
        gain: float = 1,
        clutter: int = 2,
        reveal: int = 1,
    ) -> Clip:
        """Heads, each in a column of its own, that appear in the clip's first half and sway.

        `speed` is the heads' greatest, in face sizes a frame, and `pan` the background's, in
        pixels a frame. `gain` dims the picture before `noise`, in grey levels, is added.
        `clutter` is how many faceless scraps of pictures of people move about behind the heads.
        A head comes into sight over `reveal` frames, as if from behind a door.
        """
        rng, (width, height) = self._rng, size
        picture = cv2.imread(str(self._backgrounds[rng.integers(len(self._backgrounds))].path))
        backdrop = cv2.resize(picture, (width + int(pan * length), height))
        grain = [
            (rng.standard_normal((height, width, 1), np.float32) * noise).astype("i2").repeat(3, 2)
            for _ in range(_NOISE_FIELDS)
        ]
        column, time, actors = width / len(face_sizes), np.arange(length), []
        for index, face_size in enumerate(face_sizes):
            head, mask, box = self._head(face_size)
            room = np.maximum(np.array([column, height]) - len(head), 0)
            sway = np.minimum(room / 2, face_size)
            middle = rng.uniform(sway, room - sway) + np.array([index * column, 0])
            angles = time[:, None] * speed * rng.uniform(0.5, 1, 2) + rng.uniform(0, 7, 2)
            path = np.minimum(middle + sway * np.sin(angles), np.array(size) - len(head))
            actors.append((head, mask, box, path.astype(int), rng.integers(1, length // 2)))

        scraps = []
        for _ in range(clutter):
            scrap, mask = self._scrap(height // 4)
            angles = time[:, None] * rng.uniform(0.01, 0.04, 2) + rng.uniform(0, 7, 2)
            path = (np.array(size) - len(scrap)) * (1 + np.sin(angles)) / 2
            scraps.append((scrap, mask, None, path.astype(int), 0))

        def frames() -> Iterator[Image]:
            for now in range(length):
                frame = backdrop[:, int(pan * now) :][:, :width].copy()
                for head, mask, _, path, enters in [*scraps, *actors]:
                    if now >= enters:
                        x, y = path[now]
                        under = frame[y : y + len(head), x : x + len(head)]
                        shown = mask.copy()
                        shown[:, len(head) * (now - enters + 1) // reveal :] = 0
                        under[:] = cv2.blendLinear(head, under, shown, 1 - shown)
                yield cv2.addWeighted(
                    frame, gain, grain[now % _NOISE_FIELDS], 1, 0, dtype=cv2.CV_8U
                )

        # A face that has yet to appear is labelled as one to ignore, with no area.
        labels = [
            np.array(
                [
                    (*(box[:2] + path[now]), *box[2:], 0) if now >= enters else (0, 0, 0, 0, 1)
                    for _, _, box, path, enters in actors
                ]
            )
            for now in range(length)
        ]
        return Clip(name, frames, labels)

    def interview(self, size: tuple[int, int], length: int, shake: float = 0) -> Clip:
        """A whole photograph whose people nod and gesture, as bends of the picture.

        `shake` is how far the camera wanders, in pixels.
        """
        rng = self._rng
        picture, labels = self._scene(size)
        faces = labels[:, :4]
        sizes, centres = sizes_of(faces), centres_of(faces)
        # Each head, and two hands under it, drags the picture around itself.
        hands = [centres + sizes[:, None] * (side, 2) for side in (-1, 1)]
        places, reaches = np.concatenate([centres, *hands]), np.tile(sizes, 3)
        swings = reaches * np.repeat([0.2, 0.45, 0.45], len(faces))
        grid = np.mgrid[: size[1], : size[0]][::-1].transpose(1, 2, 0).astype(np.float32, "C")
        pulls = np.exp(-np.square((grid[:, :, None] - places) / reaches[:, None]).sum(3) / 1.5)
        pulls = np.dstack([pulls, np.ones(size[::-1])]).astype(np.float32)
        rates = rng.uniform(0.02, 0.25, (3, pulls.shape[2], 2))
        waves = np.sin(
            np.arange(length)[:, None, None, None] * rates + rng.uniform(0, 7, rates.shape)
        )
        shifts = (waves.mean(1) * np.append(swings, shake)[:, None]).astype(np.float32)
        grain = rng.normal(0, 2, (_NOISE_FIELDS, *picture.shape)).astype("i2")

        def frames() -> Iterator[Image]:
            for now, shift in enumerate(shifts):
                bend = (pulls.reshape(-1, len(shift)) @ shift).reshape(grid.shape)
                frame = cv2.remap(
                    picture, grid - bend, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
                )
                yield cv2.add(frame, grain[now % _NOISE_FIELDS], dtype=cv2.CV_8U)

        x, y = centres_of(labels[:, :4]).clip(0, np.array(size) - 1).astype(int).T
        return Clip(
            "interview",
            frames,
            [labels + np.pad(pulls[y, x] @ s, ((0, 0), (0, 3))) for s in shifts],
        )

    def _scene(self, size: tuple[int, int]) -> tuple[Image, Array]:
        """Part of a photograph with one to three faces of 30 to 130 px, and its labels."""
        while True:
            sample = self._people[self._rng.integers(len(self._people))]
            sizes = sizes_of(sample.boxes)
            if len(sizes) > 3 or sample.ignored.any() or sizes.min() < 40:
                continue
            picture = cv2.imread(str(sample.path))
            zoom = max(size[0] / picture.shape[1], size[1] / picture.shape[0])
            picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            boxes = sample.boxes * zoom
            spare = np.array(picture.shape[1::-1]) - size
            x, y = (centres_of(boxes).mean(0) - np.array(size) / 2).clip(0, spare).astype(int)
            boxes[:, :2] -= x, y
            inside = (boxes[:, :2] > 10).all() and (boxes[:, :2] + boxes[:, 2:] + 10 < size).all()
            if inside and sizes.min() * zoom >= 30 and sizes.max() * zoom <= 130:
                return picture[y : y + size[1], x : x + size[0]], np.pad(boxes, ((0, 0), (0, 1)))

    def _head(self, face_size: float) -> tuple[Image, Array, Array]:
        """A square picture of a head, its soft oval mask, and the face's box within it."""
        sample = self._portraits[self._rng.integers(len(self._portraits))]
        box, side = sample.boxes[0], int(1.7 * face_size)
        zoom = face_size / sizes_of(sample.boxes)[0]
        extent = round(side / zoom)
        centre = (box[:2] + box[2:] / 2).tolist()
        head = cv2.getRectSubPix(cv2.imread(str(sample.path)), (extent, extent), centre)
        head = cv2.resize(head, (side, side), interpolation=cv2.INTER_AREA)
        return head, _oval(side), np.array([*(side - box[2:] * zoom) / 2, *box[2:] * zoom])

    def _scrap(self, side: int) -> tuple[Image, Array]:
        """A square of what lies under some portrait's face, and its mask."""
        while True:
            sample = self._portraits[self._rng.integers(len(self._portraits))]
            x, y, _, height = sample.boxes[0].astype(int).clip(0)
            below = cv2.imread(str(sample.path))[y + height * 5 // 4 :, x:][:height, :height]
            if min(below.shape[:2]) > height / 2:
                return cv2.resize(below, (side, side), interpolation=cv2.INTER_AREA), _oval(side)


def _oval(side: int) -> Array:
    y, x = np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    return np.clip((1 - np.hypot(x * 1.15, y)) * 6, 0, 1).astype(np.float32)


def _pictures(name: str) -> list[Sample]:
    return read_dataset(DATA / name).part(held_out=True).samples
