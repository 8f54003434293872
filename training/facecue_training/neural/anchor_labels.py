"""What each of the attention network's anchors should answer in a training view."""

from typing import NamedTuple

import numpy as np

from facecue_common.arrays import Array
from facecue_server.attention.anchors import ANCHORS, CELL
from facecue_training.neural.corpus import Corpus

#: A view's side, and the size of the smallest face that must be found in it.
SIDE, SMALLEST = 120, 17
#: An anchor must answer for sizes within this ratio of its own, and may a little beyond.
_REACH, _FURTHER = 1.65, 1.45
#: An anchor that may answer for a face is still wrong if its square has less than this IoU with it.
_ASTRAY = 0.33
FACE, NONE, EITHER = 1, 0, -1


def _anchor_grid() -> Array:
    rows, columns = np.mgrid[:SIDE:CELL, :SIDE:CELL].reshape(2, -1)
    return (np.stack([columns, rows, 0 * rows], 1)[:, None] + ANCHORS).reshape(-1, 3)


#: (m, 3) x, y and size of a view's anchors, in the order of the network's outputs.
GRID = _anchor_grid()


class AnchorLabels(NamedTuple):
    #: (n, m) `FACE`, `NONE` or `EITHER`.
    kinds: Array
    #: (n, m) the corpus's row of the face that the anchor would describe, or -1.
    rows: Array
    #: (n, m, 3) the offsets to that face.
    offsets: Array

    def astray(self, predicted: Array) -> Array:
        """(n, m) true where an anchor that is free to answer would point beside its face."""
        free = (self.kinds == EITHER) & (self.rows >= 0)
        ours, theirs = predicted[free].clip(-1, 1), self.offsets[free]
        first, second = np.exp(ours[:, 2:]), np.exp(theirs[:, 2:])
        sides = np.minimum((first + second) / 2 - np.abs(ours - theirs)[:, :2], first)
        shared = np.minimum(sides, second).clip(min=0).prod(axis=1, keepdims=True)
        free[free] = (shared < _ASTRAY * (first**2 + second**2 - shared))[:, 0]
        return free


def label_anchors(corpus: Corpus, spots: Array, matrices: Array) -> AnchorLabels:
    """For the views that `matrices` map into the pictures of `spots`."""
    view, row = corpus.boxes_in(spots["picture"])
    inverse = np.linalg.inv(matrices[..., :2])
    centres = (inverse[view] @ (corpus.centres[row] - matrices[view, :, 2])[..., None])[..., 0]
    sizes = corpus.sizes[row] * np.sqrt(np.abs(np.linalg.det(inverse)))[view]
    near = (np.abs(centres - SIDE / 2).max(axis=1) < (SIDE + sizes) / 2) & (sizes > 7)
    view, row, centres, sizes = view[near], row[near], centres[near], sizes[near]

    dx, dy = centres[:, :1] - GRID[:, 0], centres[:, 1:] - GRID[:, 1]
    distances, ratios = np.maximum(np.abs(dx), np.abs(dy)), np.log(sizes[:, None] / GRID[:, 2])
    face, anchor = np.nonzero(
        (distances < np.maximum(0.55 * sizes, 11)[:, None])
        & (np.abs(ratios) < np.log(_FURTHER * _REACH))
    )
    distances, ratios = distances[face, anchor], ratios[face, anchor]
    half_spacing = np.where(GRID[anchor, 2] > ANCHORS[0, 2], CELL / 2, CELL / 4)
    sound = ~corpus.ignored[row] & (np.abs(spots["roll"][view]) < 0.9) & (sizes > SMALLEST - 1)
    hit = distances <= np.maximum(1.15 * half_spacing, 0.17 * sizes[face])
    hit &= sound[face] & (np.abs(ratios) < np.log(_REACH))

    # From the worst fit to the best: where faces share an anchor, the last one written has it.
    order = np.argsort(2 * hit - distances / sizes[face] - np.abs(ratios) / 2)
    face, anchor, shape = face[order], anchor[order], (len(spots), len(GRID))
    labels = AnchorLabels(np.full(shape, NONE), np.full(shape, -1), np.zeros((*shape, 3), "f4"))
    at = view[face], anchor
    labels.kinds[at] = np.where(hit[order], FACE, EITHER)
    labels.rows[at] = np.where(sound[face], row[face], -1)
    shifts = np.stack([dx[face, anchor], dy[face, anchor]], 1) / GRID[anchor, 2:]
    labels.offsets[at] = np.column_stack([shifts, ratios[order]])
    return labels
