"""Keep what live sources save under a size that the user has set."""

import logging
import math
import re
import threading
from collections import deque
from collections.abc import Iterable, Sequence

from facecue.sinks.outputs import OutputFolder, origin_of
from facecue.sinks.record import Entry
from facecue.source import Source
from facecue_common.errors import SettingError

_log = logging.getLogger(__name__)
#: The share of the cap that is set aside for the recordings still being written.
_OPEN_SHARE = 0.2
_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_LEAST_CAP = 10**6


def size_in_bytes(text: str) -> int:
    """Read a cap as a user writes it."""
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([kmgt])b?", text.lower())
    if not match or (size := int(float(match[1]) * _UNITS[match[2]])) < _LEAST_CAP:
        raise SettingError(f"{text!r} is not a size of 1MB or more, such as 500MB")
    return size


class Retention:
    """Deletes the oldest files that these very sources saved, in earlier runs too.

    Without a cap it deletes nothing, and it never deletes a file that has been changed.
    """

    def __init__(
        self, cap: int | None, live: Sequence[Source], folders: Iterable[OutputFolder]
    ) -> None:
        self._cap = math.inf if cap is None else cap
        #: The size at which a recording is closed; half is left for its last frame and its index.
        self.piece_bytes = self._cap * _OPEN_SHARE / 2 / max(len(live), 1)
        self._lock, self._told = threading.Lock(), False
        origins = set() if cap is None else set(map(origin_of, live))
        earlier = [
            (folder, name, entry)
            for folder in folders
            for name, entry in folder.record.entries.items()
            if entry.live and entry.origin in origins
        ]
        self._files: deque[tuple[OutputFolder, str, Entry]]
        self._files = deque(sorted(earlier, key=lambda file: file[2].modified))
        self._size = sum(entry.size for _, _, entry in self._files)

    def add(self, folder: OutputFolder, name: str) -> None:
        """Count a file that has just been finished."""
        if self._cap == math.inf:
            return
        with folder.record.locked():
            entry = folder.record.entries.get(name)
        if entry:
            with self._lock:
                self._files.append((folder, name, entry))
                self._size += entry.size
            self.make_room()

    def make_room(self) -> None:
        with self._lock:
            while self._size > self._cap * (1 - _OPEN_SHARE):
                folder, name, entry = self._files.popleft()
                self._size -= entry.size
                if folder.delete(name, entry.checksum) and not self._told:
                    self._told = True
                    _log.warning(
                        "facecue: deleting the oldest live recordings and crops to stay under "
                        "%g MB (--max-saved)",
                        self._cap / 1e6,
                    )
