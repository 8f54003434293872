"""`fast` and `accurate`: from each target's description, by PCA, FLD and SVM, to a face."""

import cmath
import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TypeAlias

import numpy as np

from facecue.profiles.base import NO_DETECTIONS, Detections, Profile, SearchSettings
from facecue.profiles.classifiers import Linear, TwoStage
from facecue.stats import Stats
from facecue_common.arrays import Array
from facecue_common.boxes import merged
from facecue_common.errors import ServerError
from facecue_common.model_files import Model
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets

#: The columns of what is read off a description, after which come its features for the classifier.
#: Lengths are along the window's own axes, in units of the target's size.
BOX, QUALITY, YAW, LANDMARKS, FEATURES = slice(4), 4, 5, slice(6, 16), slice(16, None)
_POINTS = range(LANDMARKS.start, LANDMARKS.stop, 2)

_Box: TypeAlias = tuple[float, float, float, float]
#: A box and its logit, its window's centre and x axis as x + iy, and what was read off the window.
_Candidate: TypeAlias = tuple[_Box, float, complex, complex, list[float]]


class NeuralProfile(Profile):
    DEFAULT_ATTENTION = "learned"
    DESCRIBED = True
    ODDS_TO_START = 2
    SMALLEST_KEPT = 16

    def __init__(self, model: Model, settings: SearchSettings) -> None:
        super().__init__(model, settings)
        parts = model.parts
        self._read = Linear.side_by_side([Linear.from_part(parts[n]) for n in ("pose", "pca")])
        self._classifier = TwoStage.from_parts(parts, "classifier")
        self._gains = parts["score"].arrays["weights"].tolist()
        self._bias = float(parts["score"].arrays["bias"])
        self._full_saliency = float(parts["score"].settings["full_saliency"])
        self._gives = set(parts["pose"].settings["gives"])

    def find(self, picture: Pyramid, batches: Iterable[Targets], stats: Stats) -> Detections:
        return self._merged([row for batch in batches for row in self._judge(batch, stats)])

    def find_together(
        self, pictures: Sequence[Pyramid], targets: Sequence[Targets], stats: Stats
    ) -> list[Detections]:
        judged = iter(self._judge(Targets.join(targets), stats))
        return [self._merged(islice(judged, len(own))) for own in targets]

    def _judge(self, targets: Targets, stats: Stats) -> list[_Candidate | None]:
        """None where the FLD rejects. Plain Python: a picture has too few targets for NumPy."""
        if not targets:
            return []
        if targets.descriptions is None or targets.descriptions.shape[1] != len(self._read.weights):
            raise ServerError("the server does not describe targets for this model: upgrade it")
        readings = self._read(targets.descriptions.astype(float))
        (gain, by_saliency, by_quality), judged = self._gains, list[_Candidate | None]()
        for margin, (x, y, size, _, saliency), roll, pose in zip(
            self._classifier(readings[:, FEATURES], stats).tolist(),
            targets.rows.tolist(),
            targets.rolls.tolist(),
            readings[:, : FEATURES.start].tolist(),
            strict=True,
        ):
            if not margin > -math.inf:
                judged.append(None)
                continue
            logit = gain * margin + by_saliency * min(saliency, self._full_saliency)
            # Rounded, because the last bits of a matrix product depend on the size of its batch.
            logit = round(logit + by_quality * pose[QUALITY] + self._bias, 8)
            centre, axis = complex(x, y), cmath.rect(size, roll)
            judged.append((_box(centre, axis, *pose[BOX]), logit, centre, axis, pose))
        return judged

    def _merged(self, judged: Iterable[_Candidate | None]) -> Detections:
        if not (candidates := list(filter(None, judged))):
            return NO_DETECTIONS
        boxes, scores, yaws, landmarks = [], [], [], []
        for index in merged([c[0] for c in candidates], [c[1] for c in candidates]):
            box, logit, centre, axis, pose = candidates[index]
            boxes.append(box)
            scores.append(0.5 + 0.5 * math.tanh(logit / 2))
            yaws.append(min(max(pose[YAW], -90), 90))
            landmarks.append([complex(pose[n], pose[n + 1]) * axis + centre for n in _POINTS])
        return Detections(
            np.array(boxes),
            np.array(scores),
            np.array(yaws) if "yaw" in self._gives else None,
            landmarks=np.array(landmarks) if "landmarks" in self._gives else None,
        )


def boxes_of(targets: Targets, readings: Array) -> list[_Box]:
    """The box around each target's face."""
    return [
        _box(complex(x, y), cmath.rect(size, roll), *reading)
        for (x, y, size, _, _), roll, reading in zip(
            targets.rows.tolist(), targets.rolls.tolist(), readings[:, BOX].tolist(), strict=True
        )
    ]


def _box(centre: complex, axis: complex, dx: float, dy: float, wide: float, high: float) -> _Box:
    """A face is taken to be an ellipse that rolls with its window."""
    cos, sin, wide, high = axis.real, axis.imag, math.exp(wide), math.exp(high)
    width, height = math.hypot(wide * cos, high * sin), math.hypot(wide * sin, high * cos)
    centre += complex(dx, dy) * axis
    return centre.real - width / 2, centre.imag - height / 2, width, height
