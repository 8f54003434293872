"""Run the attention over labelled pictures, and describe each target with the window filters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields

import cv2
import numpy as np

from facecue.link.embedded import EmbeddedLink
from facecue.profiles.fast import WindowFilters
from facecue_common.arrays import Array, Image
from facecue_common.boxes import centred, centres_of, intersections, iou
from facecue_common.frames import AttentionRequest
from facecue_common.media.pictures import read_picture
from facecue_common.model_files import Part
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_training.datasets import Sample

#: A target is a face from this IoU up, none below the second, and left out in between.
_FACE_IOU, _FALSE_IOU = 0.4, 0.2


@dataclass(frozen=True)
class Examples:
    """n targets, each known to be a face or not."""

    #: (n, d) uint8 responses of the window filters.
    responses: Array
    saliencies: Array
    is_face: Array
    #: (n, 4) what `regressed_boxes` needs to reach the labelled box; meaningful for faces only.
    corrections: Array
    #: Degrees, NaN where unknown, and whether each was estimated from keypoints.
    yaws: Array
    yaw_estimated: Array

    @classmethod
    def join(cls, groups: Iterable["Examples"]) -> "Examples":
        groups = list(groups)
        return cls(*(np.concatenate([getattr(g, f.name) for g in groups]) for f in fields(cls)))

    def __getitem__(self, selection: Array) -> "Examples":
        return Examples(*(getattr(self, f.name)[selection] for f in fields(self)))

    def __len__(self) -> int:
        return len(self.is_face)


class ExampleFinder:
    """Finds examples with a model's `attention` and `filters` parts. It needs no PyTorch."""

    def __init__(self, parts: Mapping[str, Part]) -> None:
        self._stream = EmbeddedLink((parts["attention"],), 1).open(AttentionRequest("learned"))
        self._filters = WindowFilters(parts["filters"], 1)

    def find(self, sample: Sample, rng: np.random.Generator | None = None) -> list[Examples]:
        """The examples in a picture as it is or, given `rng`, in a random variation of it."""
        image, boxes, yaws = read_picture(sample.path), sample.boxes, sample.yaws
        if rng:
            image, boxes, mirror = _vary(image, boxes, rng)
            yaws = yaws * mirror
        picture = Pyramid(image)
        targets = self._targets(picture)
        if not len(targets):
            return []
        # A last box that overlaps nothing stands in where a picture has no others.
        boxes = np.vstack([boxes, (-1e6, -1e6, 1, 1)])
        ignored = np.append(sample.ignored, False)
        squares = centred(targets.centres, targets.sizes[:, None])
        overlaps = iou(squares, boxes)
        nearest, best = overlaps.argmax(axis=1), overlaps.max(axis=1)
        in_ignored = intersections(squares, boxes[ignored]).sum(axis=1) > 0.5 * targets.sizes**2
        is_face = (best >= _FACE_IOU) & ~ignored[nearest]
        sizes = targets.sizes[:, None]
        shifts = (centres_of(boxes[nearest]) - targets.centres) / sizes
        examples = Examples(
            self._filters(picture, targets.rows),
            targets.saliencies,
            is_face,
            np.hstack([shifts, np.log(boxes[nearest, 2:] / sizes)]),
            np.where(is_face, np.append(yaws, np.nan)[nearest], np.nan),
            np.append(sample.yaw_estimated, False)[nearest],
        )
        return [examples[is_face | ((best < _FALSE_IOU) & ~in_ignored)]]

    def in_crop(self, crop: Image, is_face: bool) -> Examples:
        """A face crop's most salient target or all of another's; failing that, the whole crop."""
        picture = Pyramid(crop)
        targets, size = self._targets(picture), np.sqrt(picture.width * picture.height)
        if is_face:
            targets = targets[targets.sizes > size / 3]
            targets = targets[np.argsort(-targets.saliencies)[:1]]
        if not len(targets):
            targets = Targets.at(np.array([[picture.width, picture.height]]) / 2, 0, size)
        count = len(targets)
        unknown = np.full((count, 4), np.nan), np.full(count, np.nan), np.zeros(count, bool)
        return Examples(
            self._filters(picture, targets.rows),
            targets.saliencies,
            np.full(count, is_face),
            *unknown,
        )

    def _targets(self, picture: Pyramid) -> Targets:
        self._stream.send(picture)
        return Targets.join(list(self._stream.receive()))


def _vary(image: Array, boxes: Array, rng: np.random.Generator) -> tuple[Array, Array, int]:
    """Mirror, turn, zoom and sometimes grey a picture. The filters have seen the plain one."""
    height, width = image.shape[:2]
    zoom, mirror = np.exp(rng.uniform(-0.2, 0.55)), int(rng.choice((-1, 1)))
    linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 9), zoom)[:, :2] * (mirror, 1)
    size = np.ceil(np.array([width, height]) * zoom).astype(int)
    offset = size / 2 - linear @ (width / 2, height / 2)
    matrix = np.column_stack([linear, offset + linear.sum(axis=1) / 2 - 0.5])
    if rng.random() < 0.25:
        image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    varied = cv2.warpAffine(image, matrix, size.tolist())
    return varied, centred(centres_of(boxes) @ linear.T + offset, boxes[:, 2:] * zoom), mirror
