"""What every profile looks like."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from facecue.stats import Stats
from facecue_common.arrays import Array
from facecue_common.model_files import Model
from facecue_common.options import Option, resolve_options
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets


@dataclass(frozen=True)
class SearchSettings:
    #: The attention method that the targets come from.
    attention: str
    min_face: float = 20
    max_face: float = math.inf
    threads: int | None = None
    options: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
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


NO_DETECTIONS = Detections(np.empty((0, 4)), np.empty(0))


class Profile(ABC):
    """Decides which targets are faces. It keeps nothing between frames, so threads can share it."""

    DEFAULT_ATTENTION: ClassVar[str]
    OPTIONS: ClassVar[Mapping[str, Option]] = {}

    def __init__(self, model: Model, settings: SearchSettings) -> None:
        self.settings = settings
        self.options = resolve_options(settings.options, self.OPTIONS)

    @abstractmethod
    def find(self, picture: Pyramid, batches: Iterable[Targets], stats: Stats) -> Detections:
        """Classify each batch as it arrives, then merge.

        The result must not depend on how the targets were split into batches.
        """
