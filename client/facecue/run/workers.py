"""Spread pictures over threads or forked processes, and give back their results in order."""

import contextlib
import gc
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from typing import TypeAlias

import cv2

from facecue.run.budget import Budget
from facecue.sinks.reports import Outcome
from facecue.source import Source
from facecue_common.errors import FacecueError

Work: TypeAlias = Callable[[Source, Budget], Outcome]
#: The results of consecutive sources, and the seconds that they took.
Done: TypeAlias = tuple[list[Outcome], float]
Submit: TypeAlias = Callable[[Sequence[Source]], Future[Done]]

#: A task is sized to take about this long: handing it over then costs little, and it ends soon.
_TASK_SECONDS, _MOST_IN_A_TASK = 0.1, 32
#: How far the others may run ahead of a slow picture.
_TASKS_A_WORKER = 8

#: In a forked worker: what it does with each source.
_inherited: tuple[Work, Budget]


def in_order(
    work: Work, sources: Sequence[Source], workers: int, gigabytes: float, fork: bool
) -> Iterator[Outcome]:
    running: deque[Future[Done]] = deque()
    start, size = 0, 1
    with (_processes if fork else _threads)(work, workers, gigabytes) as submit:
        while running or start < len(sources):
            try:
                while start < len(sources) and len(running) < _TASKS_A_WORKER * workers:
                    # Smaller toward the end, so that the workers finish together.
                    size = max(min(size, (len(sources) - start) // (2 * workers)), 1)
                    running.append(submit(sources[start : start + size]))
                    start += size
                results, seconds = running.popleft().result()
            except BrokenExecutor as error:
                raise FacecueError(
                    "a worker was killed, perhaps for want of memory: try a lower --memory"
                ) from error
            size = min(int(_TASK_SECONDS * len(results) / max(seconds, 1e-6)), _MOST_IN_A_TASK)
            yield from results


def _task(work: Work, budget: Budget, sources: Sequence[Source]) -> Done:
    start = time.perf_counter()
    results = [work(source, budget) for source in sources]
    return results, time.perf_counter() - start


@contextlib.contextmanager
def _threads(work: Work, workers: int, gigabytes: float) -> Iterator[Submit]:
    from concurrent.futures import ThreadPoolExecutor

    budget, pool = Budget(gigabytes), ThreadPoolExecutor(workers, "facecue-picture")
    try:
        yield lambda sources: pool.submit(_task, work, budget, sources)
    finally:
        # A thread may be waiting for a lost server, until the run stops or the detector is closed.
        pool.shutdown(wait=False, cancel_futures=True)


@contextlib.contextmanager
def _processes(work: Work, workers: int, gigabytes: float) -> Iterator[Submit]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    context = multiprocessing.get_context("fork")
    # Garbage collection writes to every object, so each worker would copy all of our memory.
    gc.freeze()
    pool = ProcessPoolExecutor(workers, context, _start_worker, (work, Budget(gigabytes, context)))
    try:
        yield lambda sources: pool.submit(_inherited_task, sources)
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Work, budget: Budget) -> None:
    global _inherited
    _inherited = work, budget
    cv2.setNumThreads(0)
    # Ctrl-C reaches the whole group, and the parent ends its workers between pictures.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, name="facecue-orphan", daemon=True).start()


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _inherited_task(sources: Sequence[Source]) -> Done:
    return _task(*_inherited, sources)
