"""The review sheet: a page of the blurred copies, with those that most need a look first."""

import enum
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import quote

from facecue.blur.search import SURE
from facecue.sinks.result import Result

#: Doubtful moments listed for one video, and the fewest seconds between two.
_MOMENTS, _APART = 12, 2
#: A frame is doubtful if the scores under `SURE` on it add up to this.
_DOUBT = 0.35


class Verdict(enum.Enum):
    """In the order of the sheet."""

    FAILED = "Failed, and not copied"
    FACELESS = "No sure face found"
    DOUBTFUL = "Doubtful"
    SURE = "Found with confidence"


@dataclass(slots=True)
class Entry:
    """What is known of one file."""

    source: str
    copy: Path
    error: str | None = None
    #: Whether the run was stopped within this video.
    cut_short: bool = False
    frames: int = 0
    doubtful_frames: int = 0
    most_faces: int = 0
    most_sure: int = 0
    #: The sum, over all frames, of the scores under `SURE`.
    doubt: float = 0
    #: Seconds into a video.
    moments: list[float] = field(default_factory=list)
    _sure_before: int = 0

    def add(self, result: Result) -> None:
        """A frame is doubtful if faces on it score low, or if a sure one has come or gone."""
        faces, time, self.error = result.faces, result.time, result.error
        sure = sum(face.score >= SURE for face in faces)
        doubt = sum(face.score for face in faces if face.score < SURE)
        if doubt >= _DOUBT or (self.frames and sure != self._sure_before):
            self.doubtful_frames += 1
            due = self.moments[-1] + _APART if self.moments else 0
            if time is not None and time >= due and len(self.moments) < _MOMENTS:
                self.moments.append(time)
        self.frames, self._sure_before = self.frames + 1, sure
        self.most_faces = max(self.most_faces, len(faces))
        self.most_sure, self.doubt = max(self.most_sure, sure), self.doubt + doubt

    @property
    def verdict(self) -> Verdict:
        if self.error is not None:
            return Verdict.FAILED
        if not self.most_sure:
            return Verdict.FACELESS
        return Verdict.DOUBTFUL if self.doubtful_frames else Verdict.SURE


def review_sheet(entries: Iterable[Entry], folder: Path) -> str:
    """A page for `folder`. It links to the copies, and holds no pixels itself."""
    groups: dict[Verdict, list[Entry]] = {verdict: [] for verdict in Verdict}
    for entry in entries:
        groups[entry.verdict].append(entry)
    sections = []
    for verdict, group in groups.items():
        group.sort(key=lambda e: (-e.doubtful_frames / e.frames, -e.doubt / e.frames))
        if group:
            cards = "\n".join(_card(entry, folder) for entry in group)
            heading = f"<h2>{verdict.value} <span>{len(group):,}</span></h2>"
            sections.append(f'<section id="{verdict.name.lower()}">{heading}\n{cards}</section>')
    page = Template(files(__package__).joinpath("review.html").read_text("utf-8"))
    return page.substitute(sections="\n".join(sections))


def _card(entry: Entry, folder: Path) -> str:
    name = f"<b>{escape(entry.source)}</b>"
    if entry.error is not None:
        return f"<figure><figcaption>{name}{escape(entry.error)}</figcaption></figure>"
    link = "./" + quote(os.fsencode(entry.copy.relative_to(folder).as_posix()))
    if entry.copy.suffix == ".mp4":
        start = entry.moments[0] if entry.moments else 0
        media = f'<video controls preload="metadata" src="{link}#t={start:.3f}"></video>'
        moments = "".join(
            f' <a href="{link}#t={time:.3f}">{int(time // 60)}:{int(time % 60):02}</a>'
            for time in entry.moments
        )
        facts = f"{entry.doubtful_frames:,} of {entry.frames:,} frames doubtful{moments}"
    else:
        media = f'<a href="{link}"><img loading="lazy" alt="" src="{link}"></a>'
        facts = f"{entry.most_faces} hidden, {entry.most_sure} of them surely faces"
    facts = facts if entry.most_faces else "nothing hidden"
    facts += "<br>The run was stopped, so this copy ends early." * entry.cut_short
    return f"<figure>{media}<figcaption>{name}{facts}</figcaption></figure>"
