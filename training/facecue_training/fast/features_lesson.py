"""Teach the window filters to tell faces from false targets, with box and yaw as side tasks."""

import numpy as np
import torch
from torch.nn import functional

from facecue_common.arrays import Array
from facecue_training.fast import augment
from facecue_training.fast.corpus import Corpus
from facecue_training.fast.network import Layer, Learner, Network

#: A window is `SIDE` pixels across and spans `CONTEXT` times the face's size.
SIDE = 48
CONTEXT = 1.9
LAYERS = (
    Layer(32, kernel=4, stride=2),
    Layer(48, stride=2),
    Layer(48),
    Layer(96, stride=2),
    Layer(96),
    Layer(128, stride=2),
    Layer(128, padding=0),
)

_FACES, _FALSE, _REPLAYED = 52, 58, 18
_HARD_A_STEP = 4
_YAW_UNIT = 45
#: Yaw estimated from keypoints reads profiles low, so past this it is only a lower bound.
_ESTIMATE_LIMIT = 45


class FeaturesLesson:
    def __init__(self, corpus: Corpus, steps: int, rng: np.random.Generator) -> None:
        self._corpus, self._rng = corpus, rng
        self.learner = Learner(Network(LAYERS, 6), steps)

    def step(self, false_targets: Array, hard: Array) -> tuple[float, Array]:
        """Learn from one batch; return the loss and the false targets that were hardest."""
        spots, rows, boxes, views = self.batch(false_targets, hard)
        outputs = self.learner.predict(views).view(len(views), -1)
        truth = (torch.arange(len(views)) < _FACES).float()
        loss = functional.binary_cross_entropy_with_logits(outputs[:, 0], truth * 0.996 + 0.002)
        loss += 2 * functional.smooth_l1_loss(
            outputs[:_FACES, 1:5], torch.from_numpy(boxes), beta=0.05
        )
        loss += 0.4 * self._yaw_loss(outputs[:_FACES, 5], rows, spots["mirror"][:_FACES])
        fresh = outputs[_FACES : _FACES + _FALSE, 0].detach().numpy()
        return self.learner.descend(loss), spots[_FACES + np.argsort(-fresh)[:_HARD_A_STEP]]

    def batch(self, false_targets: Array, hard: Array) -> tuple[Array, Array, Array, Array]:
        """Spots, the faces' corpus rows, their box corrections, and views; faces come first."""
        corpus, rng = self._corpus, self._rng
        faces, rows = corpus.draw_faces(_FACES, rng)
        spots = np.concatenate(
            [faces, rng.choice(false_targets, _FALSE), rng.choice(hard, _REPLAYED)]
        )
        count, nominal = len(spots), SIDE / CONTEXT
        jitter = rng.choice((1, 1.9), count, p=(0.75, 0.25)) * np.where(
            np.arange(count) < _FACES, 1, 0.6
        )
        sizes = nominal * np.exp(0.11 * jitter * rng.normal(size=count).clip(-2.2, 2.2))
        shifts = 0.07 * jitter[:, None] * rng.normal(size=(count, 2)).clip(-2.2, 2.2)
        places = SIDE / 2 + nominal * shifts
        matrices = augment.view_matrices(spots, sizes, places, rng)
        views = np.zeros((count, SIDE, SIDE, 3), np.uint8)
        augment.render(corpus, spots, matrices, views)
        augment.occlude(views, places, sizes, views, rng)
        augment.degrade(views, spots, sizes, rng)
        # Picture edges, up to the middle of the face.
        for index in np.flatnonzero(rng.random(count) < 0.14):
            for turns in rng.integers(4, size=rng.choice((1, 1, 2, 6))):
                np.rot90(views[index], turns)[: rng.integers(4, int(SIDE * 0.48))] = 0
        sides = corpus.boxes[rows, 2:] / np.linalg.norm(matrices[:_FACES, :, :2], axis=1)
        boxes = np.column_stack([shifts[:_FACES], np.log(sides / nominal)])
        return spots, rows, boxes.astype(np.float32), views

    def _yaw_loss(self, predicted: torch.Tensor, rows: Array, mirrors: Array) -> torch.Tensor:
        yaws, estimated = self._corpus.yaws[rows] * mirrors, self._corpus.yaw_estimated[rows]
        weights = np.where(np.isnan(yaws), 0, np.where(estimated, 0.6, 3))
        yaws = np.nan_to_num(yaws)
        errors = predicted - torch.from_numpy(yaws / _YAW_UNIT).float()
        degrees = predicted.detach().numpy() * _YAW_UNIT
        beyond = (degrees * np.sign(yaws) > np.abs(yaws)) & (np.abs(degrees) < 90)
        weights[estimated & (np.abs(yaws) > _ESTIMATE_LIMIT) & beyond] = 0
        losses = functional.smooth_l1_loss(
            errors, torch.zeros_like(errors), beta=0.15, reduction="none"
        )
        return (losses * torch.from_numpy(weights).float()).mean()
