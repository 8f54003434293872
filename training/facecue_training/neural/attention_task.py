"""Teach the attention network where faces are, and collect the places that fool it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from facecue_common.arrays import Array
from facecue_common.model_files import Part
from facecue_server.attention.anchors import ANCHORS, CELL, OUTPUTS, WIDTH_MULTIPLE
from facecue_training.neural import augment
from facecue_training.neural.corpus import SPOT, Corpus
from facecue_training.neural.designs import Layer
from facecue_training.neural.export import LEVELS, with_head
from facecue_training.neural.learning import Task
from facecue_training.neural.network import Network

_SIDE = 140
_FACES, _ANYWHERE, _REPLAYED = 38, 14, 12
_FALSE_TARGETS_A_STEP, _FALSE_TARGETS_KEPT = 10, 300_000
#: Faces are shown between these sizes; an anchor answers for sizes within `_REACH` of its own.
_SMALLEST, _LARGEST, _REACH = 17, 104, 1.65


def _anchor_grid() -> Array:
    """(m, 3) x, y and size of a view's anchors, in the order of the network's outputs."""
    rows, columns = np.mgrid[:_SIDE:CELL, :_SIDE:CELL].reshape(2, -1)
    return (np.stack([columns, rows, 0 * rows], 1)[:, None] + ANCHORS).reshape(-1, 3)


_GRID = _anchor_grid()


class AttentionTask(Task):
    """Its `mistakes` are the spots of false targets."""

    ROUND_STEPS = 700

    def __init__(self, corpus: Corpus, layers: Sequence[Layer]) -> None:
        self._corpus = corpus
        self.network = Network(layers, len(ANCHORS) * OUTPUTS)
        with torch.no_grad():
            self.network.head.weight *= 0.1
            self.network.head.bias.view(-1, OUTPUTS)[:] = torch.tensor([-4.0, 0, 0, 0])
        self._earlier = self._replayed = np.zeros(0, SPOT)
        self._known = 0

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
        spots, matrices, views = self._batch(rng)
        labels, wanted = self._labels(spots, matrices)
        outputs = self.network(views).view(len(views), -1, OUTPUTS)
        logits, positive = outputs[..., 0], torch.from_numpy(labels == 1)
        truth = positive.float()
        errors = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
        focus = (logits.sigmoid() - truth).abs() * torch.from_numpy(labels >= 0)
        placing = functional.smooth_l1_loss(
            outputs[..., 1:][positive],
            torch.from_numpy(wanted)[positive],
            beta=0.05,
            reduction="sum",
        )
        fresh = _FACES + _ANYWHERE
        found = self._false_targets(
            spots, matrices, outputs.detach().numpy()[:fresh], labels[:fresh]
        )
        self._replayed = np.concatenate([self._replayed, found])
        faces = truth.sum() + 1
        return {"face": (errors * focus).sum() / faces, "place": placing / faces}

    def export(self, seed: int) -> dict[str, Part]:
        rng = np.random.default_rng(seed)
        self.start_round(0, rng)
        views = np.vstack([self._batch(rng)[-1] for _ in range(8)])
        graph = with_head(self.network, views, WIDTH_MULTIPLE, OUTPUTS)
        return {"attention": Part(LEVELS, graph=graph)}

    def _batch(self, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Spots, view matrices and views: of faces, of anywhere, then of earlier false targets."""
        corpus = self._corpus
        faces = corpus.draw_faces(_FACES, rng)
        others = corpus.draw_anywhere(_ANYWHERE, rng), rng.choice(self._replayed, _REPLAYED)
        spots = np.concatenate([faces, *others])
        count = len(spots)
        largest = np.clip(2.3 * spots["size"], _SMALLEST, _LARGEST)
        sizes = _SMALLEST * (largest / _SMALLEST) ** rng.random(count)
        sizes[_FACES : _FACES + _ANYWHERE] = 32
        places = rng.uniform(0.06, 0.94, (count, 2)) * _SIDE
        places[_FACES:] = rng.uniform(0.3, 0.7, (count - _FACES, 2)) * _SIDE
        views = np.zeros((count, _SIDE, _SIDE, 3), np.uint8)
        # Small pictures leave much of a view empty: put scenery behind most of them.
        if n := _FACES * 2 // 3 * corpus.has_faceless_pictures:
            scenery = corpus.draw_anywhere(n, rng, faceless=True)
            matrices = augment.view_matrices(
                scenery, np.full(n, 40), np.full((n, 2), _SIDE / 2), rng
            )
            augment.render(corpus.pyramids_of(scenery), matrices, views[:n])
        matrices = augment.view_matrices(spots, sizes, places, rng)
        augment.render(corpus.pyramids_of(spots), matrices, views, over=n)
        augment.occlude(views[:_FACES], places, sizes, views[-_REPLAYED:], rng)
        augment.degrade(views, spots, np.minimum(sizes, 48), rng)
        return spots, matrices, views

    def _labels(self, spots: Array, matrices: Array) -> tuple[Array, Array]:
        """Each anchor's label (1 face, 0 none, -1 either), and its offsets to that face."""
        corpus = self._corpus
        view, row = corpus.boxes_in(spots["picture"])
        inverse = np.linalg.inv(matrices[..., :2])
        centres = (inverse[view] @ (corpus.centres[row] - matrices[view, :, 2])[..., None])[..., 0]
        sizes = corpus.sizes[row] * np.sqrt(np.abs(np.linalg.det(inverse)))[view]
        near = (np.abs(centres - _SIDE / 2).max(axis=1) < (_SIDE + sizes) / 2) & (sizes > 7)
        view, row, centres, sizes = view[near], row[near], centres[near], sizes[near]

        dx, dy = centres[:, :1] - _GRID[:, 0], centres[:, 1:] - _GRID[:, 1]
        distances = np.maximum(np.abs(dx), np.abs(dy))
        face, anchor = np.nonzero(distances < np.maximum(0.55 * sizes, 11)[:, None])
        ratios = np.log(sizes[face] / _GRID[anchor, 2])
        half_spacing = np.where(_GRID[anchor, 2] > ANCHORS[0, 2], CELL / 2, CELL / 4)
        sound = ~corpus.ignored[row] & (np.abs(spots["roll"][view]) < 0.9) & (sizes > _SMALLEST - 1)
        hit = distances[face, anchor] <= np.maximum(1.15 * half_spacing, 0.17 * sizes[face])
        hit &= sound[face] & (np.abs(ratios) < np.log(_REACH))
        either = np.abs(ratios) < np.log(1.45 * _REACH)

        labels = np.zeros((len(spots), len(_GRID)), np.int8)
        labels[view[face[either]], anchor[either]] = -1
        face, anchor = face[hit], anchor[hit]
        labels[view[face], anchor] = 1
        wanted = np.zeros((*labels.shape, 3), np.float32)
        shifts = np.stack([dx[face, anchor], dy[face, anchor]], 1) / _GRID[anchor, 2:]
        wanted[view[face], anchor] = np.column_stack([shifts, ratios[hit]])
        return labels, wanted

    def _false_targets(self, spots: Array, matrices: Array, outputs: Array, labels: Array) -> Array:
        """The strongest wrong answers, at most one a view, as spots clear of every labelled box."""
        corpus = self._corpus
        logits = np.where(labels == 0, outputs[..., 0], -np.inf)
        view = np.argsort(-logits.max(axis=1))[:_FALSE_TARGETS_A_STEP]
        anchor = logits[view].argmax(axis=1)
        answers, grid, matrices = outputs[view, anchor].clip(-1, 1), _GRID[anchor], matrices[view]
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
