"""The snapshots or the clips of watched cameras, kept within the limits that the user has set."""

import contextlib
import math
import re
import threading
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

from facecue.sinks.outlets import Trouble
from facecue_common.atomic import OutputError, atomically

#: Only files named as facecue names them are ever counted or deleted.
_NAMES = {
    "snapshots": re.compile(r"\d{8}T\d{6}\.\d{3}Z(-face)?\.jpg"),
    "clips": re.compile(r"\d{8}T\d{6}\.\d{3}Z(\.partial)?\.(mp4|mkv)"),
}
_AGE_CHECK_SECONDS = 60


@dataclass(frozen=True)
class Limits:
    days: float = math.inf
    #: Bytes, of all cameras together.
    size: float = math.inf


class _File(NamedTuple):
    modified: float
    size: int
    path: str


class Evidence:
    """One kind of file, in a folder for each camera. Failing to save one is logged, and no error.

    The oldest go first. The newest is never deleted for its size: its event is yet to be read.
    """

    def __init__(
        self,
        folder: Path,
        cameras: Iterable[str],
        kind: Literal["snapshots", "clips"],
        limits: Limits,
    ) -> None:
        self.folder, self.kind, self._limits = folder, kind, limits
        #: How many files could not be written.
        self.unsaved = 0
        self._trouble = Trouble(f"saving {kind}")
        self._lock, self._closed = threading.Lock(), threading.Event()
        earlier = [
            file
            for camera in (cameras if limits != Limits() else ())
            for path in (folder / camera).glob("*")
            if _NAMES[kind].fullmatch(path.name) and (file := _listed(path))
        ]
        self._files, self._size = deque(sorted(earlier)), sum(file.size for file in earlier)

    def __enter__(self) -> Self:
        self._trim()
        if self._limits.days < math.inf:
            threading.Thread(target=self._age, name="facecue-retention", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def save(self, camera: str, name: str, content: bytes | memoryview) -> str | None:
        """The file's path, if it could be written."""
        path = self.folder / camera / name
        try:
            with atomically(path) as draft:
                draft.write_bytes(content)
        except OutputError as error:
            self.failed(error.__cause__ or error)
            return None
        return self.add(path)

    def add(self, path: Path) -> str:
        """Count a file that has just been finished."""
        self._trouble.clear()
        if self._limits != Limits() and (file := _listed(path)):
            with self._lock:
                self._files.append(file)
                self._size += file.size
            self._trim()
        return str(path)

    def failed(self, error: BaseException) -> None:
        self.unsaved += 1
        cause = getattr(error, "strerror", None) or error
        self._trouble.note(f"can't write in {self.folder} ({cause}); events go on without them")

    def _age(self) -> None:
        while not self._closed.wait(_AGE_CHECK_SECONDS):
            self._trim()

    def _trim(self) -> None:
        files, oldest = self._files, time.time() - self._limits.days * 86400
        with self._lock:
            while files and (
                files[0].modified < oldest or (self._size > self._limits.size and len(files) > 1)
            ):
                file = files.popleft()
                self._size -= file.size
                with contextlib.suppress(OSError):
                    Path(file.path).unlink()


def _listed(path: Path) -> _File | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return _File(status.st_mtime, status.st_size, str(path))
