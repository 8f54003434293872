"""Save a visit's video by copying the camera's packets."""

import contextlib
import math
import threading
from collections import deque
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import av

from facecue.sinks.evidence import Evidence
from facecue.video.copying import PacketFile, suffix_for
from facecue.video.taps import Copied

#: Packets are kept for this many seconds more than a clip needs, since the search comes later.
_SLACK_SECONDS = 5
#: Limits on memory: the past is forgotten beyond these bytes, in groups of at most these packets,
#: and a clip's packets wait for at most these seconds to learn whether the visitor comes back.
_MOST_BYTES, _MOST_IN_GROUP, _LONGEST_WAIT = 100_000_000, 1000, 30


@dataclass(frozen=True)
class ClipRules:
    """In seconds: before the first sighting, after the last, and in all."""

    before: float = 3
    after: float = 3
    max_duration: float = 600


class Clips:
    """One camera's recent packets, and its open clip. Times are those of `Copied.moment`.

    `add` may be called on a thread of its own, and never touches the disk.
    """

    def __init__(self, evidence: Evidence, camera: str, rules: ClipRules, delay: float) -> None:
        """A clip begins `delay` seconds after its first sighting."""
        self._evidence, self._camera, self._rules = evidence, camera, rules
        self._kept_seconds = rules.before + delay + _SLACK_SECONDS
        self._lock = threading.Lock()
        #: Each starts at a key frame.
        self._groups: deque[list[Copied]] = deque()
        self._bytes = 0
        #: The open clip's packets that are still to be written, and the time at which it is full.
        self._due: deque[Copied] = deque()
        self._full_at = -math.inf
        self._file: PacketFile | None = None
        self._name, self._size, self._draft, self._until = "", (0, 0), Path(), 0.0

    def add(self, packet: Copied) -> None:
        groups, oldest = self._groups, packet.moment - self._kept_seconds
        with self._lock:
            if packet.key or not groups or len(groups[-1]) >= _MOST_IN_GROUP:
                groups.append([])
            groups[-1].append(packet)
            self._bytes += len(packet.data)
            while len(groups) > 1 and (groups[1][0].moment < oldest or self._bytes > _MOST_BYTES):
                self._bytes -= sum(len(old.data) for old in groups.popleft())
            if packet.moment <= self._full_at:
                self._due.append(packet)

    def begin(self, name: str, first_seen: float, size: tuple[int, int]) -> None:
        start = first_seen - self._rules.before
        with self._lock:
            groups = list(self._groups)
            # A clip holds one coding, so what a camera sent before its settings changed is no use.
            groups = [group for group in groups if group[0].coding.continues(groups[-1][-1].coding)]
            while len(groups) > 1 and groups[1][0].moment <= start:
                del groups[0]
            self._due = deque(chain.from_iterable(groups))
            self._full_at = first_seen + self._rules.max_duration
        self._name, self._size, self._until = name, size, first_seen

    def extend(self, seen: float | None) -> None:
        """Write what is sure to belong to the clip. A visitor was `seen` just now, or not."""
        if seen is not None:
            self._until = seen + self._rules.after
        due = self._due
        try:
            while due and due[0].moment <= max(self._until, due[-1].moment - _LONGEST_WAIT):
                self._write(due.popleft())
        except (OSError, av.FFmpegError, ValueError) as error:
            self._give_up(error)

    def finish(self) -> str | None:
        """The clip's path, if it could be written."""
        self.extend(None)
        self._stop_taking()
        if not (file := self._file):
            return None
        try:
            file.close()
            path = self._draft.rename(self._draft.with_stem(self._name))
        except (OSError, av.FFmpegError, ValueError) as error:
            self._give_up(error)
            return None
        self._file = None
        return self._evidence.add(path)

    def _write(self, packet: Copied) -> None:
        if not self._file and packet.key:
            name = f"{self._name}.partial{suffix_for(packet.coding)}"
            self._draft = self._evidence.folder / self._camera / name
            self._draft.parent.mkdir(parents=True, exist_ok=True)
            self._file = PacketFile(self._draft, packet.coding, self._size)
        if self._file:
            self._file.write(packet)

    def _stop_taking(self) -> None:
        with self._lock:
            self._full_at = -math.inf
            self._due.clear()

    def _give_up(self, error: Exception) -> None:
        self._evidence.failed(error)
        self._stop_taking()
        if file := self._file:
            self._file = None
            with contextlib.suppress(OSError, av.FFmpegError, ValueError):
                file.close()
            with contextlib.suppress(OSError):
                self._draft.unlink()
