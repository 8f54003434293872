"""What a person has changed about one original's plan.

They are a log, so that none is lost and each can be undone. A decision holds the places that it is
about, so that it outlasts the search that it corrected.
"""

import contextlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facecue.blur.plan import ACROSS, DOWN, FRAME, Track, X, Y
from facecue_common.arrays import Array
from facecue_common.atomic import writing

#: Two sightings are of one thing if their centres are within this share of its half-size, and
#: their sizes within this ratio.
_NEAR, _ALIKE = 0.6, 1.5


class Drawn(NamedTuple):
    """A box to hide from one frame to another, both included, in fractions of the frame."""

    left: float
    top: float
    right: float
    bottom: float
    first: int
    last: int


@dataclass
class Corrections:
    #: By name: a track as it was decided, and the search that had found it.
    tracks: dict[str, tuple[Track, str]] = field(default_factory=dict)
    drawn: dict[str, Drawn] = field(default_factory=dict)
    #: The search whose outcome has been ticked off.
    checked: str = ""
    #: How many edits can be undone.
    edits: int = 0

    @classmethod
    def read(cls, path: Path) -> "Corrections":
        edits: list[dict[str, Any]] = []
        with contextlib.suppress(FileNotFoundError):
            for line in path.read_bytes().splitlines():
                # A line that a kill cut short was never confirmed to the page.
                with contextlib.suppress(ValueError):
                    if "undo" in (edit := json.loads(line)):
                        del edits[-1:]
                    else:
                        edits.append(edit)
        made = cls(edits=len(edits))
        for edit in edits:
            if "checked" in edit:
                made.checked = edit["checked"]
            elif "sightings" in edit:
                track = Track(edit["hidden"], edit["sightings"], decided=True)
                made.tracks[track.name] = track, edit["search"]
            elif edit["box"]:
                made.drawn[edit["name"]] = Drawn(*edit["box"])
            else:
                made.drawn.pop(edit["name"], None)
        return made

    def applied_to(self, tracks: list[Track], search: str) -> list[Track]:
        """The decided tracks, and what those of a search add to them."""
        if not self.tracks:
            return tracks
        earlier = [track.rows for track, by in self.tracks.values() if by != search]
        kept = [track for track, _ in self.tracks.values()]
        for track in tracks:
            new = np.ones(len(track.rows), bool)
            for rows in earlier:
                new &= ~_coincide(track.rows, rows)
            rest = track if new.all() else Track(track.hidden, track.rows[new].tolist())
            if new.any() and not self.tracks.keys() & {track.name, rest.name}:
                kept.append(rest)
        return kept


def append(path: Path, edit: dict[str, Any]) -> None:
    """Once this returns, the edit is on the disk."""
    with writing(path):
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            # The line break comes first, which sets a line apart from one that was cut short.
            file.write(b"\n" + json.dumps(edit).encode())
            file.flush()
            os.fsync(file.fileno())


def _coincide(rows: Array, decided: Array) -> Array:
    """Which sightings lie on a decided track."""
    frames, seen = rows[:, FRAME], decided[:, FRAME]
    x, y, across, down = (np.interp(frames, seen, decided[:, n]) for n in (X, Y, ACROSS, DOWN))
    size = np.sqrt(across * down)
    ratio = np.sqrt(rows[:, ACROSS] * rows[:, DOWN]) / size
    near = np.hypot(rows[:, X] - x, rows[:, Y] - y) < _NEAR * size
    return (seen[0] <= frames) & (frames <= seen[-1]) & near & (abs(np.log(ratio)) < np.log(_ALIKE))
