"""Windows to learn from: faces by view, and non-faces."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facecue.face import VIEWS, view_of
from facecue.profiles.multiview.scanning import CONTEXT, GROWTH, face_boxes, search_of, sift
from facecue.profiles.multiview.views import Views
from facecue.profiles.multiview.wavelets import SIDE, STRIDE, describe
from facecue.profiles.search import Level
from facecue.stats import Stats
from facecue_common.arrays import Array, Image
from facecue_common.boxes import centres_of, intersections, iou
from facecue_common.media.pictures import picture_size, read_picture
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_training.datasets import Dataset, Sample

#: The height in pixels of the smallest face that is learned from or scanned for.
MIN_FACE = 20
#: A window is no face while it overlaps each face less than this, and lies less than this far
#: inside an ignored box.
_CLEAR, _INSIDE = 0.15, 0.4
#: The spread in radians of the roll, and of the logarithm of the width, of a face's later copies.
_ROLL, _STRETCH = 0.07, 0.04
_HELD_PICTURES = 50
NO_WINDOWS = np.empty((0, SIDE, SIDE), np.uint8)
UNKNOWN = -1
#: One target that asks for every window of any picture.
EVERYWHERE = Targets.at(np.zeros((1, 2)), 0, reaches=1e6)


@dataclass(frozen=True)
class Faces:
    """n faces, those of known view turned to the picture's right."""

    #: (n, copies, 20, 20) windows, each as far off its face as a scan's nearest window may be.
    windows: Array
    #: (n,) indices into `VIEWS`, or `UNKNOWN`.
    views: Array

    def __len__(self) -> int:
        return len(self.views)

    def shuffled(self, view: int, rng: np.random.Generator) -> Array:
        """The (m, 20, 20) windows of one view, every face's first copy first."""
        own = self.windows[rng.permutation(np.flatnonzero(self.views == view))]
        return own.swapaxes(0, 1).reshape(-1, SIDE, SIDE)

    def sorted_by(self, sorter: Views) -> "Faces":
        """Give each face of unknown view to the pose that likes it best."""
        windows, views = self.windows.copy(), self.views.copy()
        for index in np.flatnonzero(views == UNKNOWN):
            pose = int(sorter.raw_outputs(describe(windows[index])).mean(axis=0).argmax())
            if pose >= len(VIEWS):
                windows[index], pose = windows[index, ..., ::-1], pose - len(VIEWS) + 1
            views[index] = pose
        return Faces(windows, views)


def samples_of(sets: Iterable[Dataset]) -> list[Sample]:
    return [sample for one in sets for sample in one.samples]


def read_grey(sample: Sample) -> Pyramid:
    return Pyramid(read_picture(sample.path)).in_colour(False)


def cut_faces(sets: Sequence[Dataset], copies: int, rng: np.random.Generator) -> Faces:
    stacks, views = [], []
    for sample in samples_of(sets):
        wanted = ~sample.ignored & (sample.boxes[:, 3] >= MIN_FACE)
        if not wanted.any():
            continue
        picture, boxes = read_grey(sample), sample.boxes[wanted]
        for centre, box, yaw in zip(centres_of(boxes), boxes, sample.yaws[wanted], strict=True):
            stack = _copies(picture, centre, np.full(2, box[3] * CONTEXT), copies, rng)
            stacks.append(stack[..., ::-1] if yaw < 0 else stack)
            views.append(UNKNOWN if np.isnan(yaw) else VIEWS.index(view_of(float(yaw))))
    for crop in (crop for one in sets if one.crops for crop in one.crops.faces):
        stacks.append(_crop_copies(crop, copies, rng))
        views.append(UNKNOWN)
    return Faces(np.array(stacks, np.uint8).reshape(-1, copies, SIDE, SIDE), np.array(views, int))


def cut_non_faces(sets: Sequence[Dataset], copies: int, rng: np.random.Generator) -> Array:
    """The (n, 20, 20) windows of the non-face crops, which are varied just as face crops are."""
    crops = (crop for one in sets if one.crops for crop in one.crops.non_faces)
    return np.concatenate([NO_WINDOWS, *(_crop_copies(crop, copies, rng) for crop in crops)])


