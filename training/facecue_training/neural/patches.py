"""Small pieces of the training pictures: around each face, and around each false target."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from facecue.profiles.classifiers import probability
from facecue_common.arrays import Array
from facecue_common.boxes import centres_of, iou, sizes_of
from facecue_common.landmarks import rolls_of
from facecue_common.media.pictures import read_picture
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_training.datasets import Sample
from facecue_training.neural.corpus import Corpus
from facecue_training.neural.designs import WindowDesign
from facecue_training.neural.examples import clear_of_faces, squares_of, varied

TARGET = np.dtype([("centre", float, 2), ("size", float), ("roll", float)])
#: A face's place in its patch and what is known of it. Angles are in radians, but yaw in degrees.
FACE = np.dtype(
    [
        ("centre", float, 2),
        ("sides", float, 2),
        ("roll", float),
        ("landmarks", float, (5, 2)),
        ("yaw", float),
        # Whether the labels give a yaw beside keypoints, which means that a model made both.
        ("estimated", bool),
        ("weight", float),
        # Where windows are cut: on the face itself or, if `astray`, on a target that fits it badly.
        ("target", TARGET),
        ("astray", bool),
    ]
)

#: A patch is this many windows wide, to leave room for shifts and turns.
_FACE_MARGIN, _FALSE_MARGIN = 1.55, 1.25
#: A picture gives its strongest false targets: one for so many pixels, and no more than this.
_PIXELS_A_TARGET, _MOST_TARGETS = 60_000, 14
#: Pictures without faces give more, from this many variations of each.
_VARIATIONS = 3
#: The share of pictures searched for tiny faces, if those are shown as often as the others.
_TINY_SEARCHES = 0.6
#: A target tells a face's roll from this IoU up.
_REACHED = 0.35
#: Between these IoUs a target has gone astray. The networks must learn to bring it back or, if they
#: can't, to doubt it, and random shifts teach neither: real targets stray in their own ways.
_ASTRAY = 0.2, 0.55
#: Past this roll a labelled box no longer shows the face's proportions, and the usual ones serve.
_TILTED, _USUAL_ASPECT = math.radians(25), 1.28


@dataclass(frozen=True)
class Patches:
    faces: Array
    face_pictures: list[Pyramid]
    false: Array
    false_pictures: list[Pyramid]


def cut_patches(
    corpus: Corpus, point: Callable[[Pyramid, bool], Targets], design: WindowDesign, seed: int
) -> Patches:
    """Patches at the resolution from which the design's windows are cut in use.

    `point` gives a picture's targets and, if asked, those for the tiniest faces too.
    """
    rng = np.random.default_rng(seed)
    faces, face_pictures, false, false_pictures = [], [], [], []
    first = 0
    for sample in corpus.samples:
        picture = Pyramid(read_picture(sample.path)).in_colour(True)
        weights = corpus.weights[first : first + len(sample.boxes)]
        first += len(weights)
        # Without tiny false targets to match the tiny faces, any blur would mean a face.
        targets = point(picture, rng.random() < corpus.tiny_weight * _TINY_SEARCHES)
        for face in _faces(sample, weights, targets):
            target, margin = face["target"], _FALSE_MARGIN if face["astray"] else _FACE_MARGIN
            patch, corner, zoom = _cut(picture, target["centre"], target["size"], design, margin)
            target["centre"], target["size"] = (
                target["centre"] * zoom - corner,
                target["size"] * zoom,
            )
            face["centre"] = face["centre"] * zoom - corner
            face["landmarks"] = face["landmarks"] * zoom - corner
            face["sides"] *= zoom
            faces.append(face)
            face_pictures.append(patch)

        looks = [(picture, targets[clear_of_faces(squares_of(targets), sample)])]
        for _ in range(0 if len(sample.boxes) else _VARIATIONS):
            turned = np.rot90(picture.image, int(rng.integers(4)) * (rng.random() < 0.3))
            other = Pyramid(varied(turned, sample, rng)[0]).in_colour(True)
            looks.append((other, point(other, False)))
        for picture, targets in looks:
            most = min(picture.width * picture.height // _PIXELS_A_TARGET + 2, _MOST_TARGETS)
            best = targets[np.argsort(-targets.saliencies)[:most]]
            for centre, size, roll in zip(best.centres, best.sizes, best.rolls, strict=True):
                patch, corner, zoom = _cut(picture, centre, size, design, _FALSE_MARGIN)
                false.append((centre * zoom - corner, size * zoom, roll))
                false_pictures.append(patch)
    return Patches(np.array(faces, FACE), face_pictures, np.array(false, TARGET), false_pictures)


def _faces(sample: Sample, weights: Array, targets: Targets) -> Array:
    """The picture's faces, and once more each face for each target that has strayed from it.

    Where the labels give no roll, it is that of the nearest target.
    """
    faces = np.zeros(len(weights), FACE)
    overlaps = np.pad(iou(sample.boxes, squares_of(targets)), ((0, 0), (0, 1)))
    reached = overlaps.max(axis=1) >= _REACHED
    guessed = np.append(targets.rolls, 0)[overlaps.argmax(axis=1)] * reached
    rolls = rolls_of(sample.landmarks)
    faces["roll"] = np.where(np.isnan(rolls), guessed, rolls)
    usual = sizes_of(sample.boxes)[:, None] * _USUAL_ASPECT ** np.array([-0.5, 0.5])
    faces["sides"] = np.where(np.abs(faces["roll"])[:, None] > _TILTED, usual, sample.boxes[:, 2:])
    faces["centre"], faces["landmarks"] = centres_of(sample.boxes), sample.landmarks
    faces["yaw"], faces["estimated"] = sample.yaws, sample.yaw_estimated
    faces["weight"], own = weights, faces["target"]
    own["centre"], own["size"], own["roll"] = faces["centre"], sizes_of(sample.boxes), faces["roll"]
    if len(faces):
        best = overlaps[:, :-1].max(axis=0)
        strays = (best > _ASTRAY[0]) & (best < _ASTRAY[1])
        again, targets = faces[overlaps[:, :-1].argmax(axis=0)[strays]], targets[strays]
        own, again["astray"] = again["target"], True
        own["centre"], own["size"], own["roll"] = targets.centres, targets.sizes, targets.rolls
        # Weak targets are many, and seldom get this far in use.
        again["weight"] *= probability(targets.saliencies + 2)
        faces = np.concatenate([faces, again[np.argsort(-again["weight"])[:_MOST_TARGETS]]])
    return faces[faces["weight"] > 0]


def _cut(
    picture: Pyramid, centre: Array, size: float, design: WindowDesign, margin: float
) -> tuple[Pyramid, Array, float]:
    """A patch, black beyond the picture; its corner in its octave; and that octave's scale."""
    index = picture.octave_for(size * design.context / design.side)
    zoom, octave = 0.5**index, picture.octave(index)
    side = math.ceil(size * zoom * design.context * margin)
    corner = np.round(centre * zoom - side / 2)
    x, y = corner.astype(int).tolist()
    patch = np.zeros((side, side, 3), np.uint8)
    inside = octave[max(y, 0) : max(y + side, 0), max(x, 0) : max(x + side, 0)]
    patch[max(-y, 0) :, max(-x, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return Pyramid(patch), corner, zoom
