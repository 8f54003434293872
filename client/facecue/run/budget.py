"""One limit on the memory that all workers together spend on pictures."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

DEFAULT_GIGABYTES = 1.5
#: A pixel costs 3 bytes, and as much again for each of: the encoded file, turning it upright, the
#: decoder's buffer or the pyramid, and the copy that is drawn on.
_BYTES_A_PIXEL = 15
_UNIT_PIXELS = 500_000


class Budget:
    """Pictures take their share in turn. One that needs more than the whole runs alone."""

    def __init__(self, gigabytes: float, locks: Any = threading) -> None:
        """`locks` is `threading`, or a context of `multiprocessing`."""
        self._units = max(int(gigabytes * 1e9 / _BYTES_A_PIXEL / _UNIT_PIXELS), 1)
        self._free, self._turn = locks.Semaphore(self._units), locks.Lock()

    @contextlib.contextmanager
    def share(self, pixels: int) -> Iterator[None]:
        units = min(pixels // _UNIT_PIXELS, self._units)
        if units:
            # One picture at a time: two that each held part of their share could block each other.
            with self._turn:
                for _ in range(units):
                    self._free.acquire()
        try:
            yield
        finally:
            for _ in range(units):
                self._free.release()
