"""Detect faces in still pictures on the workers of a Dask cluster.

Workers read the pictures, and write any outputs, at the same absolute paths as this process.
"""

import contextlib
import logging
import queue
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import astuple, fields, replace
from pathlib import Path
from typing import Any

from facecue.detector import Detector
from facecue.pipeline import choose_model
from facecue.run.pictures import Handler, run_picture
from facecue.sinks.reports import Failure, Outcome
from facecue.source import Source
from facecue.stats import Stats
from facecue_common.errors import ServerError
from facecue_common.extras import require_extra

try:
    import distributed
    from distributed.comm.core import CommClosedError
except ImportError:
    require_extra("cluster", "--cluster")
    raise

#: Pictures in one task: enough that the scheduler's millisecond a task does not count.
_TASK_PICTURES = 16
_TASKS_A_THREAD = 4
_CONNECT_SECONDS = 8
_POLL_SECONDS = 1

_log = logging.getLogger(__name__)


class _Job(distributed.WorkerPlugin):
    """A run's settings. The scheduler hands them to every worker, late ones included."""

    def __init__(self, settings: dict[str, Any], handler: Callable[[Detector], Handler]) -> None:
        self.name = f"facecue-{uuid.uuid4().hex}"
        self._settings, self._handler = settings, handler

    def setup(self, worker: distributed.Worker) -> None:
        self._idle: queue.SimpleQueue[Detector] = queue.SimpleQueue()

    def teardown(self, worker: distributed.Worker) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    def run(self, sources: Sequence[Source]) -> tuple[list[Outcome], list[float]]:
        """The results, and what they added to each of the counters in `Stats`."""
        try:
            detector = self._idle.get_nowait()
        except queue.Empty:
            detector = Detector(**self._settings)
        try:
            before, handle = astuple(detector.stats), self._handler(detector)
            results = [run_picture(source, handle) for source in sources]
            return results, [b - a for a, b in zip(before, astuple(detector.stats), strict=True)]
        finally:
            self._idle.put(detector)


def _run_task(job: str, sources: Sequence[Source]) -> Any:
    plugins: Mapping[str, Any] = distributed.get_worker().plugins
    return plugins[job].run(sources)


def run_on_cluster(
    address: str,
    sources: Sequence[Source],
    settings: Mapping[str, Any],
    handler: Callable[[Detector], Handler],
    stats: Stats | None = None,
    patience: float = 60,
) -> Generator[Outcome, None, None]:
    """One outcome for each source, in order, whichever workers come and go.

    Args:
        address: the Dask scheduler's.
        settings: keyword arguments for `Detector`. The model is read here and sent along.
        handler: makes a worker's handler from its detector. It travels by pickle, and any path in
            it must be absolute.
        stats: gets the workers' counts added to it.
        patience: how many seconds the cluster may be without a worker.
    """
    model = choose_model(settings.get("profile"), settings.get("model"))
    job = _Job({**settings, "model": model, "threads": settings.get("threads") or 1}, handler)
    try:
        client: Any = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ServerError(f"can't reach the Dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.register_plugin(job)
        except ImportError as error:
            raise ServerError(f"facecue must be installed across the cluster: {error}") from error
        try:
            yield from _Run(client, job.name, stats or Stats(), patience).results(sources)
        except (distributed.client.FutureCancelledError, CommClosedError) as error:
            raise ServerError(f"lost the Dask scheduler at {address}") from error
        finally:
            # A lost scheduler has already been reported, and has forgotten the job.
            with contextlib.suppress(Exception):
                client.unregister_worker_plugin(job.name)


class _Run:
    def __init__(self, client: Any, job: str, stats: Stats, patience: float) -> None:
        self._client, self._job, self._stats, self._patience = client, job, stats, patience
        self._submitted = 0
        self._running: deque[tuple[Sequence[Source], Any]] = deque()

    def results(self, sources: Sequence[Source]) -> Iterator[Outcome]:
        """Keep a few tasks a thread submitted, so that memory does not grow with the archive."""
        running, threads = self._running, 0
        for index, start in enumerate(range(0, len(sources), _TASK_PICTURES)):
            if index % 32 == 0:
                threads = self._threads()
            while len(running) >= _TASKS_A_THREAD * max(threads, 2):
                yield from self._collect(*running.popleft())
            part = sources[start : start + _TASK_PICTURES]
            running.append((part, self._submit(part)))
        while running:
            yield from self._collect(*running.popleft())

    def _threads(self) -> int:
        return sum(self._client.nthreads().values())

    def _submit(self, part: Sequence[Source]) -> Any:
        self._submitted += 1
        absolute = [replace(s, location=str(Path(s.location).absolute())) for s in part]
        key = f"{self._job}-{self._submitted}"
        return self._client.submit(_run_task, self._job, absolute, key=key)

    def _collect(self, part: Sequence[Source], task: Any, alone: bool = False) -> Iterator[Outcome]:
        try:
            results, counts = self._wait(task)
        except distributed.KilledWorker:
            if alone:
                name = part[0].name
                yield Failure(name, f"{name} brought down each worker that tried it")
                return
            # Dask blames all that a dead worker had been given, so try each picture on its own.
            for _, other in self._running:
                with contextlib.suppress(distributed.KilledWorker):
                    self._wait(other)
            for source in part:
                yield from self._collect([source], self._submit([source]), alone=True)
            return
        for field, count in zip(fields(Stats), counts, strict=True):
            setattr(self._stats, field.name, getattr(self._stats, field.name) + count)
        for source, result in zip(part, results, strict=True):
            if isinstance(result, Failure):
                yield Failure(source.name, result.error.replace(result.source, source.name))
            else:
                later = tuple(replace(page, source=source.name) for page in result.later)
                yield replace(result, source=source.name, later=later)

    def _wait(self, task: Any) -> Any:
        without_workers = 0
        while True:
            try:
                return task.result(timeout=_POLL_SECONDS)
            except TimeoutError:
                if task.done():
                    return task.result()
            without_workers = 0 if self._threads() else without_workers + _POLL_SECONDS
            if without_workers == _POLL_SECONDS:
                _log.warning("the Dask cluster has no workers; waiting for one")
            if without_workers >= self._patience:
                raise ServerError(f"the Dask cluster has had no workers for {self._patience:g} s")
