"""The latest events, for the live view."""

import itertools
import threading
from collections import deque
from typing import Any

from facecue.sinks.outlets import Alert, Outlet

_KEPT = 30
#: The fields of an event that name a file.
_FILES = ("snapshot", "crop", "clip")


class RecentEvents(Outlet):
    """Each gets a `number`, by which a page asks for its files."""

    def __init__(self) -> None:
        self._events: deque[dict[str, Any]] = deque(maxlen=_KEPT)
        self._numbers, self._lock = itertools.count(1), threading.Lock()

    def alert(self, alert: Alert) -> None:
        with self._lock:
            self._events.append({**alert, "number": next(self._numbers)})

    def after(self, number: int) -> list[dict[str, Any]]:
        with self._lock:
            return [event for event in self._events if event["number"] > number]

    def file(self, number: int, field: str) -> str | None:
        event = next((event for event in self.after(0) if event["number"] == number), {})
        return event.get(field) if field in _FILES else None
