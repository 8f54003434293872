"""Name what live sources save, and keep it under a size cap."""

import logging
import re
import threading
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from facecue.run.sources import Source
from facecue.sinks.outputs import OutputFolder

_log = logging.getLogger(__name__)
#: The share of the cap that is set aside for the recordings still being written.
_OPEN_SHARE = 0.2
_NAME = re.compile(r"(?P<source>.*)-(?P<time>\d{8}T\d{6}\.\d{3}Z)(\.mp4|-track\d+\.jpg)")


def live_path(folder: OutputFolder, source: Source, utc: str, ending: str) -> Path:
    """The time makes the name new, so it needs no entry in a ledger, which would only grow."""
    folder.folder.mkdir(parents=True, exist_ok=True)
    return folder.folder / f"{source.output}-{re.sub('[-:]', '', utc)}{ending}"


class Shelf:
    """Deletes the oldest files of these sources, an earlier run's too, and never any other file."""

    def __init__(
        self, cap: int, live: Sequence[Source], folders: Sequence[OutputFolder], inputs: set[Path]
    ) -> None:
        self._cap, self._room = cap, cap * (1 - _OPEN_SHARE)
        #: The size at which a recording is closed; half is left for its last frame and its index.
        self.piece = cap * _OPEN_SHARE / 2 / max(len(live), 1)
        self._lock, self._told = threading.Lock(), False
        names, earlier = {source.output for source in live}, {}
        for folder in folders if live else ():
            for path in folder.folder.glob("*"):
                match = _NAME.fullmatch(path.name)
                if match and match["source"] in names and path not in inputs and path.is_file():
                    earlier[path] = match["time"]
        oldest_first = sorted(earlier, key=earlier.__getitem__)
        self._files = deque((str(path), path.stat().st_size) for path in oldest_first)
        self._size = sum(size for _, size in self._files)

    def add(self, path: Path) -> None:
        """Count a finished file, unless its owner has already taken it away."""
        try:
            size = path.stat().st_size
        except FileNotFoundError:
            return
        with self._lock:
            self._files.append((str(path), size))
            self._size += size
        self.make_room()

    def make_room(self) -> None:
        with self._lock:
            while self._size > self._room:
                path, size = self._files.popleft()
                Path(path).unlink(missing_ok=True)
                self._size -= size
                if not self._told:
                    self._told = True
                    _log.warning(
                        "facecue: deleting the oldest live recordings and crops to stay under "
                        "%g MB (--max-saved)",
                        self._cap / 1e6,
                    )
