"""What every profile looks like."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from facecue.stats import Stats
from facecue_common.arrays import Array
from facecue_common.frames import DEFAULT_MIN_FACE
from facecue_common.model_files import Model
from facecue_common.options import Option, resolve_options
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets


@dataclass(frozen=True)
class SearchSettings:
    #: The attention method that the targets come from.
    attention: str
    min_face: float = DEFAULT_MIN_FACE
    max_face: float = math.inf
    threads: int | None = None
    options: Mapping[str, float] = field(default_factory=dict)


@dataclass(slots=True)
class Detections:
    """A frame's n faces after merging, best first, before any threshold or clipping."""

    #: (n, 4) x, y, width, height.
    boxes: Array
    #: (n,) calibrated confidences.
    scores: Array
    #: (n,) degrees, if the profile gives yaw.
    yaws: Array | None = None
    #: (n,) indices into `VIEWS`, if the profile names views other than by their yaw.
    views: Array | None = None
    #: (n, 5) points as x + iy, if the profile gives them.
    landmarks: Array | None = None


NO_DETECTIONS = Detections(np.empty((0, 4)), np.empty(0))


class Profile(ABC):
    """Decides which targets are faces. It keeps nothing between frames, so threads can share it."""

    DEFAULT_ATTENTION: ClassVar[str]
    OPTIONS: ClassVar[Mapping[str, Option]] = {}
    #: Whether it needs each target described by the model's window networks, and no pixels. If not,
    #: it gets bare targets and cuts its own windows.
    DESCRIBED: ClassVar[bool] = False
    #: Video gives a look-alike many chances, so by default a track starts only at this many times
    #: the odds of the threshold.
    ODDS_TO_START: ClassVar[float] = 1
    #: Unless the user names a size, smaller faces than those sought are kept down to this.
    SMALLEST_KEPT: ClassVar[float] = DEFAULT_MIN_FACE

    def __init__(self, model: Model, settings: SearchSettings) -> None:
        self.settings = settings
        self.options = resolve_options(settings.options, self.OPTIONS)

    @abstractmethod
    def find(self, picture: Pyramid, batches: Iterable[Targets], stats: Stats) -> Detections:
        """Classify each batch as it arrives, then merge.

        The result must not depend on how the targets were split into batches.
        """

    def find_together(
        self, pictures: Sequence[Pyramid], targets: Sequence[Targets], stats: Stats
    ) -> list[Detections]:
        """What `find` gives for each picture, in fewer calls where the profile can."""
        return [self.find(p, [own], stats) for p, own in zip(pictures, targets, strict=True)]
