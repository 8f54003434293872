"""What every attention method looks like."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from facecue_common.arrays import Array
from facecue_common.frames import AttentionRequest, Frame, InputNeeds
from facecue_common.model_files import Part
from facecue_common.options import Option, resolve_options
from facecue_common.targets import Targets


@dataclass(frozen=True)
class Resources:
    """What a process lends to its attention methods."""

    #: Weights for learned attention; the first is the default.
    weights: tuple[Part, ...]
    threads: int | None = None


class Attention(ABC):
    """One method at work on one stream of frames. It may remember them until a key frame."""

    OPTIONS: ClassVar[Mapping[str, Option]] = {}
    needs: InputNeeds

    def __init__(self, request: AttentionRequest, resources: Resources) -> None:
        self.options = resolve_options(request.options, self.OPTIONS)

    @abstractmethod
    def attend(self, frame: Frame) -> Iterator[Targets]:
        """Give the frame's targets, each batch as soon as it is known."""

    def saliency_map(self, frame: Frame) -> Array:
        """A map from 0 to 1, of any resolution, that spans the frame; flat unless overridden."""
        return np.ones((1, 1), np.float32)
