"""Run a model's networks over labelled pictures, and say which of their targets are faces."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace

import cv2
import numpy as np

from facecue.link.embedded import EmbeddedLink
from facecue.profiles.classifiers import Linear
from facecue.profiles.neural import QUALITY, boxes_of
from facecue_common.arrays import Array, Image
from facecue_common.boxes import centred, centres_of, intersections, iou
from facecue_common.frames import DEFAULT_MIN_FACE, AttentionRequest
from facecue_common.media.pictures import read_picture
from facecue_common.model_files import Part
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_server.windows import WindowNetwork
from facecue_training.datasets import Sample

#: A box shows a face from this IoU up, and none below the second.
_FACE_IOU, _FALSE_IOU = 0.45, 0.2


@dataclass(frozen=True)
class Examples:
    """n described targets."""

    #: (n, d) uint8.
    descriptions: Array
    #: (n, 2) the saliency, and the estimate of the box's quality.
    evidence: Array
    is_face: Array
    #: False for a box that lies on a face but fits it badly: the score learns from those, and the
    #: classifier doesn't.
    clear: Array

    @classmethod
    def join(cls, groups: Iterable["Examples"]) -> "Examples":
        groups = list(groups)
        return cls(*(np.concatenate([getattr(g, f.name) for g in groups]) for f in fields(cls)))

    def __getitem__(self, selection: Array) -> "Examples":
        return Examples(*(getattr(self, f.name)[selection] for f in fields(self)))

    def __len__(self) -> int:
        return len(self.is_face)


class Pointer:
    """Gives a picture's targets: described, if the parts have window networks."""

    def __init__(
        self,
        parts: Mapping[str, Part],
        options: Mapping[str, float] | None = None,
        min_face: float = DEFAULT_MIN_FACE,
    ) -> None:
        windows = [parts[name] for name in ("glance", "look") if "look" in parts]
        request = AttentionRequest("learned", min_face=min_face, options=options or {})
        if windows:
            request = replace(request, glance=windows[0].digest, look=windows[1].digest)
        self._stream = EmbeddedLink((parts["attention"], *windows), 1).open(request)

    def __call__(self, picture: Pyramid) -> Targets:
        self._stream.send(picture)
        return Targets.join(list(self._stream.receive()))


class ExampleFinder:
    """Finds examples with a model's networks. It needs no PyTorch."""

    def __init__(self, parts: Mapping[str, Part]) -> None:
        self._point, self._look = Pointer(parts), WindowNetwork(parts["look"], 1)
        self._pose = Linear.from_part(parts["pose"])

    def find(self, sample: Sample, rng: np.random.Generator | None = None) -> list[Examples]:
        """The examples in a picture as it is or, given `rng`, in a random variation of it."""
        image = read_picture(sample.path)
        if rng:
            image, sample = varied(image, sample, rng)
        targets = self._point(Pyramid(image))
        if targets.descriptions is None:
            return []
        readings = self._pose(targets.descriptions)
        boxes = np.array(boxes_of(targets, readings))
        is_face = iou(boxes, sample.boxes[~sample.ignored]).max(axis=1, initial=0) >= _FACE_IOU
        clear = is_face | clear_of_faces(boxes, sample)
        evidence = np.column_stack([targets.saliencies, readings[:, QUALITY]])
        unknown = ~clear_of_faces(
            boxes, replace(sample, boxes=sample.boxes * sample.ignored[:, None])
        )
        return [Examples(targets.descriptions, evidence, is_face, clear)[is_face | ~unknown]]

    def in_crop(self, crop: Image, is_face: bool) -> Examples:
        """A face crop's most salient target or all of another's; failing that, the whole crop."""
        picture = Pyramid(crop).in_colour(True)
        targets, size = self._point(picture), np.sqrt(picture.width * picture.height)
        if is_face:
            targets = targets[targets.sizes > size / 3]
            targets = targets[np.argsort(-targets.saliencies)[:1]]
        descriptions, saliencies = targets.descriptions, targets.saliencies
        if descriptions is None or not len(targets):
            descriptions = self._look(
                [(picture, (picture.width / 2, picture.height / 2, size, 0, 0))]
            )
            saliencies = np.zeros(1)
        evidence = np.column_stack([saliencies, self._pose(descriptions)[:, QUALITY]])
        count = len(evidence)
        return Examples(descriptions, evidence, np.full(count, is_face), np.ones(count, bool))


def squares_of(targets: Targets) -> Array:
    return centred(targets.centres, targets.sizes[:, None])


def clear_of_faces(boxes: Array, sample: Sample) -> Array:
    """(n,) true where a box frames no labelled face, and lies in no ignored area."""
    ignored = intersections(boxes, sample.boxes[sample.ignored]).sum(axis=1)
    apart = iou(boxes, sample.boxes).max(axis=1, initial=0) < _FALSE_IOU
    return apart & (ignored < 0.5 * boxes[:, 2] * boxes[:, 3])


def varied(image: Image, sample: Sample, rng: np.random.Generator) -> tuple[Image, Sample]:
    """Mirror, turn, zoom and sometimes grey a picture and its boxes, to make it new to networks."""
    height, width = image.shape[:2]
    zoom, mirror = np.exp(rng.uniform(-0.3, 0.4)), int(rng.choice((-1, 1)))
    linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 9), zoom)[:, :2] * (mirror, 1)
    size = np.ceil(np.array([width, height]) * zoom).astype(int)
    offset = size / 2 - linear @ (width / 2, height / 2)
    matrix = np.column_stack([linear, offset + linear.sum(axis=1) / 2 - 0.5])
    if rng.random() < 0.2 and image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    boxes = centred(centres_of(sample.boxes) @ linear.T + offset, sample.boxes[:, 2:] * zoom)
    return cv2.warpAffine(image, matrix, size.tolist()), replace(sample, boxes=boxes)
