"""The review sheet: a page of the blurred copies, with those that most need a look first."""

import enum
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any, Self

from facecue.blur.search import SURE
from facecue.sinks.outputs import OutputFolder, origin_of
from facecue.sinks.record import Entry
from facecue.sinks.reports import Failure, Result
from facecue.source import Source
from facecue_common.atomic import atomically

#: Doubtful moments listed for one video, and the fewest seconds between two.
_MOMENTS, _APART = 12, 2
#: A frame is doubtful if the scores under `SURE` on it add up to this.
_DOUBT = 0.35


class Verdict(enum.Enum):
    """In the order of the sheet."""

    FAILED = "Failed, and not copied"
    UNKNOWN = "Not checked"
    FACELESS = "No sure face found"
    DOUBTFUL = "Doubtful"
    SURE = "Found with confidence"


@dataclass(slots=True)
class Findings:
    """What the search found in one file."""

    source: str
    frames: int = 0
    doubtful_frames: int = 0
    most_faces: int = 0
    most_sure: int = 0
    #: The sum, over all frames, of the scores under `SURE`.
    doubt: float = 0
    #: Seconds into a video.
    moments: list[float] = field(default_factory=list)
    _sure_before: int = 0

    def add(self, result: Result) -> Self:
        """A frame is doubtful if faces on it score low, or if a sure one has come or gone."""
        faces, time = result.faces, result.time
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
        return self

    @property
    def verdict(self) -> Verdict:
        if not self.most_sure:
            return Verdict.FACELESS
        return Verdict.DOUBTFUL if self.doubtful_frames else Verdict.SURE

    def to_facts(self) -> dict[str, Any]:
        """For the folder's record, from which the sheet is made."""
        return asdict(self)


class Review:
    """The sheet of all the copies in a folder, whichever run made them. It is kept outside it."""

    def __init__(self, outputs: OutputFolder) -> None:
        self._record = record = outputs.record
        self.path = record.path.with_name("review.html")
        with record.locked():
            for origin, note in list(record.notes.items()):
                if not os.path.lexists(note["path"]):
                    record.note(origin, None)
        # This is what stays if the run is killed.
        self._write("A run is still at work, or was killed: its copies are missing from this page.")

    def failed(self, source: Source, failure: Failure) -> None:
        path = str(Path(source.location).absolute())
        with self._record.locked():
            note = {"source": failure.source, "error": failure.error, "path": path}
            self._record.note(origin_of(source), note)

    def finish(self, stopped: bool) -> None:
        self._write("The last run was stopped before it had copied every file." * stopped)

    def _write(self, notice: str) -> None:
        with self._record.locked(), atomically(self.path) as draft:
            groups: dict[Verdict, list[str]] = {verdict: [] for verdict in Verdict}
            for verdict, _, card in sorted(self._cards(), key=lambda ranked: ranked[1]):
                groups[verdict].append(card)
            page = Template(files(__package__).joinpath("review.html").read_text("utf-8"))
            text = page.substitute(
                folder=escape(str(self._record.folder)),
                notice=notice and f'<p id="notice">{notice}</p>',
                sections="\n".join(_section(*group) for group in groups.items() if group[1]),
            )
            draft.write_text(text, "utf-8", "backslashreplace")

    def _cards(self) -> Iterator[tuple[Verdict, tuple[float, float], str]]:
        """Each file's group, its rank in it, and its HTML."""
        for note in self._record.notes.values():
            yield Verdict.FAILED, (0, 0), _card("", note["source"], escape(note["error"]))
        for name, entry in self._record.entries.items():
            copy = self._record.folder / name
            if entry.facts and entry.matches(copy):
                found = Findings(**entry.facts)
                rank = -found.doubtful_frames / found.frames, -found.doubt / found.frames
                yield found.verdict, rank, _searched_card(copy, entry, found)
            elif copy.exists():
                why = "changed since it was written" if entry.facts else "copied by facecue 0.1.0"
                yield Verdict.UNKNOWN, (0, 0), _card(_media(copy), name, why)


def _section(verdict: Verdict, cards: list[str]) -> str:
    heading = f"<h2>{verdict.value} <span>{len(cards):,}</span></h2>"
    return "\n".join([f'<section id="{verdict.name.lower()}">', heading, *cards, "</section>"])


def _searched_card(copy: Path, entry: Entry, found: Findings) -> str:
    if not found.most_faces:
        facts = "nothing hidden"
    elif copy.suffix == ".mp4":
        facts = f"{found.doubtful_frames:,} of {found.frames:,} frames doubtful" + "".join(
            f' <a href="{copy.as_uri()}#t={time:.3f}">{int(time // 60)}:{int(time % 60):02}</a>'
            for time in found.moments
        )
    else:
        facts = f"{found.most_faces} hidden, {found.most_sure} of them surely faces"
    facts += "<br>The run was stopped, so this copy ends early." * (not entry.whole)
    return _card(_media(copy, found.moments[0] if found.moments else 0), found.source, facts)


def _media(copy: Path, start: float = 0) -> str:
    link = copy.as_uri()
    if copy.suffix == ".mp4":
        return f'<video controls preload="metadata" src="{link}#t={start:.3f}"></video>'
    return f'<a href="{link}"><img loading="lazy" alt="" src="{link}"></a>'


def _card(media: str, name: str, facts: str) -> str:
    return f"<figure>{media}<figcaption><b>{escape(name)}</b>{facts}</figcaption></figure>"
