"""How the starts and ends of tracks are printed."""

import csv
import json
from typing import Self

from facecue.sinks.formats import (
    POSE_COLUMNS,
    JsonLines,
    Writer,
    face_cells,
    inert,
    printable,
)
from facecue.sinks.reports import Event, Failure, Report
from facecue_common.errors import SettingError


def _summary(event: Event) -> dict[str, object]:
    seen = event.seen
    where = {"utc": seen.utc, "source": seen.source, "frame": seen.frame, "time": seen.time}
    return {"event": event.kind, "track": event.face.track, **where}


class _EventLines(JsonLines):
    def write(self, report: Report) -> None:
        if isinstance(report, Event):
            self._line(json.dumps(_summary(report) | report.face.to_record()))
        else:
            super().write(report)


class _EventTable(Writer):
    _ROW = "{:<5} {:>6}  {:<24}  {}"

    def __enter__(self) -> Self:
        self._line(self._ROW.format("event", "track", "time", "source"))
        return self

    def write(self, report: Report) -> None:
        if isinstance(report, Event):
            when, source = report.seen.utc or f"{report.seen.time:.3f} s", report.seen.source
            self._line(self._ROW.format(report.kind, report.face.track, when, printable(source)))


class _EventCsv(Writer):
    _COLUMNS = (
        *("event", "track", "utc", "source", "frame", "time"),
        *("x", "y", "width", "height", "score", "error", *POSE_COLUMNS),
    )

    def __enter__(self) -> Self:
        self._rows = csv.DictWriter(
            self._stream, self._COLUMNS, extrasaction="ignore", lineterminator="\n"
        )
        self._rows.writeheader()
        return self

    def write(self, report: Report) -> None:
        if isinstance(report, Event):
            source = {"source": inert(report.seen.source)}
            self._rows.writerow(_summary(report) | face_cells(report.face) | source)
        elif isinstance(report, Failure):
            self._rows.writerow({"source": inert(report.source), "error": inert(report.error)})
        self._stream.flush()


def event_writer(name: str) -> type[Writer]:
    """What writes events, and failures, in the format of this name."""
    writers = {"table": _EventTable, "jsonl": _EventLines, "csv": _EventCsv}
    if name not in writers:
        raise SettingError(f"--events has no {name} format: choose from {', '.join(writers)}")
    return writers[name]
