"""Calls that bring a whole picture, over HTTP or gRPC: their places, limits and queues."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future

from facecue_common.errors import FacecueError, InputError, ServerError
from facecue_common.picture_calls import (
    PICTURE_BYTES,
    BusyError,
    FaceQuery,
    FindFaces,
    StoppingError,
    TooManyBytesError,
)
from facecue_server.capacity import SMALL_PIXELS, Capacity, Lanes, RefusalError
from facecue_server.metrics import Metrics

_log = logging.getLogger(__name__)


class PictureQueue:
    """The `PictureCalls` of one server."""

    def __init__(self, find: FindFaces, capacity: Capacity, metrics: Metrics) -> None:
        self.find, self.capacity, self.metrics = find, capacity, metrics
        # Not the streams' lanes, or a camera's frame would wait behind every queued picture.
        self.lanes = Lanes(capacity.threads)
        #: No call is admitted; no queued picture is started.
        self.stopping = self.closed = False
        self._changed, self._calls = threading.Condition(), 0
        metrics.picture_calls.set_function(lambda: self._calls)

    @contextlib.contextmanager
    def admit(self) -> Iterator["_Call"]:
        with self._changed:
            if self.stopping:
                raise StoppingError
            if self._calls >= self.capacity.limits.streams:
                raise BusyError(f"the server is full: it takes {self._calls} pictures at once")
            self._calls += 1
        call = _Call(self)
        try:
            yield call
        finally:
            call.close()
            with self._changed:
                self._calls -= 1
                self._changed.notify_all()

    def report(self, peer: str, transport: str, code: str, message: str = "") -> None:
        self.metrics.pictures.labels(transport, code).inc()
        if message:
            _log.warning("%s: a picture over %s, then %s: %r", peer, transport, code, message)

    def close(self, deadline: float) -> None:
        """Let the calls in hand finish until `deadline`, on the monotonic clock."""
        with self._changed:
            self.stopping = True
            self._changed.wait_for(lambda: not self._calls, deadline - time.monotonic())
            self.closed = True


class _Call:
    def __init__(self, queue: PictureQueue) -> None:
        self._queue, self._file = queue, bytearray()
        self._answer: Future[str] = Future()

    def add(self, chunk: bytes) -> None:
        if len(self._file) + len(chunk) > PICTURE_BYTES:
            raise TooManyBytesError
        try:
            self._queue.capacity.hold(self._file, chunk)
        except RefusalError as refusal:
            raise BusyError(str(refusal)) from None

    def submit(self, name: str, query: FaceQuery) -> Future[str]:
        self._queue.metrics.payload.inc(len(self._file))
        self._queue.lanes(SMALL_PIXELS).submit(self._work, name, query, SMALL_PIXELS)
        return self._answer

    def close(self) -> None:
        self._answer.cancel()
        self._queue.capacity.release(self._file)
        # A lane may hold on to this call for a while yet.
        self._file = bytearray()

    def _work(self, name: str, query: FaceQuery, most_pixels: int) -> None:
        """Answer, or pass a picture that is too large for this lane on to its own."""
        queue, limit = self._queue, self._queue.capacity.limits.pixels
        if self._answer.cancelled():
            return
        try:
            if queue.closed:
                raise StoppingError
            start = time.perf_counter()
            found = queue.find(self._file, name, query, min(most_pixels, limit))
            if isinstance(found, str):
                queue.metrics.picture_seconds.observe(time.perf_counter() - start)
                if self._answer.set_running_or_notify_cancel():
                    self._answer.set_result(found)
            elif found <= limit:
                queue.lanes(found).submit(self._work, name, query, found)
            else:
                raise InputError(f"the picture has {found:,} pixels; the limit is {limit:,}")
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, FacecueError):
            _log.error("detection failed", exc_info=error)
            error = ServerError(f"detection failed: {error!r}")
        if self._answer.set_running_or_notify_cancel():
            # Without its traceback, whose frames would keep the file in memory.
            self._answer.set_exception(error.with_traceback(None))
