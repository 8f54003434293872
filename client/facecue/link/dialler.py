"""Reaching a server: how long to try, and what its streams must know of one another."""

import contextlib
import itertools
import logging
import math
import random
import threading
import time
import weakref
from collections.abc import Iterator

import grpc

from facecue.link.base import Server
from facecue.link.call import BrokenCallError, Call
from facecue.link.route import NoRouteError, Route, WrongIdentityError
from facecue_common.connection import Connection
from facecue_common.errors import ServerError
from facecue_common.v1 import attention_pb2 as pb

#: One attempt to open a stream may take this long. At the start, attempts are repeated only for the
#: second of these times, which is enough for a server that was started a moment before.
_ATTEMPT_SECONDS, _START_SECONDS = 7, 3
#: The pause between attempts doubles from the first to the second.
_PAUSE_SECONDS = (0.1, 2.0)
_QUIET_SECONDS = 10
#: What these say will be the same next time.
_FINAL = {
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.UNIMPLEMENTED,
}

_log = logging.getLogger(__name__)


class Dialler:
    """Opens calls for all of a link's streams, which share one clock for giving up."""

    def __init__(self, server: Server, stop: threading.Event | None = None) -> None:
        self.server = server
        self._connection = Connection.parse(server.address)
        self.name = f"the attention server at {self._connection.name}"
        self.route = Route(self._connection, server.authority)
        self._calls: weakref.WeakSet[Call] = weakref.WeakSet()
        self._stop = stop or threading.Event()
        self._closed = threading.Event()
        self._state, self._sending = threading.Lock(), threading.Lock()
        self._contacted, self._refusal = False, ""
        self._lost_at: float | None = None

    def dial(self, hello: pb.Hello, forever: bool = False) -> Call:
        """Open a call, trying for as long as the user allows."""
        start = time.monotonic()
        starting = not (self._contacted or forever or self.server.wait)
        patience = self.server.patience if self._contacted and not forever else math.inf
        for attempt in itertools.count():
            try:
                return self._attempt(hello, start if starting else time.monotonic())
            except NoRouteError as error:
                cause = str(error)
            if starting:
                if time.monotonic() - start >= min(_START_SECONDS, self.server.patience):
                    raise ServerError(f"can't reach {self.name}: {cause}")
            elif self.note_loss(cause) >= patience:
                break
            elif self._stop.is_set():
                raise ServerError(f"stopped while {self.name} was lost: {cause}")
            self.pause(attempt)
        raise self.gave_up(cause)

    def try_once(self, hello: pb.Hello) -> Call | None:
        try:
            return self._attempt(hello, time.monotonic())
        except NoRouteError as error:
            self.note_loss(str(error))
            return None

    def note_loss(self, cause: str) -> float:
        """Say so, once for all streams, and give the seconds since the server was lost."""
        self._check_open()
        with self._state:
            if self._lost_at is None:
                self._lost_at = time.monotonic()
                verb = "lost" if self._contacted else "can't reach"
                _log.warning("facecue: %s %s (%s); trying again", verb, self.name, cause)
            return time.monotonic() - self._lost_at

    def note_refusal(self, message: str) -> None:
        """Say so once, however often the server repeats it."""
        self._check_open()
        if message != self._refusal:
            self._refusal = message
            _log.warning("facecue: %s; trying again", message)

    def gave_up(self, cause: str) -> ServerError:
        return ServerError(f"gave up on {self.name} after {self.server.patience:g} s: {cause}")

    def pause(self, attempt: int) -> None:
        first, longest = _PAUSE_SECONDS
        self._closed.wait(min(first * 2 ** min(attempt, 10), longest) * random.uniform(0.5, 1))
        self._check_open()

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """Hold back other streams' frames, so that a crash can be blamed on the right frame."""
        with self._sending:
            deadline = time.monotonic() + _QUIET_SECONDS
            while self._any_busy() and time.monotonic() < deadline:
                self.pause(0)
            yield

    def in_turn(self) -> contextlib.AbstractContextManager[object]:
        """Hold this to send: it waits while another stream is `alone`."""
        return self._sending

    def close(self) -> None:
        self._closed.set()
        self.route.close()

    def _attempt(self, hello: pb.Hello, start: float) -> Call:
        self._check_open()
        try:
            call = self._call(hello, start + _ATTEMPT_SECONDS)
        except NoRouteError as error:
            self.route.doubt()
            # Later on, it may only be that another machine has the server's address for a while.
            if isinstance(error, WrongIdentityError) and not self._contacted:
                raise ServerError(f"{self.name} has the wrong identity: {error}") from None
            raise
        with self._state:
            self._calls.add(call)
            if self._lost_at is not None:
                _log.warning("facecue: reached %s", self.name)
            self._contacted, self._lost_at = True, None
        return call

    def _call(self, hello: pb.Hello, deadline: float) -> Call:
        try:
            call = Call(self.route.channel(deadline), self._connection.metadata, hello, deadline)
        except BrokenCallError as broken:
            if broken.code in _FINAL:
                raise ServerError(f"{self.name} refused: {broken}") from None
            if broken.abrupt and not (self._contacted or self._connection.tls):
                raise NoRouteError(
                    "it hung up, as a server does that wants TLS and a connection string with its "
                    "token"
                ) from None
            raise (WrongIdentityError if broken.untrusted else NoRouteError)(broken) from None
        if hello.look_digest and not call.welcome.described:
            call.close()
            raise ServerError(f"{self.name} is too old to describe targets: upgrade facecue there")
        return call

    def _any_busy(self) -> bool:
        with self._state:
            return any(call.busy for call in self._calls)

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise ServerError(f"the link to {self.name} has been closed")
