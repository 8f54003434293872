"""The record of an output folder: what facecue wrote there, from which source, and its checksum.

The file is a log that several processes append to. Each line starts with a NUL, which sets it apart
from one that a kill cut short. Then comes `/` and JSON, or from facecue 0.1.0 a bare file name.
"""

import contextlib
import hashlib
import json
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from facecue.sinks.locks import lock, unlock
from facecue_common.atomic import OutputError, atomically, writing

#: The record's name in a folder of copies that are not blurred.
RECORD = ".facecue-outputs"
#: The log is written afresh once it has this many more outdated lines than current ones.
_SPARE_LINES = 1000


class Entry(NamedTuple):
    """One file. Of those that 0.1.0 wrote, nothing is known but the name."""

    #: A hash of the source's full path or address.
    origin: str = ""
    #: The source's size, modification time and inode.
    version: Sequence[int] = ()
    #: The name that the file would have had if that had been free.
    wanted: str = ""
    live: bool = False
    #: False for the copy of a video that was stopped or damaged.
    whole: bool = True
    #: The file as it was written. A live recording that is still open has no checksum.
    checksum: str = ""
    size: int = 0
    modified: int = 0
    #: Whatever the writer wants to remember about it, as JSON.
    facts: Any = None

    def describing(self, path: Path) -> "Entry":
        status = path.stat()
        return self._replace(
            checksum=_checksum(path), size=status.st_size, modified=status.st_mtime_ns
        )

    def matches(self, path: Path, thorough: bool = False) -> bool:
        """Whether the file is as it was written. Be `thorough` before replacing or deleting it."""
        try:
            status = path.stat()
            if not self.checksum or status.st_size != self.size:
                return False
            quick = not thorough and status.st_mtime_ns == self.modified
            return quick or _checksum(path) == self.checksum
        except OSError:
            return False


class OutputRecord:
    """Call `read` to look at it, or hold `locked` to change it."""

    def __init__(self, path: Path, folder: Path) -> None:
        self.path, self.folder = path, folder
        #: By path in the folder, with forward slashes.
        self.entries: dict[str, Entry] = {}
        #: What is to be remembered of sources that gave no file, by origin.
        self.notes: dict[str, Any] = {}
        self._names: dict[tuple[str, str], list[str]] = {}
        self._file: IO[bytes] | None = None
        self._offset = self._lines = 0
        self._turn = threading.Lock()

    def read(self) -> "OutputRecord":
        with contextlib.suppress(OSError):
            self._take_in(self.path.read_bytes())
        return self

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other threads and processes out, and take in what they have written."""
        with self._turn, writing(self.path):
            file = self._open_and_lock()
            try:
                self._catch_up(file)
                yield
                if self._lines > 2 * (len(self.entries) + len(self.notes)) + _SPARE_LINES:
                    self._compact()
            finally:
                unlock(file)

    def names_for(self, origin: str, wanted: str) -> list[str]:
        """The files that were written when this source wanted this name."""
        return self._names.get((origin, wanted), [])

    def enter(self, name: str, entry: Entry | None) -> None:
        """Record a file or, with `None`, forget it."""
        self._append(_line("file", name, entry))

    def note(self, origin: str, note: Any) -> None:
        if note != self.notes.get(origin):
            self._append(_line("note", origin, note))

    def forget_missing(self) -> None:
        """Drop the files that are gone, whose names the user may give to others."""
        for name in [name for name in self.entries if not os.path.lexists(self.folder / name)]:
            self.enter(name, None)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _open_and_lock(self) -> IO[bytes]:
        while True:
            if not self._file:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self.path.open("a+b", buffering=0)
                self.entries, self.notes, self._names = {}, {}, {}
                self._offset = self._lines = 0
            lock(self._file)
            # Another process may have replaced or deleted the file while this one waited.
            with contextlib.suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(self._file.fileno()), self.path.stat()):
                    return self._file
            self.close()

    def _append(self, line: bytes) -> None:
        assert self._file
        while line:
            line = line[self._file.write(line) :]
        self._catch_up(self._file)

    def _catch_up(self, file: IO[bytes]) -> None:
        file.seek(self._offset)
        self._take_in(content := file.read())
        self._offset += len(content)

    def _take_in(self, content: bytes) -> None:
        for line in filter(None, content.split(b"\0")):
            self._lines += 1
            if not line.startswith(b"/"):
                self.entries.setdefault(os.fsdecode(line), Entry())
                continue
            with contextlib.suppress(ValueError, TypeError):
                kind, key, value = json.loads(line[1:])
                if kind == "file":
                    self._set(key, value and Entry(*value))
                elif value is None:
                    self.notes.pop(key, None)
                else:
                    self.notes[key] = value

    def _set(self, name: str, entry: Entry | None) -> None:
        if (old := self.entries.pop(name, None)) and old.wanted:
            key = old.origin, old.wanted
            if others := [other for other in self._names.pop(key, []) if other != name]:
                self._names[key] = others
        if entry:
            self.entries[name] = entry
            if entry.wanted:
                self._names.setdefault((entry.origin, entry.wanted), []).append(name)

    def _compact(self) -> None:
        lines = [_line("file", *item) for item in self.entries.items()]
        lines += [_line("note", *item) for item in self.notes.items()]
        self._lines = len(lines)
        # Windows can't replace a file that is open; the long log serves as well.
        with contextlib.suppress(OutputError), atomically(self.path) as draft:
            draft.write_bytes(b"".join(lines))


def _line(kind: str, key: str, value: object) -> bytes:
    return b"\0/" + json.dumps([kind, key, value], separators=(",", ":")).encode()


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
