"""The start or end of a track, and how it is printed."""

import csv
import json
from dataclasses import asdict, dataclass
from typing import Literal, Self

from facecue.sinks.formats import JsonLines, Writer, inert, printable
from facecue.sinks.result import Result
from facecue_common.errors import SettingError


@dataclass(frozen=True, slots=True)
class Event(Result):
    """A track's first or last sighting, which is its one face."""

    event: Literal["start", "end"] = "start"

    def summary(self) -> dict[str, object]:
        where = {"utc": self.utc, "source": self.source, "frame": self.frame, "time": self.time}
        return {"event": self.event, "track": self.faces[0].track, **where}


class _EventLines(JsonLines):
    def write(self, result: Result) -> None:
        if isinstance(result, Event):
            self._line(json.dumps(result.summary() | asdict(result.faces[0])))
        else:
            super().write(result)


class _EventTable(Writer):
    _ROW = "{:<5} {:>6}  {:<24}  {}"

    def __enter__(self) -> Self:
        self._line(self._ROW.format("event", "track", "time", "source"))
        return self

    def write(self, result: Result) -> None:
        if isinstance(result, Event):
            when, track = result.utc or f"{result.time:.3f} s", result.faces[0].track
            self._line(self._ROW.format(result.event, track, when, printable(result.source)))


class _EventCsv(Writer):
    _COLUMNS = (
        *("event", "track", "utc", "source", "frame", "time"),
        *("x", "y", "width", "height", "score", "error"),
    )

    def __enter__(self) -> Self:
        self._rows = csv.DictWriter(self._stream, self._COLUMNS, lineterminator="\n")
        self._rows.writeheader()
        return self

    def write(self, result: Result) -> None:
        row: dict[str, object] = {"error": inert(result.error or "")}
        if isinstance(result, Event):
            face = result.faces[0]
            row |= result.summary() | {"score": face.score}
            row |= zip(("x", "y", "width", "height"), face.box, strict=True)
        self._rows.writerow(row | {"source": inert(result.source)})
        self._stream.flush()


def event_writer(name: str) -> type[Writer]:
    """What writes events, and failures, in the format of this name."""
    writers = {"table": _EventTable, "jsonl": _EventLines, "csv": _EventCsv}
    if name not in writers:
        raise SettingError(f"--events has no {name} format: choose from {', '.join(writers)}")
    return writers[name]
