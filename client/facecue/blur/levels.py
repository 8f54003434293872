"""Which detections are worth hiding. `benchmarks/blur_levels.py` fits the numbers to the model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from facecue.face import Face
from facecue_common.arrays import Array

#: What scores less than this is not even noted as a near miss.
FLOOR = 0.02
#: What is more likely a face than not is hidden, whatever its size.
LIKELY = 0.5
#: What scores this much is a face wherever it is, and shows what faces in its picture are like.
SURE = 0.9
#: Nothing else in the picture can count against a face that scores this much and is not turned.
_GOOD = 0.7
#: A face is turned if it is this many degrees from upright, and from the picture's sure faces.
_TURNED = 50
#: Faces are alike if their sizes are within this ratio.
_ALIKE = 1.5
#: Under this many pixels a face quickly gets harder to know, so hiding it is worth less.
_KNOWABLE = 24
_IS_TURNED = 2


@dataclass(frozen=True)
class Levels:
    #: Of the `signs`, toward the logit of a chance.
    weights: Sequence[float]
    #: The odds that a face needs to be hidden, for each share of the picture that its box takes.
    price: float
    #: The size of the part of a cover that hides everything, over the size of the face.
    margin: float
    #: Faces left showing: in any picture, and for each small face, doubt and faint near miss.
    unseen: Sequence[float]

    def chances(self, faces: Sequence[Face]) -> list[float]:
        """That each of a picture's detections is a face, given the others."""
        if not faces:
            return []
        read, scores = signs(faces), np.array([face.score for face in faces])
        chances = 1 / (1 + np.exp(-read @ self.weights))
        trusted = scores >= np.where(read[:, _IS_TURNED], SURE, _GOOD)
        return np.maximum(chances, scores * trusted).tolist()

    def needed(self, size: float, pixels: int) -> float:
        """The chance from which a face of this size is hidden, in a picture of so many pixels."""
        odds = self.price * size**2 / pixels / worth(size)
        return min(odds / (1 + odds), LIKELY)


def worth(size: float) -> float:
    """How much it matters that a face of this size shows, from 0 to 1."""
    return min(size / _KNOWABLE, 1) ** 4


def signs(faces: Sequence[Face]) -> Array:
    """(n, 7) of what a score leaves out: false alarms are mostly turned, large or out of scale."""
    scores, rolls, sizes = np.array(
        [(face.score, face.roll or 0, face.box[2] * face.box[3]) for face in faces], float
    ).T
    sure, sizes, turns = scores >= SURE, np.log(sizes.clip(1)) / 2, np.exp(1j * np.radians(rolls))
    # A picture that lies on its side is known by its faces.
    usual = np.angle((turns * scores**8).sum() + 0.01)
    off = np.minimum(abs(np.angle(turns)), abs(np.angle(turns * np.exp(-1j * usual))))
    known = np.sort(sizes[sure])
    low, high = (np.searchsorted(known, sizes + side * np.log(_ALIKE)) for side in (-1, 1))
    scores = scores.clip(1e-3, 1 - 1e-3)
    return np.column_stack(
        [
            np.ones(len(faces)),
            np.log(scores / (1 - scores)),
            off > np.radians(_TURNED),
            (np.log(_KNOWABLE) - sizes).clip(0),
            (sizes - np.log(_KNOWABLE)).clip(0, 2),
            np.log1p(high - low - sure),
            (sizes - known[-1]).clip(0, 2) if len(known) else 0 * sizes,
        ]
    )


LEVELS = Levels(**json.loads(files(__package__).joinpath("levels.json").read_bytes()))
