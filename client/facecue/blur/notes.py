"""What a run leaves in the folder's record about files that have no copy."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from facecue.sinks.outputs import origin_of
from facecue.sinks.record import OutputRecord
from facecue.sinks.reports import Failure
from facecue.source import Kind, Source
from facecue.state import key_for


class RunNotes:
    """Every source is noted as unreached at the start, since a killed run can note nothing."""

    def __init__(
        self, record: OutputRecord, sources: Sequence[Source], skipped: Sequence[str]
    ) -> None:
        self._record = record
        unreached = {origin_of(source): source.name for source in sources}
        self._key = f"run {key_for(unreached)}"
        with record.locked():
            for key, note in list(record.notes.items()):
                if "path" in note and not os.path.lexists(note["path"]):
                    record.note(key, None)
            record.note(self._key, {"unreached": unreached})
            for path in skipped:
                self._note(Source(path, Kind.PICTURE, ""), "skipped", "not a picture or a video")

    def failed(self, source: Source, failure: Failure) -> None:
        with self._record.locked():
            self._note(source, "failed", failure.error)

    def finish(self) -> None:
        """Call this once every source has been tried."""
        with self._record.locked():
            self._record.note(self._key, None)

    def _note(self, source: Source, state: str, why: str) -> None:
        path = str(Path(source.location).absolute())
        note = {"source": source.name, "state": state, "error": why, "path": path}
        self._record.note(origin_of(source), note)


def not_copied(record: OutputRecord) -> Iterator[tuple[str, str, str]]:
    """The name of each such file, `failed` or `skipped`, and the cause."""
    tried = {entry.origin for entry in record.entries.values()} | record.notes.keys()
    for note in record.notes.values():
        if "error" in note:
            yield note["source"], note.get("state", "failed"), note["error"]
        for origin, name in note.get("unreached", {}).items():
            if origin not in tried:
                tried.add(origin)
                yield name, "failed", "not reached: the run was stopped, or is still at work"
