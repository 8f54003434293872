"""What every reader gives."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facecue_common.arrays import Array

VALIDATION_SHARE = 0.1


@dataclass(frozen=True)
class Label:
    """One box; `Sample` explains the fields."""

    box: tuple[float, float, float, float]
    ignored: bool = False
    yaw: float = np.nan
    group: str = ""
    landmarks: tuple[tuple[float, float], ...] = ((np.nan, np.nan),) * 5


def bounds(outline: Array) -> tuple[float, float, float, float]:
    """The x, y, width and height around (n, 2) points."""
    return (*outline.min(axis=0).tolist(), *np.ptp(outline, axis=0).tolist())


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
    #: (n,) a label to report recall by, or "".
    groups: Array
    #: (n, 5, 2) points in the order of `Face.landmarks`, NaN where unknown.
    landmarks: Array

    @classmethod
    def of(cls, path: Path, labels: Collection[Label] = ()) -> "Sample":
        """Boxes without area, which a stray click leaves, and repeated boxes are dropped."""
        labels = list({label.box: label for label in labels if min(label.box[2:]) > 0}.values())
        return cls(
            path,
            np.array([label.box for label in labels], float).reshape(-1, 4),
            np.array([label.ignored for label in labels], bool),
            np.array([label.yaw for label in labels], float),
            np.array([label.group for label in labels], str),
            np.array([label.landmarks for label in labels], float).reshape(-1, 5, 2),
        )

    @property
    def yaw_estimated(self) -> Array:
        """(n,) true where a yaw comes with keypoints, so is taken to be estimated from them."""
        return ~np.isnan(self.yaws + self.landmarks.sum(axis=(1, 2)))

    @property
    def held_out(self) -> bool:
        """Whether the picture belongs to the validation part, which depends on its name alone."""
        return zlib.crc32(self.path.name.encode()) % 1000 < 1000 * VALIDATION_SHARE
