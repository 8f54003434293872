"""A record of the pictures that a run has finished, from which an interrupted run resumes."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

from facecue.face import Face
from facecue.run.sources import Source
from facecue.sinks.result import Result

_KEPT_SECONDS = 30 * 24 * 3600


class Journal:
    """A context manager, whose file is deleted once a run has ended with every picture done.

    Where the file can't be written, as in a read-only container, the run goes on without it.
    """

    def __init__(self, settings: object, resume: bool) -> None:
        """Runs whose `settings` have the same `repr` share a journal."""
        name = hashlib.sha256(ascii(settings).encode()).hexdigest()[:32]
        self._path = _state_folder() / f"{name}.jsonl"
        self._resume, self._unfinished = resume, 0
        #: How many pictures were taken from the earlier run.
        self.resumed = 0

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None and not self._unfinished:
            with contextlib.suppress(OSError):
                self._path.unlink()

    def run(
        self, sources: Sequence[Source], run: Callable[[Sequence[Source]], Iterator[Result]]
    ) -> Iterator[Result]:
        """A result for each source, in order; `run` gets only those that have none on record."""
        if len(sources) < 2:
            yield from run(sources)
            return
        with contextlib.ExitStack() as stack:
            file = self._open(stack)
            earlier = stack.enter_context(self._path.open("rb")) if file and self._resume else None
            on_record = _index(earlier, sources) if earlier else {}
            rest = [s for s in sources if s not in on_record] if on_record else sources
            self.resumed = len(sources) - len(rest)
            self._unfinished = len(rest)
            fresh = run(rest)
            stack.callback(getattr(fresh, "close", lambda: None))
            for source in sources:
                if earlier and source in on_record:
                    earlier.seek(on_record[source])
                    yield _result(source, earlier.readline())
                    continue
                result = next(fresh)
                self._unfinished -= result.error is None
                if file and result.error is None:
                    with contextlib.suppress(OSError):
                        file.write(_line(source, result))
                yield result

    def _open(self, stack: contextlib.ExitStack) -> IO[bytes] | None:
        try:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            for old in self._path.parent.glob("*.jsonl"):
                if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                    old.unlink()
            file = stack.enter_context(self._path.open("ab", buffering=0))
            if not self._resume:
                file.truncate(0)
        except OSError:
            return None
        return file


def _state_folder() -> Path:
    named = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(named or os.path.expanduser("~/.local/state"), "facecue", "runs")  # noqa: PTH111


def _stamp(source: Source) -> str:
    """Differs once the file, or the name of its outputs, has changed."""
    try:
        status = os.stat(source.location)  # noqa: PTH116
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {source.output} {source.location}"


def _line(source: Source, result: Result) -> bytes:
    """The line break comes first, which sets a record apart from one that was cut short."""
    faces = [(face.box, face.score, face.view, face.yaw) for face in result.faces]
    return b"\n" + json.dumps([_stamp(source), result.width, result.height, faces]).encode()


def _result(source: Source, line: bytes) -> Result:
    _, width, height, faces = json.loads(line)
    return Result(source.name, width, height, [Face(tuple(box), *rest) for box, *rest in faces])


def _index(file: IO[bytes], sources: Sequence[Source]) -> dict[Source, int]:
    """Where in the file each unchanged source's record starts."""
    starts, position = {}, 0
    for line in file:
        with contextlib.suppress(ValueError):
            starts[json.loads(line)[0]] = position
        position += len(line)
    return {s: starts[stamp] for s in sources if (stamp := _stamp(s)) and stamp in starts}
