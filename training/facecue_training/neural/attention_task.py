"""Teach the attention network where faces are, and collect the places that fool it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from facecue_common.arrays import Array
from facecue_common.model_files import Part
from facecue_server.attention.anchors import ANCHORS, OUTPUTS, WIDTH_MULTIPLE
from facecue_training.neural import augment
from facecue_training.neural.anchor_labels import (
    EITHER,
    FACE,
    GRID,
    NONE,
    SIDE,
    SMALLEST,
    label_anchors,
)
from facecue_training.neural.corpus import SPOT, Corpus, draw
from facecue_training.neural.designs import Layer
from facecue_training.neural.export import LEVELS, with_head
from facecue_training.neural.learning import Task
from facecue_training.neural.network import Network

_FACES, _ANYWHERE, _REPLAYED = 38, 14, 12
_FALSE_TARGETS_A_STEP, _FALSE_TARGETS_KEPT = 10, 300_000
#: Faces are shown up to this size: larger ones are left to the next octave.
_LARGEST = 88
#: A face is drawn in proportion to how badly it was last missed, within these.
_HARDNESS, _UNSEEN = (0.12, 0.6), 0.4


class AttentionTask(Task):
    """Its `mistakes` are the spots of false targets."""

    ROUND_STEPS = 1000

    def __init__(self, corpus: Corpus, layers: Sequence[Layer]) -> None:
        self._corpus = corpus
        self.network = Network(layers, len(ANCHORS) * OUTPUTS)
        with torch.no_grad():
            self.network.head.weight *= 0.1
            self.network.head.bias.view(-1, OUTPUTS)[:] = torch.tensor([-4.0, 0, 0, 0])
        self._earlier = self._replayed = np.zeros(0, SPOT)
        self._known = 0
        self.missed = np.full(len(corpus.weights), _UNSEEN, np.float32)

    @property
    def mistakes(self) -> Array:
        return np.concatenate([self._earlier, self._replayed[self._known :]])[-_FALSE_TARGETS_KEPT:]

    @mistakes.setter
    def mistakes(self, spots: Array) -> None:
        self._earlier = spots

    def start_round(self, number: int, rng: np.random.Generator) -> None:
        corpus, self._earlier = self._corpus, self.mistakes
        corpus.load(number)
        anywhere = corpus.draw_anywhere(200, rng, corpus.has_faceless_pictures)
        loaded = self._earlier[corpus.loaded[self._earlier["picture"]]]
        self._replayed = np.concatenate([anywhere, loaded])
        self._known = len(self._replayed)

    def losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        rows, spots, matrices, views = self._batch(rng)
        labels = label_anchors(self._corpus, spots, matrices)
        outputs = self.network(views).view(len(views), -1, OUTPUTS)
        answers, fresh = outputs.detach().numpy(), _FACES + _ANYWHERE
        found = self._false_targets(spots, matrices, answers[:fresh], labels.kinds[:fresh])
        self._replayed = np.concatenate([self._replayed, found])

        logits, positive = outputs[..., 0], labels.kinds == FACE
        chances, truth = logits.sigmoid(), torch.from_numpy(positive).float()
        errors = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
        counted = (labels.kinds != EITHER) | labels.astray(answers[..., 1:])
        errors = errors * (chances - truth).abs() * torch.from_numpy(counted)
        # An anchor that need not answer must still point well, as far as it does answer.
        likely, near = chances.detach().numpy(), labels.rows >= 0
        placing = functional.smooth_l1_loss(
            outputs[..., 1:][torch.from_numpy(near)],
            torch.from_numpy(labels.offsets[near]),
            beta=0.05,
            reduction="none",
        ).sum(dim=1) * torch.from_numpy(np.maximum(likely, positive)[near])

        own = (labels.rows[:_FACES] == rows[:, None]) & positive[:_FACES]
        shown, best = own.any(axis=1), (likely[:_FACES] * own).max(axis=1)
        self.note_missed(rows[shown], 1 - best[shown])
        faces = truth.sum() + 1
        return {"face": errors.sum() / faces, "place": placing.sum() / faces}

    def export(self, seed: int) -> dict[str, Part]:
        rng = np.random.default_rng(seed)
        self.start_round(0, rng)
        views = np.vstack([self._batch(rng)[-1] for _ in range(8)])
        graph = with_head(self.network, views, WIDTH_MULTIPLE, OUTPUTS)
        return {"attention": Part(LEVELS, graph=graph)}

    def _batch(self, rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
        """The faces' rows; then spots, matrices and views of them, anywhere and false targets."""
        corpus = self._corpus
        rows = corpus.loaded_faces
        odds = corpus.weights[rows] * self.missed[rows].clip(*_HARDNESS)
        rows = rows[draw(np.cumsum(odds), _FACES, rng)]
        others = corpus.draw_anywhere(_ANYWHERE, rng), rng.choice(self._replayed, _REPLAYED)
        spots = np.concatenate([corpus.spots_on(rows, rng), *others])
        count = len(spots)
        largest = np.clip(2.3 * spots["size"], SMALLEST, _LARGEST)
        sizes = SMALLEST * (largest / SMALLEST) ** rng.random(count)
        sizes[_FACES : _FACES + _ANYWHERE] = 32
        places = rng.uniform(0.06, 0.94, (count, 2)) * SIDE
        places[_FACES:] = rng.uniform(0.3, 0.7, (count - _FACES, 2)) * SIDE
        views = np.zeros((count, SIDE, SIDE, 3), np.uint8)
        # Small pictures leave much of a view empty: put scenery behind most of them.
        if n := _FACES * 2 // 3 * corpus.has_faceless_pictures:
            scenery = corpus.draw_anywhere(n, rng, faceless=True)
            matrices = augment.view_matrices(
                scenery, np.full(n, 40), np.full((n, 2), SIDE / 2), rng
            )
            augment.render(corpus.pyramids_of(scenery), matrices, views[:n])
        matrices = augment.view_matrices(spots, sizes, places, rng)
        augment.render(corpus.pyramids_of(spots), matrices, views, over=n)
        augment.occlude(views[:_FACES], places, sizes, views[-_REPLAYED:], rng)
        augment.degrade(views, spots, np.minimum(sizes, 48), augment.SWAPPED_SHARE, rng)
        return rows, spots, matrices, views

    def _false_targets(self, spots: Array, matrices: Array, outputs: Array, kinds: Array) -> Array:
        """The strongest wrong answers, at most one a view, as spots clear of every labelled box."""
        corpus = self._corpus
        logits = np.where(kinds == NONE, outputs[..., 0], -np.inf)
        view = np.argsort(-logits.max(axis=1))[:_FALSE_TARGETS_A_STEP]
        anchor = logits[view].argmax(axis=1)
        answers, grid, matrices = outputs[view, anchor].clip(-1, 1), GRID[anchor], matrices[view]
        places = grid[:, :2] + answers[:, 1:3] * grid[:, 2:]
        found = spots[view]
        found["centre"] = (matrices[..., :2] @ places[..., None])[..., 0] + matrices[..., 2]
        steps = np.sqrt(np.abs(np.linalg.det(matrices[..., :2])))
        found["size"] = grid[:, 2] * np.exp(answers[:, 3]) * steps
        inside = (found["centre"] > 0) & (found["centre"] < corpus.extents[found["picture"]])
        keep = inside.all(axis=1) & (found["size"] > 14)
        spot, row = corpus.boxes_in(found["picture"])
        ratios = corpus.sizes[row] / found["size"][spot]
        distances = np.abs(corpus.centres[row] - found["centre"][spot]).max(axis=1)
        close = distances < 0.55 * np.maximum(corpus.sizes[row], found["size"][spot])
        keep[spot[close & (ratios > 0.45) & (ratios < 2.2)]] = False
        return found[keep]
