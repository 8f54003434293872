"""Mapping a function over a stream of items, on several threads."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from facecue_common.graphs import keep_to_this_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Enough items that no thread is idle while a slow one holds up the results.
_AHEAD_A_THREAD = 2


def map_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """Like `map`, and only a few items ahead. An error comes after the results before it."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads, "facecue-detect", keep_to_this_thread)
    remaining = iter(items)
    try:
        while True:
            try:
                pending.append(pool.submit(work, next(remaining)))
            except Exception as error:
                while pending:
                    yield pending.popleft().result()
                if isinstance(error, StopIteration):
                    return
                raise
            while pending and (pending[0].done() or len(pending) >= _AHEAD_A_THREAD * threads):
                yield pending.popleft().result()
    finally:
        # A thread that waits for a lost server must not hold up the caller.
        pool.shutdown(wait=False, cancel_futures=True)
