"""A log of the pictures that a run has finished, from which an interrupted run resumes."""

import contextlib
import json
import os
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, TypeAlias

from facecue.face import Face
from facecue.run.config import RunConfig
from facecue.sinks.outputs import OutputFolder
from facecue.sinks.reports import Outcome, Result
from facecue.source import Source
from facecue.state import key_for, state_folder
from facecue_common.model_files import SHIPPED

#: Gives each picture's outcome, in order, with the files that were saved of it.
Search: TypeAlias = Callable[
    [Sequence[Source]], Generator[tuple[Outcome, list[tuple[OutputFolder, str]]], None, None]
]
_KEPT_SECONDS = 30 * 24 * 3600


class ResumeLog:
    """Its file is deleted once every picture is done and the run has ended.

    Where the file can't be written, as in a read-only container, the run goes on without it.
    """

    def __init__(self, config: RunConfig, folders: Sequence[OutputFolder]) -> None:
        self._config, self._folders = config, folders
        self._path: Path | None = None
        self._new_folders: list[Path] = []
        self._unfinished = 0
        #: How many pictures were taken from the earlier run.
        self.resumed = 0

    def outcomes(self, sources: Sequence[Source], search: Search) -> Generator[Outcome, None, None]:
        """An outcome for each source, in order; `search` gets only those that are not done."""
        with contextlib.ExitStack() as stack:
            file = self._open(stack) if len(sources) > 1 else None
            done = self._done(file, sources) if file and self._config.resume else {}
            rest = [source for source in sources if source not in done] if done else sources
            self.resumed, self._unfinished = len(sources) - len(rest), len(rest)
            fresh = stack.enter_context(contextlib.closing(search(rest)))
            for source in sources:
                if file and source in done:
                    file.seek(done[source][0])
                    first, *later = (
                        Result(source.name, width, height, [*map(Face.from_record, faces)], *place)
                        for width, height, faces, *place in json.loads(file.read(done[source][1]))[
                            2
                        ]
                    )
                    yield replace(first, later=tuple(later))
                    continue
                outcome, saved = next(fresh)
                if isinstance(outcome, Result):
                    self._unfinished -= 1
                    if file:
                        with contextlib.suppress(OSError):
                            file.write(self._line(source, outcome, saved))
                yield outcome

    def finish(self) -> None:
        """Call this when the run has come to its end."""
        if self._path and not self._unfinished:
            with contextlib.suppress(OSError):
                self._path.unlink()
                for folder in self._new_folders:
                    folder.rmdir()

    def _open(self, stack: contextlib.ExitStack) -> IO[bytes] | None:
        self._path = path = state_folder() / "runs" / f"{_key(self._config)}.jsonl"
        try:
            self._new_folders = [folder for folder in path.parents if not folder.exists()]
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            for old in path.parent.glob("*.jsonl"):
                if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                    old.unlink()
            file = stack.enter_context(path.open("a+b", buffering=0))
            if not self._config.resume:
                file.truncate(0)
        except OSError:
            return None
        return file

    def _line(self, source: Source, result: Result, saved: list[tuple[OutputFolder, str]]) -> bytes:
        """The line break comes first, which sets a line apart from one that was cut short."""
        files = [(self._folders.index(f), name, _checksum(f, name)) for f, name in saved]
        pages = [
            [
                page.width,
                page.height,
                [face.to_record() for face in page.faces],
                page.frame,
                page.time,
            ]
            for page in result.unfolded()
        ]
        return b"\n" + json.dumps([_stamp(source), files, pages]).encode()

    def _done(self, file: IO[bytes], sources: Sequence[Source]) -> dict[Source, tuple[int, int]]:
        """The start and length of the line of each unchanged source whose outputs are there."""
        places, position = {}, 0
        with open(file.name, "rb") as lines:  # noqa: PTH123
            for line in lines:
                with contextlib.suppress(ValueError):
                    stamp, files, _ = json.loads(line)
                    if all(_checksum(self._folders[n], name) == sum_ for n, name, sum_ in files):
                        places[stamp] = position, len(line.rstrip())
                position += len(line)
        return {s: places[stamp] for s in sources if (stamp := _stamp(s)) and stamp in places}


def _checksum(folder: OutputFolder, name: str) -> str | None:
    """What an output had when it was written. A folder forgets its missing files on opening."""
    entry = folder.record.entries.get(name)
    return entry.checksum if entry else None


def _key(config: RunConfig) -> str:
    """The same for runs that find the same faces and save the same files."""
    settings = {name: value for name, value in config.detector.items() if name != "threads"}
    compression = getattr(settings.pop("server", None), "compression", "auto")
    model = settings.get("model") or SHIPPED / (settings.get("profile") or "fast")
    manifest = Path(model, "manifest.json") if isinstance(model, str | Path) else None
    return key_for(
        [
            *(Path.cwd(), list(config.names), sorted(settings.items()), compression),
            manifest.read_bytes() if manifest and manifest.is_file() else None,
            *(config.filters, config.out, config.blur, config.look, config.crops),
        ]
    )


def _stamp(source: Source) -> str:
    """Differs once the file, or the name of its outputs, has changed."""
    try:
        status = os.stat(source.location)  # noqa: PTH116
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {source.output} {source.location}"
