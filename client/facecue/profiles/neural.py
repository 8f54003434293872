"""`fast` and `accurate`: from each target's description, by PCA, FLD and SVM, to a face."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from facecue.profiles.base import NO_DETECTIONS, Detections, Profile, SearchSettings
from facecue.profiles.classifiers import Linear, TwoStage, probability
from facecue.stats import Stats
from facecue_common.arrays import Array
from facecue_common.boxes import merge
from facecue_common.errors import ServerError
from facecue_common.model_files import Model
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets

#: Saliency beyond this adds nothing to a score, so that the classifier can always overrule it.
FULL_SALIENCY = 2.5
#: The columns of what is read off a description, after which come its features for the classifier.
#: Lengths are along the window's own axes, in units of the target's size.
BOX, QUALITY, YAW, LANDMARKS, FEATURES = slice(4), 4, 5, slice(6, 16), slice(16, None)


class NeuralProfile(Profile):
    DEFAULT_ATTENTION = "learned"
    DESCRIBED = True
    ODDS_TO_START = 2

    def __init__(self, model: Model, settings: SearchSettings) -> None:
        super().__init__(model, settings)
        parts = model.parts
        self._read = Linear.side_by_side([Linear.from_part(parts[n]) for n in ("pose", "pca")])
        self._classifier = TwoStage.from_parts(parts, "classifier")
        self._gains = parts["score"].arrays["weights"].tolist()
        self._bias = float(parts["score"].arrays["bias"])
        self._gives = set(parts["pose"].settings["gives"])

    def find(self, picture: Pyramid, batches: Iterable[Targets], stats: Stats) -> Detections:
        judged = [(batch, *self._judge(batch, stats)) for batch in batches if len(batch)]
        if len(judged) < 2:
            return self._merged(*judged[0]) if judged else NO_DETECTIONS
        targets, readings, logits = zip(*judged, strict=True)
        return self._merged(
            Targets.join(targets), np.concatenate(readings), [x for own in logits for x in own]
        )

    def find_together(
        self, pictures: Sequence[Pyramid], targets: Sequence[Targets], stats: Stats
    ) -> list[Detections]:
        if not (every := Targets.join(targets)):
            return [NO_DETECTIONS] * len(targets)
        readings, logits = self._judge(every, stats)
        spans = pairwise([0, *accumulate(map(len, targets))])
        return [
            self._merged(own, readings[start:end], logits[start:end])
            for own, (start, end) in zip(targets, spans, strict=True)
        ]

    def _judge(self, targets: Targets, stats: Stats) -> tuple[Array, list[float]]:
        """What is read off each description, and a logit: minus infinity where the FLD rejects."""
        if targets.descriptions is None or targets.descriptions.shape[1] != len(self._read.weights):
            raise ServerError("the server does not describe targets for this model: upgrade it")
        readings = self._read(targets.descriptions.astype(float))
        margins = self._classifier(readings[:, FEATURES], stats).tolist()
        (gain, by_saliency, by_quality), bias = self._gains, self._bias
        # Plain Python: a picture has too few targets for NumPy to pay. Rounded, because the last
        # bits of a matrix product depend on the size of its batch.
        return readings, [
            round(gain * m + by_saliency * min(s, FULL_SALIENCY) + by_quality * q + bias, 8)
            if m > -math.inf
            else m
            for m, s, q in zip(
                margins, targets.saliencies.tolist(), readings[:, QUALITY].tolist(), strict=True
            )
        ]

    def _merged(self, targets: Targets, readings: Array, logits: list[float]) -> Detections:
        ranks = np.array(logits)
        alive = (ranks > -math.inf).nonzero()[0]
        if not len(alive):
            return NO_DETECTIONS
        boxes = np.array(boxes_of(targets, readings))
        kept = alive.take(merge(boxes.take(alive, 0), ranks.take(alive)))
        readings, yaws, landmarks = readings.take(kept, 0), None, None
        if "yaw" in self._gives:
            yaws = np.maximum(np.minimum(readings[:, YAW], 90), -90)
        if "landmarks" in self._gives:
            rows = targets.rows.take(kept, 0).astype(float)
            axes = rows[:, 2] * np.exp(1j * targets.rolls.take(kept).astype(float))
            landmarks = readings[:, LANDMARKS].view(complex) * axes[:, None] + rows[:, :2].view(
                complex
            )
        return Detections(boxes.take(kept, 0), probability(ranks.take(kept)), yaws, None, landmarks)


def boxes_of(targets: Targets, readings: Array) -> list[tuple[float, float, float, float]]:
    """The box around each face, which is taken to be an ellipse that rolls with its window."""
    boxes = []
    for (x, y, size, _, _), roll, (dx, dy, wide, high) in zip(
        targets.rows.tolist(), targets.rolls.tolist(), readings[:, BOX].tolist(), strict=True
    ):
        cos, sin = size * math.cos(roll), size * math.sin(roll)
        wide, high = math.exp(wide), math.exp(high)
        width, height = math.hypot(wide * cos, high * sin), math.hypot(wide * sin, high * cos)
        x, y = x + cos * dx - sin * dy, y + sin * dx + cos * dy
        boxes.append((x - width / 2, y - height / 2, width, height))
    return boxes
