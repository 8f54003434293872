"""What a client asks of attention, and what attention needs in return."""

import enum
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from facecue_common.polygons import Polygon
from facecue_common.pyramid import NO_PIXELS, Pyramid
from facecue_common.targets import NO_TARGETS, Targets

DEFAULT_MIN_FACE, SMALLEST_MIN_FACE = 20, 10


@dataclass(frozen=True)
class AttentionRequest:
    """The settings of one stream of frames."""

    method: str
    #: Digest of the weights that `learned` attention must use.
    weights: str = ""
    #: The face sizes wanted, in pixels of the client's picture.
    min_face: float = DEFAULT_MIN_FACE
    max_face: float = math.inf
    #: Whether the frames follow one another in time, so that the method may remember them.
    video: bool = False
    options: Mapping[str, float] = field(default_factory=dict)
    #: Digests of the two window networks, if targets are to come described.
    glance: str = ""
    look: str = ""
    #: Whether to look for faces at any roll.
    rotated: bool = False
    #: Areas in which no face is wanted.
    ignore: tuple[Polygon, ...] = ()


class Size(NamedTuple):
    width: int
    height: int


class Look(NamedTuple):
    """How to search a video's next frame, whose size may not be known yet."""

    key: bool
    feedback: Targets = NO_TARGETS
    #: The size of the frame that the feedback is from.
    feedback_size: Size = Size(0, 0)

    def at(self, size: Size, before: Size) -> tuple[bool, Targets]:
        """Whether a frame that follows one of size `before` is a key frame, and its feedback."""
        fitting = self.feedback if size == self.feedback_size else NO_TARGETS
        return self.key or size != before, fitting


class Pixels(enum.Enum):
    NONE = 1
    GREY = 2
    COLOUR = 3


@dataclass(frozen=True)
class InputNeeds:
    """The least that a method must be shown of each picture."""

    pixels: Pixels
    #: How many times the client halves a picture first. Everything that the method sees or
    #: returns is in the pixels of that halved picture.
    octave: int = 0


@dataclass(slots=True)
class Frame:
    """One picture as attention gets it, already reduced to its `InputNeeds`."""

    number: int
    width: int
    height: int
    #: Empty for a method that needs no pixels. Grey pictures stay grey.
    pyramid: Pyramid
    #: Attention forgets everything before a key frame. Every still picture is one.
    key: bool = True
    #: Where the client's classifier found faces in an earlier frame.
    feedback: Targets = NO_TARGETS

    def reduced(self, needs: InputNeeds) -> "Frame":
        """As little of this frame as will do."""
        if needs.pixels is Pixels.COLOUR and not needs.octave:
            return self
        width, height = self.width >> needs.octave, self.height >> needs.octave
        if needs.pixels is Pixels.NONE or not width * height:
            pyramid = NO_PIXELS
        else:
            pyramid = self.pyramid.halved(needs.octave)
            pyramid = pyramid.in_colour(False) if needs.pixels is Pixels.GREY else pyramid
        feedback = self.feedback.scaled(0.5**needs.octave)
        return Frame(self.number, width, height, pyramid, self.key, feedback)
