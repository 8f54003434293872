"""What a run reports: a result, a failure or an event."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, TypeAlias

from facecue.face import Face


@dataclass(frozen=True, slots=True)
class Result:
    """The faces in one picture or frame."""

    source: str
    width: int
    height: int
    faces: list[Face] = field(default_factory=list)
    #: The number from 0 of a frame or of one of several pages, and a frame's time in seconds.
    frame: int | None = None
    time: float | None = None
    #: Whether the source is live; if so, how many frames it has skipped, and when this one came.
    live: bool = False
    skipped: int | None = None
    utc: str | None = None
    #: The results of a picture's other pages or frames, until `unfolded`.
    later: tuple["Result", ...] = ()
    #: For blur: what a worker has planned to hide, on its way to the run that saves it.
    plan: object = field(default=None, compare=False, repr=False)
    #: Tells a result from a `Failure` where a picture gives one or the other.
    error: ClassVar[None] = None

    def unfolded(self) -> list["Result"]:
        """A result for each page."""
        return [replace(self, later=()), *self.later] if self.later else [self]


@dataclass(frozen=True, slots=True)
class Failure:
    """A source can't be read or searched. A live one is tried again."""

    source: str
    error: str

    def unfolded(self) -> list["Failure"]:
        return [self]


@dataclass(frozen=True, slots=True)
class Event:
    """A track's first or last sighting."""

    kind: Literal["start", "end"]
    face: Face
    #: The frame of that sighting.
    seen: Result


#: What comes of one picture.
Outcome: TypeAlias = Result | Failure
Report: TypeAlias = Result | Failure | Event
