"""What a run reports about one picture or frame."""

from dataclasses import dataclass, field

from facecue.face import Face


@dataclass(frozen=True, slots=True)
class Result:
    source: str
    width: int = 0
    height: int = 0
    faces: list[Face] = field(default_factory=list)
    #: In video: the frame's number from 0, and its timestamp in seconds.
    frame: int | None = None
    time: float | None = None
    #: From a live source: how many frames have been passed over so far, and when this one arrived.
    skipped: int | None = None
    utc: str | None = None
    #: Why the source failed; nothing else is then set.
    error: str | None = None
