"""Labelled pictures."""

import json
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facecue_common.arrays import Array

VALIDATION_SHARE = 0.1


@dataclass(frozen=True)
class Sample:
    """One picture and its n labelled faces."""

    path: Path
    #: (n, 4) x, y, width, height.
    boxes: Array
    #: (n,) true where a box is neither a face to find nor a place to take negatives from.
    ignored: Array
    #: (n,) degrees, NaN where unknown.
    yaws: Array
    #: (n,) true where the yaw comes with keypoints, and so is taken to be estimated from them.
    yaw_estimated: Array
    #: (n,) a label to report recall by, or "".
    groups: Array

    @property
    def held_out(self) -> bool:
        """Whether the picture belongs to the validation part, which depends on its name alone."""
        return zlib.crc32(self.path.name.encode()) % 1000 < 1000 * VALIDATION_SHARE


@dataclass(frozen=True)
class Dataset:
    """The pictures of one folder."""

    name: str
    samples: list[Sample]

    def part(self, *, held_out: bool) -> "Dataset":
        """The validation part, or the rest."""
        return Dataset(self.name, [s for s in self.samples if s.held_out == held_out])


def read_dataset(folder: Path) -> Dataset:
    """Read a folder with a COCO `labels.json`."""
    coco = json.loads((folder / "labels.json").read_bytes())
    by_picture = defaultdict(list)
    for annotation in coco["annotations"]:
        by_picture[annotation["image_id"]].append(annotation)
    samples = []
    for picture in coco["images"]:
        faces = by_picture[picture["id"]]
        samples.append(
            Sample(
                folder / picture["file_name"],
                np.array([face["bbox"] for face in faces], float).reshape(-1, 4),
                np.array([face.get("iscrowd", 0) for face in faces], bool),
                np.array([face.get("yaw", np.nan) for face in faces], float),
                np.array(["keypoints" in face for face in faces], bool),
                np.array([face.get("group", "") for face in faces], str),
            )
        )
    return Dataset(folder.resolve().name, samples)
