"""What every attention method looks like."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np

from facecue_common.arrays import Array
from facecue_common.errors import ModelError
from facecue_common.frames import AttentionRequest, Frame, InputNeeds
from facecue_common.model_files import Part
from facecue_common.options import Option, resolve_options
from facecue_common.targets import Targets


@dataclass(frozen=True)
class Resources:
    """What a process lends to its attention methods."""

    #: Networks; the first is the default of learned attention.
    weights: tuple[Part, ...]
    threads: int | None = None

    def network(self, digest: str) -> Part:
        for part in self.weights:
            if digest in ("", part.digest):
                return part
        raise ModelError(
            f"the server lacks the weights that this model was trained with ({digest}): "
            "start it with `facecue serve --model DIR` and the same model"
        )


class Attention(ABC):
    """One method at work on one stream of frames. It may remember them until a key frame."""

    OPTIONS: ClassVar[Mapping[str, Option]] = {}
    #: Whether the method runs a model's `attention` network.
    LEARNED: ClassVar[bool] = False
    needs: InputNeeds

    def __init__(
        self,
        request: AttentionRequest,
        resources: Resources,
        defaults: Mapping[str, Any] = MappingProxyType({}),
    ) -> None:
        """`defaults` are a network's settings, which go before those of `OPTIONS`."""
        given = {**defaults, **request.options}
        own = {name: given[name] for name in self.OPTIONS if name in given}
        self.options = resolve_options(own, self.OPTIONS)

    @abstractmethod
    def attend(self, frame: Frame) -> Iterator[Targets]:
        """Give the frame's targets, each batch as soon as it is known."""

    def attend_together(self, frames: Sequence[Frame]) -> list[Targets]:
        """All that `attend` gives for each frame, in fewer calls where the method can."""
        return [Targets.join(list(self.attend(frame))) for frame in frames]

    def saliency_map(self, frame: Frame) -> Array:
        """A map from 0 to 1, of any resolution, that spans the frame; flat unless overridden."""
        return np.ones((1, 1), np.float32)
