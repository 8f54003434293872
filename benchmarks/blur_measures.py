"""Judge a blurred copy by comparing its pixels with the original's."""

import numpy as np

from facecue_common.arrays import Array, Image
from facecue_common.boxes import centred, centres_of

#: A face is covered if this share of the middle two thirds of its box has changed.
COVERED = 0.85
#: Faces count from this length of their box's longer side.
SMALLEST = 20


def changed(original: Image, copy: Image) -> Array:
    return (np.atleast_3d(original) != np.atleast_3d(copy)).any(axis=2)


def areas(boxes: Array, scale: float) -> list[tuple[slice, slice]]:
    """The rows and columns of boxes that are scaled about their centres."""
    scaled = centred(centres_of(boxes), boxes[:, 2:] * scale)
    edges = np.hstack([scaled[:, :2], scaled[:, :2] + scaled[:, 2:]]).round().clip(0).astype(int)
    return [np.s_[top:bottom, left:right] for left, top, right, bottom in edges.tolist()]


def covered(mask: Array, boxes: Array) -> Array:
    """For each box. One whose middle is outside the picture has nothing to show."""
    parts = (mask[area] for area in areas(boxes, 2 / 3))
    return np.array([part.sum() >= COVERED * part.size for part in parts], bool)


def away_from(boxes: Array, shape: tuple[int, ...]) -> Array:
    """The pixels outside the boxes grown to three times their size."""
    mask = np.ones(shape[:2], bool)
    for area in areas(boxes, 3):
        mask[area] = False
    return mask


def counted(boxes: Array) -> Array:
    return boxes[boxes[:, 2:].max(axis=1, initial=0) >= SMALLEST]


class Tally:
    """Over the pictures or frames that it is given."""

    def __init__(self) -> None:
        self.faces, self.showing, self._elsewhere = 0, [], []

    def add(self, mask: Array, wanted: Array, labelled: Array) -> None:
        self.showing += [len(self._elsewhere)] * int((~covered(mask, wanted)).sum())
        self.faces += len(wanted)
        self._elsewhere.append((mask & away_from(labelled, mask.shape)).mean())

    @property
    def covered(self) -> int:
        return self.faces - len(self.showing)

    @property
    def elsewhere(self) -> float:
        return float(np.mean(self._elsewhere))
