"""What a search found in one file, and what is to be hidden: all that rendering needs."""

import json
import math
import zlib
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from facecue.blur.levels import SURE
from facecue.blur.looks import Look
from facecue.sinks.record import Entry
from facecue_common.arrays import Array
from facecue_common.errors import InputError, SettingError

Value = TypeVar("Value")

_FORMAT = 1
#: Frames on each side of a sighting that support it.
_NEAR = 2
#: The columns of a track's sightings. Those from X to ROLL are an `Oval`'s.
FRAME, X, Y, ACROSS, DOWN, ROLL, CHANCE = range(7)


class Original(NamedTuple):
    """The file that a plan is for, as it was."""

    path: str
    checksum: str
    size: int
    modified: int

    @classmethod
    def at(cls, location: str) -> "Original":
        path = Path(location).resolve()
        try:
            entry = Entry().describing(path)
        except OSError as error:
            raise InputError(f"can't read {location}: {error.strerror}") from error
        return cls(str(path), entry.checksum, entry.size, entry.modified)

    def check(self, thorough: bool) -> None:
        """Raise unless it is still the same. If `thorough`, its time is not taken as proof."""
        entry = Entry(checksum=self.checksum, size=self.size, modified=self.modified)
        if not Path(self.path).exists():
            raise InputError(f"the original is no longer at {self.path}")
        if not entry.matches(Path(self.path), thorough):
            raise InputError(f"{self.path} has changed since it was searched: blur it again")


@dataclass(frozen=True)
class Track:
    """What may be one face. In a still picture it has a single sighting."""

    hidden: bool
    #: In the order of their frames, with the columns above.
    sightings: list[list[float]]
    #: Whether a person, and not the search, has decided on `hidden`.
    decided: bool = False

    @cached_property
    def rows(self) -> Array:
        return np.array(self.sightings, float)

    @cached_property
    def name(self) -> str:
        first = self.sightings[0]
        return f"{first[FRAME]:.0f}-{first[X]:.0f}-{first[Y]:.0f}-{zlib.crc32(self.rows.data):x}"

    @property
    def first(self) -> int:
        return int(self.sightings[0][FRAME])

    @property
    def size(self) -> float:
        """The side of the square with the area of its mean box."""
        areas = [4 * seen[ACROSS] * seen[DOWN] for seen in self.sightings]
        return math.sqrt(sum(areas) / len(areas))

    def support(self, shot: range) -> Array:
        """For each sighting, the mean chance on the frames around it; a miss counts as 0.

        Video gives a look-alike many tries, so its best frame alone would flatter it.
        """
        frames, sums = self.rows[:, FRAME], np.r_[0, self.rows[:, CHANCE].cumsum()]
        low, high = (np.clip(frames + step, shot.start, shot.stop) for step in (-_NEAR, _NEAR + 1))
        return (sums[frames.searchsorted(high)] - sums[frames.searchsorted(low)]) / (
            high - low
        ).clip(1)


def once_a_track(work: Callable[["Plan", Track], Value]) -> Callable[["Plan", Track], Value]:
    """Keeps the answer with the track: a long video has thousands, and an edit changes one."""

    @wraps(work)
    def remembered(plan: "Plan", track: Track) -> Value:
        if work.__name__ not in (known := vars(track)):
            known[work.__name__] = work(plan, track)
        return known[work.__name__]

    return remembered


@dataclass(frozen=True)
class Plan:
    original: Original
    look: Look
    #: Whether the original is a video, and not a picture with one or more pages or frames.
    video: bool
    #: The first frame, the width and the height of each stretch that no track runs across.
    shots: list[list[int]]
    tracks: list[Track]
    #: Scales a face to its cover, before the look's size does.
    margin: float
    #: Of a video or an animation: each frame's time in seconds.
    times: list[float] = field(default_factory=list)
    #: False if the search was stopped before the video's end.
    whole: bool = True

    @property
    def frames(self) -> int:
        return len(self.times or self.shots)

    @cached_property
    def rate(self) -> float:
        """The usual frames a second; 0 if the frames have nothing to do with each other."""
        if len(self.times) < 2:
            return 0
        return 1 / max(float(np.median(np.diff(self.times))), 1e-3)

    def shot_of(self, frame: int) -> range:
        after = self._shot_after(frame)
        end = self.shots[after][0] if after < len(self.shots) else self.frames
        return range(self.shots[after - 1][0], end)

    def size_of(self, frame: int) -> tuple[int, int]:
        """The width and height, as a player shows them, to which places on a frame refer."""
        _, width, height = self.shots[self._shot_after(frame) - 1]
        return width, height

    @once_a_track
    def chance_of(self, track: Track) -> float:
        """That it is a face."""
        shot, best = self.shot_of(track.first), max(seen[CHANCE] for seen in track.sightings)
        return best if best >= SURE or len(shot) == 1 else float(track.support(shot).max())

    def to_json(self) -> bytes:
        """With a line for each track, for whoever edits it."""
        head = {each.name: getattr(self, each.name) for each in fields(self)}
        head |= {"original": self.original._asdict(), "look": vars(self.look)}
        del head["tracks"]
        tracks = (json.dumps({"hidden": t.hidden, "sightings": t.sightings}) for t in self.tracks)
        lines = [json.dumps({"format": _FORMAT} | head)[:-1] + ', "tracks": [', ",\n".join(tracks)]
        return "\n".join([*lines, "]}\n"]).encode()

    @classmethod
    def from_json(cls, content: bytes, name: object) -> "Plan":
        try:
            parts: dict[str, Any] = json.loads(content)
            if parts.pop("format") != _FORMAT:
                raise ValueError("it is from another version of facecue")
            parts["original"], parts["look"] = Original(**parts["original"]), Look(**parts["look"])
            parts["tracks"] = [Track(**track) for track in parts["tracks"]]
            plan = cls(**parts)
            for track in plan.tracks:
                plan._check(track)
        except (ValueError, TypeError, LookupError, AttributeError, SettingError) as error:
            raise InputError(f"the plan {name} can't be used: {error}") from error
        return plan

    def _check(self, track: Track) -> None:
        rows = track.rows
        if not isinstance(track.hidden, bool) or rows.ndim != 2 or rows.shape[1] != CHANCE + 1:
            raise ValueError("a track needs `hidden`, and sightings of seven numbers")
        steps = np.diff(rows[:, FRAME], prepend=-1, append=self.frames)
        if not (np.isfinite(rows).all() and steps.min() >= 1 and rows[:, ACROSS:ROLL].min() > 0):
            raise ValueError("a track's frames must rise within the file, and its sizes be over 0")

    def _shot_after(self, frame: int) -> int:
        return max(bisect_right(self.shots, frame, key=lambda shot: shot[0]), 1)
