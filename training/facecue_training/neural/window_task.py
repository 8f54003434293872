"""Teach a window network to tell faces from false targets, and to say how each face lies."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from facecue.profiles.classifiers import Linear
from facecue.profiles.neural import YAW
from facecue_common.arrays import Array
from facecue_common.landmarks import MIRRORED, rolls_of
from facecue_common.model_files import Part
from facecue_training.neural import augment
from facecue_training.neural.corpus import draw, spots_in
from facecue_training.neural.designs import WindowDesign
from facecue_training.neural.export import LEVELS, with_head, without_head
from facecue_training.neural.learning import Task
from facecue_training.neural.network import Network
from facecue_training.neural.patches import Patches
from facecue_training.neural.resnet import CHANNELS, resnet

#: A batch: faces, faces so far from upright that they count as none, then false targets.
_FACES, _OVERTURNED, _FALSE = 60, 3, 65
#: A false target is drawn in proportion to the chance of a face last given to it, within these.
_HARDNESS, _UNSEEN = (0.015, 0.4), 0.1
#: So is a face, to the chance of none: most faces soon have nothing left to teach.
_FACE_HARDNESS = (0.1, 0.35)
#: The other windows are shown as they are: many faces are hard enough, above all tiny ones.
_SPOILT_SHARE, _TINY = 0.6, 16
#: A pretrained network learns slowly, so as to keep what it knows.
_PRETRAINED_RATE = 8e-4
_YAW_UNIT = 45
#: Yaw estimated from keypoints reads profiles low, so past this it is only a lower bound.
_ESTIMATE_LIMIT = 45
#: How far the nose stands out, as a share of the distance from eyes to mouth.
_NOSE_DEPTH = 0.5
#: A graph reads this many pixels of a row as one.
_GROUP = 4
#: A model gives yaw, or landmarks, if it has learnt from this many faces that have them.
_FEWEST_LABELS = 50


class Truth(NamedTuple):
    """A batch's faces. Lengths are in the windows' own axes and in units of their face size."""

    rows: Array
    faces: Array
    #: (n, 4) shifts of the centre, and the logs of width and height.
    boxes: Tensor
    #: (n, 5, 2), from the window's centre; NaN where unknown.
    landmarks: Array
    #: (n,) radians, and -1 where the window is mirrored.
    rolls: Array
    mirrors: Array


class WindowTask(Task):
    """Its `mistakes` are the chance of a face that it last gave to each false target."""

    ROUND_STEPS = 250
    OUTPUTS: ClassVar[int]
    #: How far windows stray from their faces, each equally often: shift and log size, one sigma.
    STRAYS: ClassVar[Array]
    #: Targets that fit their faces badly make at least this share of the faces.
    ASTRAY_SHARE: ClassVar[float]

    def __init__(self, patches: Patches, design: WindowDesign, backbone: Path | None) -> None:
        self._patches, self._design = patches, design
        base = (resnet(backbone), CHANNELS) if design.resnet else ((), 3)
        self.network = Network(design.layers, self.OUTPUTS, *base)
        with torch.no_grad():
            self.network.head.weight *= 0.1
            self.network.head.bias.zero_()
        if design.resnet and backbone:
            self.rate = _PRETRAINED_RATE
        self.mistakes = np.full(len(patches.false), _UNSEEN, np.float32)
        self.missed = np.full(len(patches.faces), _UNSEEN, np.float32)

    def start_round(self, number: int, rng: np.random.Generator) -> None:
        self._false_odds = np.cumsum(self.mistakes.clip(*_HARDNESS), dtype=float)
        faces = self._patches.faces
        weights = faces["weight"] * self.missed.clip(*_FACE_HARDNESS)
        weights = _with_share(weights, faces["astray"], self.ASTRAY_SHARE)
        self._face_odds = np.cumsum(self._favoured(weights, faces))

    def losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        truth, false, views = self._batch(rng)
        outputs = self.network(views).view(len(views), -1)
        chances = outputs[:, 0].detach().sigmoid().numpy()
        self.mistakes[false] = chances[-_FALSE:]
        self.note_missed(truth.rows, 1 - chances[:_FACES])
        boxes = outputs[:_FACES, 1:5]
        overlaps = _iou(boxes, truth.boxes)
        # A face whose box will be wrong is little better than none, and must score so.
        labels = torch.zeros(len(views))
        labels[:_FACES] = ((overlaps.detach() - 0.2) / 0.5).clamp(0, 1)
        labels = labels * 0.996 + 0.002
        placing = functional.smooth_l1_loss(boxes, truth.boxes, beta=0.02)
        return {
            "face": functional.binary_cross_entropy_with_logits(outputs[:, 0], labels),
            "box": 1.5 * placing + 0.5 * (1 - overlaps).mean(),
            **self._pose_losses(outputs[:_FACES, 5:], truth, overlaps.detach()),
        }

    def _sample(self, seed: int) -> tuple[Array, dict[str, float]]:
        """Typical windows, and the settings by which such windows are cut."""
        rng = np.random.default_rng(seed)
        self.start_round(0, rng)
        views = np.vstack([self._batch(rng)[-1] for _ in range(6)])
        return views, {"side": self._design.side, "context": self._design.context}

    def _favoured(self, weights: Array, faces: Array) -> Array:
        return weights

    @abstractmethod
    def _window_rolls(self, rolls: Array, rng: np.random.Generator) -> Array:
        """How windows are turned on things that have these rolls."""

    @abstractmethod
    def _pose_losses(self, outputs: Tensor, truth: Truth, overlaps: Tensor) -> dict[str, Tensor]:
        """The losses of the outputs that follow the logit and the box."""

    def _batch(self, rng: np.random.Generator) -> tuple[Truth, Array, Array]:
        """The faces' truth, the false targets' indices, and the windows."""
        patches, side = self._patches, self._design.side
        chosen = draw(self._face_odds, _FACES + _OVERTURNED, rng)
        wrong = draw(self._false_odds, _FALSE, rng)
        faces, false = patches.faces[chosen], patches.false[wrong]
        spots = spots_in(np.append(chosen, wrong), rng)
        targets = np.concatenate([faces["target"], false])
        spots["centre"], spots["size"] = targets["centre"], targets["size"]
        spots["roll"] = self._window_rolls(targets["roll"], rng)
        spots["roll"][_FACES:-_FALSE] += np.pi + rng.uniform(-1, 1, _OVERTURNED)

        count, nominal = len(spots), side / self._design.context
        strays = rng.choice(self.STRAYS, count)
        strays[np.append(faces["astray"], np.ones(_FALSE, bool))] = self.STRAYS[0]
        sizes = nominal * np.exp(strays[:, 1] * rng.normal(size=count).clip(-2.2, 2.2))
        shifts = strays[:, :1] * rng.normal(size=(count, 2)).clip(-2.2, 2.2)
        places = side / 2 + nominal * shifts
        matrices = augment.view_matrices(spots, sizes, places, rng)
        pictures = [patches.face_pictures[i] for i in chosen.tolist()]
        pictures += [patches.false_pictures[i] for i in wrong.tolist()]
        views = np.empty((count, side, side, 3), np.uint8)
        for picture, matrix, view in zip(
            pictures, matrices.reshape(-1, 6).tolist(), views, strict=True
        ):
            picture.warp(matrix, view, cv2.BORDER_REPLICATE)
        some = rng.random(count) < _SPOILT_SHARE * np.where(spots["size"] < _TINY, 0.6, 1)
        spoilt = views[some]
        augment.occlude(spoilt, places[some], sizes[some], views[-_FALSE:], rng)
        augment.degrade(
            spoilt, spots[some], sizes[some], augment.SWAPPED_SHARE / _SPOILT_SHARE, rng
        )
        augment.cut_off(spoilt, rng)
        views[some] = spoilt

        faces, matrices, mirrors = faces[:_FACES], matrices[:_FACES], spots["mirror"][:_FACES]
        sides = faces["sides"] / np.linalg.norm(matrices[..., :2], axis=1)
        points = np.concatenate([faces["landmarks"], faces["centre"][:, None]], axis=1)
        points = (points - matrices[:, None, :, 2]) @ np.linalg.inv(matrices[..., :2]).mT
        points, centres = np.split((points - side / 2) / nominal, [5], axis=1)
        boxes = np.column_stack([centres[:, 0], np.log(sides / nominal)])
        points = np.where(mirrors[:, None, None] < 0, points[:, MIRRORED], points)
        rolls = mirrors * (faces["roll"] - spots["roll"][:_FACES])
        truth = Truth(chosen[:_FACES], faces, _tensor(boxes), points, rolls, mirrors)
        return truth, wrong, views


class GlanceTask(WindowTask):
    """The first look, at a target as attention gives it. After the box comes the roll."""

    OUTPUTS = 6
    STRAYS = np.array([(0.06, 0.1), (0.11, 0.17), (0.19, 0.26)])
    ASTRAY_SHARE = 0.36

    def export(self, seed: int) -> dict[str, Part]:
        views, settings = self._sample(seed)
        graph = with_head(self.network, views, _GROUP, self.OUTPUTS)
        return {"glance": Part({**settings, **LEVELS}, graph=graph)}

    def _window_rolls(self, rolls: Array, rng: np.random.Generator) -> Array:
        count = len(rolls)
        tilted = rng.random(count) < 0.3
        return np.where(
            tilted | (np.abs(rolls) > 0.9),
            rolls + rng.uniform(-0.9, 0.9, count),
            rng.normal(0, 0.1, count),
        )

    def _pose_losses(self, outputs: Tensor, truth: Truth, overlaps: Tensor) -> dict[str, Tensor]:
        # A face without landmarks is taken to be upright, which most nearly are.
        weights = np.where(np.isnan(rolls_of(truth.landmarks)), 0.25, 1)
        return {"roll": 0.8 * _weighted_l1(outputs[:, 0], truth.rolls, weights, 0.05)}


class LookTask(WindowTask):
    """The close look, upright on the glance's box. After the box: its IoU, yaw and landmarks."""

    OUTPUTS = 17
    STRAYS = np.array([(0.03, 0.05), (0.045, 0.08), (0.07, 0.12), (0.12, 0.18)])
    ASTRAY_SHARE = 0.24
    #: Faces with landmarks that people placed make at least this share of a batch's faces.
    _MARKED_SHARE = 0.33

    def export(self, seed: int) -> dict[str, Part]:
        """The head's logit is left out: the FLD and the SVM take its place."""
        views, settings = self._sample(seed)
        graph, step = without_head(self.network, views, _GROUP)
        head, faces = self.network.head, self._patches.faces
        units = np.ones(self.OUTPUTS - 1)
        units[YAW] = _YAW_UNIT
        weights, bias = (values.detach().numpy()[1:] for values in (head.weight, head.bias))
        marked = ~np.isnan(rolls_of(faces["landmarks"]))
        known = {"landmarks": marked, "yaw": marked | ~np.isnan(faces["yaw"])}
        gives = [name for name, has in known.items() if has.sum() >= _FEWEST_LABELS]
        pose = Linear(weights.T * step * units, bias * units).exact().to_part()
        return {
            "look": Part(settings, graph=graph),
            "pose": replace(pose, settings={"gives": gives}),
        }

    def _favoured(self, weights: Array, faces: Array) -> Array:
        marked = ~np.isnan(rolls_of(faces["landmarks"])) & ~faces["estimated"] & ~faces["astray"]
        return _with_share(weights, marked, self._MARKED_SHARE)

    def _window_rolls(self, rolls: Array, rng: np.random.Generator) -> Array:
        return rolls + rng.normal(0, rng.choice((0.09, 0.28), len(rolls), p=(0.8, 0.2)))

    def _pose_losses(self, outputs: Tensor, truth: Truth, overlaps: Tensor) -> dict[str, Tensor]:
        estimated = truth.faces["estimated"]
        points = truth.landmarks.reshape(-1, 10)
        # Small faces' points are placed coarsely.
        trust = (np.sqrt(truth.faces["sides"].prod(axis=1)) / 22).clip(0.3, 1)
        trust = (trust * np.where(estimated | truth.faces["astray"], 0.08, 1))[:, None] * ~np.isnan(
            points
        )
        return {
            "quality": 1.5 * functional.mse_loss(outputs[:, 0], overlaps - 0.75),
            "yaw": 0.15 * _yaw_loss(outputs[:, 1], truth),
            "landmarks": 13 * _weighted_l1(outputs[:, 2:], points, trust, 0.005),
        }


