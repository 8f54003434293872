"""Run several sources at once, and hand on their reports as they come."""

import contextlib
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Generator, Sequence
from itertools import count
from typing import Generic, TypeVar

Item = TypeVar("Item")
#: Reports that can't be replaced pile up to this many; then their sources wait.
_MOST_WAITING = 256
#: Seconds that the sources get to close their files after a stop.
_GRACE = 5


def merged(
    streams: Sequence[Generator[Item, None, None]],
    perishable: Callable[[Item], bool],
    stop: threading.Event,
) -> Generator[Item, None, None]:
    """The items of streams that each run on their own thread, and end once `stop` is set.

    A `perishable` item that is still waiting is replaced by its stream's next, so that a slow
    reader gets fresh ones and holds up nothing.
    """
    box = _Mailbox[Item](perishable)
    threads = [
        threading.Thread(target=box.fill, args=(stream, stop), name="facecue-source", daemon=True)
        for stream in streams
    ]
    for thread in threads:
        thread.start()
    deadline = None
    try:
        while True:
            running = any(thread.is_alive() for thread in threads)
            if taken := box.take(0.05 if running else 0):
                yield taken[0]
            elif not running:
                break
            elif stop.is_set():
                # A source that is waiting for a lost server does not notice the stop.
                deadline = deadline or time.monotonic() + _GRACE
                if time.monotonic() > deadline:
                    break
    except BaseException:
        stop.set()
        box.abandon()
        for thread in threads:
            thread.join(_GRACE)
        raise
    if box.failure:
        raise box.failure


class _Mailbox(Generic[Item]):
    def __init__(self, perishable: Callable[[Item], bool]) -> None:
        self._perishable = perishable
        self._changed = threading.Condition()
        self._waiting: OrderedDict[int, Item] = OrderedDict()
        self._places, self._abandoned = count(), False
        self.failure: Exception | None = None

    def fill(self, stream: Generator[Item, None, None], stop: threading.Event) -> None:
        """Put in a stream's items. If it fails, all streams stop."""
        stale = None
        try:
            with contextlib.closing(stream):
                for item in stream:
                    perishable = self._perishable(item)
                    with self._changed:
                        if not (perishable and stale in self._waiting):
                            self._changed.wait_for(
                                lambda: len(self._waiting) < _MOST_WAITING or self._abandoned
                            )
                            place = next(self._places)
                        self._waiting[place] = item
                        stale = place if perishable else None
                        self._changed.notify_all()
        except Exception as error:
            self.failure = self.failure or error
            stop.set()

    def take(self, timeout: float) -> tuple[Item] | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, timeout):
                return None
            self._changed.notify_all()
            return (self._waiting.popitem(last=False)[1],)

    def abandon(self) -> None:
        with self._changed:
            self._abandoned = True
            self._changed.notify_all()
