"""What a watched camera tells the world, and the queue in which that waits."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from facecue.sinks.reports import Result

#: How many events wait for a broker or a hook.
MOST_WAITING = 1000
#: The pause after a failed delivery doubles from the first to the second.
_PAUSE_SECONDS = (0.25, 10)

#: An event, ready for JSON. docs/watch.md lists its fields.
Alert = Mapping[str, Any]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CameraState:
    #: Whether its frames are being searched.
    up: bool = False
    #: Whether a visit is open, and the faces present now: in all, and in each zone.
    visited: bool = False
    count: int = 0
    zones: Mapping[str, int] = field(default_factory=dict)


class Outlet:
    """Serves all cameras, on their threads, so no method but `close` may wait for anything."""

    #: For messages and metrics; it holds no secret.
    name = ""
    #: Events that have not been delivered yet, and that never will be.
    waiting = dropped = 0

    def alert(self, alert: Alert) -> None:
        """Something has happened."""

    def snapshot(self, camera: str, jpeg: bytes) -> None:
        """The picture of the `start` that follows, whether or not it could be saved."""

    def state(self, camera: str, state: CameraState) -> None:
        """A camera's state has changed."""

    def searched(self, result: Result) -> None:
        """A frame has been searched."""

    def close(self, deadline: float) -> None:
        """Deliver what waits, until this `time.monotonic` at the latest."""


class Trouble:
    """Logs a fault when it begins or changes, and not each time that it is met."""

    def __init__(self, what: str) -> None:
        self._what, self.cause = what, ""

    def note(self, cause: str) -> None:
        if cause != self.cause:
            _log.warning("facecue: %s: %s", self._what, cause)
        self.cause = cause

    def clear(self) -> None:
        if self.cause:
            _log.warning("facecue: %s: working again", self._what)
        self.cause = ""


class UndeliveredError(Exception):
    def __init__(self, cause: str, again: bool) -> None:
        super().__init__(cause)
        #: Whether another try may succeed.
        self.again = again


class QueuedOutlet(Outlet):
    """Sends events in order on its own thread. When too many wait, the oldest is dropped.

    `send` may take its time, and may raise `UndeliveredError`.
    """

    def __init__(self, name: str, send: Callable[[Alert], None], most: int = MOST_WAITING) -> None:
        self.name, self._send, self._trouble = name, send, Trouble(name)
        self._queue: deque[Alert] = deque(maxlen=most)
        self._changed, self._closing = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="facecue-outlet", daemon=True)
        self._thread.start()

    def alert(self, alert: Alert) -> None:
        with self._changed:
            self.dropped += len(self._queue) == self._queue.maxlen
            self._queue.append(alert)
            self.waiting = len(self._queue)
            self._changed.notify()

    def close(self, deadline: float) -> None:
        with self._changed:
            self._closing.set()
            self._changed.notify()
        self._thread.join(max(deadline - time.monotonic(), 0))
        report_losses(self)

    def _work(self) -> None:
        pause = _PAUSE_SECONDS[0]
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._closing.is_set())
                if not self._queue:
                    return
                alert, last_try = self._queue[0], self._closing.is_set()
            refused = False
            try:
                self._send(alert)
                self._trouble.clear()
            except UndeliveredError as error:
                if error.again and last_try:
                    return
                self._trouble.note(f"{error}; {'trying again' if error.again else 'event dropped'}")
                refused = not error.again
                if error.again:
                    self._closing.wait(pause)
                    pause = min(2 * pause, _PAUSE_SECONDS[1])
                    continue
            pause = _PAUSE_SECONDS[0]
            with self._changed:
                if self._queue[0] is alert:
                    self._queue.popleft()
                    self.dropped += refused
                self.waiting = len(self._queue)


def report_losses(outlet: Outlet) -> None:
    if lost := outlet.waiting + outlet.dropped:
        _log.warning("facecue: %s: events not delivered: %d", outlet.name, lost)