def _with_share(weights: Array, some: Array, share: float) -> Array:
    """The weights with those of `some` raised, if need be, to make this share of the whole."""
    boost = share / (1 - share) * weights[~some].sum() / max(weights[some].sum(), 1e-9)
    return weights * np.where(some, max(boost, 1), 1)


def _yaw_loss(predicted: Tensor, truth: Truth) -> Tensor:
    yaws = truth.faces["yaw"] * truth.mirrors
    measured = ~np.isnan(yaws) & ~truth.faces["estimated"]
    yaws = np.where(np.isnan(yaws), _yaws_of(truth.landmarks), yaws)
    weights = np.where(measured, 8, 0.6) * ~np.isnan(yaws)
    degrees = predicted.detach().numpy() * _YAW_UNIT
    beyond = (degrees * np.sign(yaws) > np.abs(yaws)) & (np.abs(degrees) < 90)
    weights[~measured & (np.abs(yaws) > _ESTIMATE_LIMIT) & beyond] = 0
    return _weighted_l1(predicted, yaws / _YAW_UNIT, weights, 0.1)


def _yaws_of(landmarks: Array) -> Array:
    """Degrees, from how far the nose lies beside the line from eyes to mouth."""
    points = landmarks[..., 0] + 1j * landmarks[..., 1]
    eyes, mouth = points[:, :2].mean(axis=1), points[:, 3:].mean(axis=1)
    with np.errstate(all="ignore"):
        beside = -((points[:, 2] - eyes) / (mouth - eyes)).imag
    return np.degrees(np.arcsin((beside / _NOSE_DEPTH).clip(-0.95, 0.95)))


def _weighted_l1(predicted: Tensor, wanted: Array, weights: Array, beta: float) -> Tensor:
    errors = functional.smooth_l1_loss(
        predicted, _tensor(np.nan_to_num(wanted)), beta=beta, reduction="none"
    )
    return (errors * _tensor(weights)).mean()


def _iou(first: Tensor, second: Tensor) -> Tensor:
    """Of boxes given as centre and log sides, row by row."""
    halves, others = first[:, 2:].exp() / 2, second[:, 2:].exp() / 2
    high = torch.minimum(first[:, :2] + halves, second[:, :2] + others)
    low = torch.maximum(first[:, :2] - halves, second[:, :2] - others)
    shared = (high - low).clamp(min=0).prod(dim=1)
    return shared / (4 * halves.prod(dim=1) + 4 * others.prod(dim=1) - shared)


def _tensor(values: Array) -> Tensor:
    return torch.from_numpy(values.astype(np.float32))
