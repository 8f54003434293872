"""A queue for readers that want the newest value, and the threads that fill it."""

import contextlib
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")
#: The stop token can't wake a reader, so the reader looks at it this often.
_POLL_SECONDS = 0.1


class LatestQueue(Generic[Item]):
    """Hands items from several threads to one reader, in order.

    Args:
        stop: ends the reading.
        merge: is given a producer's last item, if that is still waiting, and its next. It returns
            one item to take the place of both, or `None` if both are to be kept.
        capacity: how many items may wait before the producers do.
    """

    def __init__(
        self,
        stop: threading.Event,
        merge: Callable[[Item, Item], Item | None],
        capacity: float = math.inf,
    ) -> None:
        self._stop, self._merge, self.capacity = stop, merge, capacity
        self._changed = threading.Condition()
        #: Each item is in a list of its own, which is emptied when the item is taken.
        self._waiting: deque[list[Item]] = deque()
        self._threads: list[threading.Thread] = []
        self._running = 0
        self._failure: BaseException | None = None
        #: Set once the reader has gone.
        self.closed = threading.Event()

    def feed(self, items: Generator[Item, None, None], name: str) -> None:
        """Run a producer on a new thread of this name."""
        thread = threading.Thread(target=self._fill, args=(items,), name=name, daemon=True)
        with self._changed:
            self._running += 1
        self._threads.append(thread)
        thread.start()

    def read(self, grace: float = 0) -> Iterator[Item]:
        """The items until all producers have ended; then the first error of theirs is raised.

        After a stop, reading ends once no item has come for `grace` seconds.
        """
        last = time.monotonic()
        while not self.closed.is_set():
            if not self._stop.is_set():
                last = time.monotonic()
            elif time.monotonic() - last >= grace:
                break
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or not self._running, _POLL_SECONDS)
                if not self._waiting:
                    if self._running:
                        continue
                    break
                item = self._waiting.popleft().pop()
                self._changed.notify_all()
            yield item
            last = time.monotonic()
        if self._failure:
            raise self._failure

    def close(self, wait: float) -> None:
        """End each producer at its next item, and give them this many seconds for it."""
        with self._changed:
            self.closed.set()
            self._changed.notify_all()
        deadline = time.monotonic() + wait
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _fill(self, items: Generator[Item, None, None]) -> None:
        place: list[Item] = []
        try:
            with contextlib.closing(items):
                for item in items:
                    with self._changed:
                        if place and (merged := self._merge(place[0], item)) is not None:
                            place[0] = merged
                        else:
                            self._changed.wait_for(self._has_room)
                            self._waiting.append(place := [item])
                            self._changed.notify_all()
                    if self.closed.is_set():
                        break
        except BaseException as error:
            self._failure = self._failure or error
        with self._changed:
            self._running -= 1
            self._changed.notify_all()

    def _has_room(self) -> bool:
        return len(self._waiting) < self.capacity or self.closed.is_set()
