"""The test sets, decoded once, and the figures that each gives."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from facecue import Detector
from facecue_common.arrays import Array, Image
from facecue_common.boxes import centred, centres_of
from facecue_training.datasets import Sample, read_dataset
from facecue_training.scoring import Judged, average_precision, landmark_errors
from pages import DATA, FULL
from peers import Detect

Change = Callable[[Image, Sample], tuple[Image, Sample]]
#: The landmark set's crops are tight, so they are set in a grey margin of this many pixels.
MARGIN = 53


def ours(profile: str, **settings) -> Detect:
    return Detector(profile, threads=1, threshold=0, **settings).detect


@cache
def pictures(name: str) -> list[tuple[Image, Sample]]:
    folder = next((f for f in (DATA / "test" / name, FULL / "test" / name) if f.is_dir()), None)
    if folder is None:
        raise SystemExit(f"there is no test set {name} in {DATA} or in {FULL}")
    return [(cv2.imread(str(sample.path)), sample) for sample in read_dataset(folder).samples]


def judged(name: str, detect: Detect, change: Change | None = None) -> list[Judged]:
    shown = (change(*picture) if change else picture for picture in pictures(name))
    return [Judged.of(sample, detect(image)) for image, sample in shown]


def wider_ap(found: list[Judged], level: str) -> float:
    """A face counts for the levels that its label lists, and is ignored for the others."""
    coco = json.loads((FULL / "test" / "wider" / "labels.json").read_bytes())
    names = {image["id"]: image["file_name"].split("/")[-1] for image in coco["images"]}
    counted = {
        (names[face["image_id"]], *face["bbox"])
        for face in coco["annotations"]
        if level in face["levels"]
    }

    def at_level(sample: Sample) -> Sample:
        keys = [(sample.path.name, *box) for box in sample.boxes.tolist()]
        return replace(sample, ignored=np.array([key not in counted for key in keys], bool))

    return average_precision(replace(one, sample=at_level(one.sample)) for one in found)


def landmark_error(detect: Detect) -> float:
    return float(np.median(landmark_errors(judged("landmarks", detect, _with_margin))))


def turned(degrees: Callable[[Sample], float]) -> Change:
    """Turn each picture anticlockwise, on a canvas that holds it whole. Faces are ellipses."""

    def turn(image: Image, sample: Sample) -> tuple[Image, Sample]:
        linear, extent = (
            cv2.getRotationMatrix2D((0, 0), degrees(sample), 1)[:, :2],
            image.shape[1::-1],
        )
        canvas = np.abs(linear) @ extent
        offset = (canvas - linear @ extent) / 2
        image = cv2.warpAffine(image, np.column_stack([linear, offset]), canvas.astype(int))
        sides: Array = np.sqrt(sample.boxes[:, 2:] ** 2 @ (linear**2).T)
        boxes = centred(centres_of(sample.boxes) @ linear.T + offset, sides)
        return image, replace(sample, boxes=boxes)

    return turn


def _with_margin(image: Image, sample: Sample) -> tuple[Image, Sample]:
    image = cv2.copyMakeBorder(image, *[MARGIN] * 4, cv2.BORDER_CONSTANT, value=(128,) * 3)
    boxes = sample.boxes + np.array([MARGIN, MARGIN, 0, 0])
    return image, replace(sample, boxes=boxes, landmarks=sample.landmarks + MARGIN)