def random_non_faces(samples: Sequence[Sample], count: int, rng: np.random.Generator) -> Array:
    """About `count` of the windows that a scan of the pictures sees, or all if they are fewer."""
    # A scan sees about one window for each two pixels.
    share = 2 * count / max(sum(int(np.prod(picture_size(s.path))) for s in samples), 1)
    found = [NO_WINDOWS]
    for sample in samples:
        search = search_of(read_grey(sample), MIN_FACE, np.inf)
        for index, rows, columns in search.claim(EVERYWHERE):
            some = np.flatnonzero(rng.random(len(rows)) < share)
            found.append(_clear(sample, search.levels[index], rows[some], columns[some])[0])
    return np.concatenate(found)


def false_windows(views: Views, sample: Sample, above: float) -> tuple[Array, Array]:
    """The non-faces that pass a filter and get more than `above` from its SVC, with that output.

    Those that a mirrored pose likes best are flipped.
    """
    search = search_of(read_grey(sample), MIN_FACE, np.inf)
    found, outputs = [NO_WINDOWS], [np.empty(0)]
    for level, (rows, columns, _, margins) in sift(views, search, EVERYWHERE, Stats()):
        some = np.flatnonzero(margins.max(axis=1) > above)
        windows, clear = _clear(sample, level, rows[some], columns[some])
        mirrored = margins[some[clear]].argmax(axis=1) >= len(VIEWS)
        found.append(np.where(mirrored[:, None, None], windows[..., ::-1], windows))
        outputs.append(margins[some[clear]].max(axis=1))
    return np.concatenate(found), np.concatenate(outputs)


def mine(views: Views, samples: Iterable[Sample], above: float, most: int) -> Array:
    """The worst of the pictures' `false_windows`."""
    found, outputs = [NO_WINDOWS], [np.empty(0)]
    for sample in samples:
        windows, margins = false_windows(views, sample, above)
        found.append(windows)
        outputs.append(margins)
        if len(found) > _HELD_PICTURES:
            worst, margins = _worst(found, outputs, most)
            found, outputs = [worst], [margins]
    return _worst(found, outputs, most)[0]


def _worst(found: list[Array], outputs: list[Array], most: int) -> tuple[Array, Array]:
    margins = np.concatenate(outputs)
    order = np.argsort(-margins, kind="stable")[:most]
    return np.concatenate(found)[order], margins[order]


def _clear(sample: Sample, level: Level, rows: Array, columns: Array) -> tuple[Array, Array]:
    """The windows that may serve as negatives, and a mask of which they are."""
    boxes = face_boxes(level.boxes(rows, columns))
    inside = intersections(boxes, sample.boxes[sample.ignored]) / boxes[:, 2:3] / boxes[:, 3:]
    clear = (iou(boxes, sample.boxes) < _CLEAR).all(axis=1) & (inside < _INSIDE).all(axis=1)
    windows = sliding_window_view(level.image, (SIDE, SIDE))
    return windows[rows[clear] * STRIDE, columns[clear] * STRIDE], np.asarray(clear)


def _crop_copies(crop: Image, copies: int, rng: np.random.Generator) -> Array:
    """A crop, whole, is taken for a window."""
    sides = np.array(crop.shape[1::-1])
    return _copies(Pyramid(crop).in_colour(False), sides / 2, sides, copies, rng)


def _copies(
    picture: Pyramid, centre: Array, sides: Array, copies: int, rng: np.random.Generator
) -> Array:
    stack = np.empty((copies, SIDE, SIDE), np.uint8)
    for number, window in enumerate(stack):
        roll, stretch = rng.normal(0, (_ROLL, _STRETCH)) if number else (0, 0)
        steps = sides / SIDE * GROWTH ** rng.uniform(-0.5, 0.5) * (np.exp(stretch), 1)
        turn = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]]) * steps
        corner = centre + turn @ (rng.uniform(-0.5, 0.5, 2) * STRIDE - SIDE / 2)
        picture.warp(tuple(np.column_stack([turn, corner]).flat), window, cv2.BORDER_REPLICATE)
    return stack
