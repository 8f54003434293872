"""The gRPC service: which streams get a place, and how each one's end is reported."""

import logging
import threading
from collections.abc import Iterator
from urllib.parse import unquote

import grpc

from facecue_common.v1 import attention_pb2 as pb
from facecue_common.v1 import attention_pb2_grpc as pb_grpc
from facecue_common.wire import ORDERLY_END
from facecue_server.capacity import MESSAGE_BYTES, RefusalError
from facecue_server.session import Session, Shared

#: A message may quote what the client sent, and gRPC drops a status that is too long.
LONGEST_MESSAGE = 400
_STOPPING = "the server is stopping"

_log = logging.getLogger(__name__)


class AttentionService(pb_grpc.AttentionServiceServicer):
    def __init__(self, shared: Shared) -> None:
        self._shared, self._limits = shared, shared.capacity.limits
        self._lock = threading.Lock()
        self._sessions: set[Session] = set()
        self._stopping = False
        shared.metrics.streams.set_function(lambda: len(self._sessions))

    def Attend(  # noqa: N802
        self, requests: Iterator[pb.AttendRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.AttendResponse]:
        session = Session(map(_within_limit, requests), context, self._shared)
        code, message = grpc.StatusCode.CANCELLED, ""
        try:
            if context.add_callback(session.close):
                self._admit(session)
                yield from session.responses()
            if context.is_active():
                code = grpc.StatusCode.OK
        except RefusalError as refusal:
            code, message = refusal.code, str(refusal)[:LONGEST_MESSAGE]
        finally:
            session.close()
            with self._lock:
                self._sessions.discard(session)
            self._report(session, code, message)
        if message:
            context.set_trailing_metadata((ORDERLY_END,))
            context.abort(code, message)

    def drain(self) -> None:
        """End each stream after the frame in hand, and take no more."""
        with self._lock:
            self._stopping = True
            for session in self._sessions:
                session.finish(RefusalError(grpc.StatusCode.UNAVAILABLE, _STOPPING))

    def _admit(self, session: Session) -> None:
        with self._lock:
            if self._stopping:
                raise RefusalError(grpc.StatusCode.UNAVAILABLE, _STOPPING)
            own = {other for other in self._sessions if other.peer == session.peer}
            if len(own) >= self._limits.streams_a_connection:
                self._make_room(own, f"one connection may have {len(own)} streams")
            elif len(self._sessions) >= self._limits.streams:
                self._make_room(self._sessions, f"it takes {self._limits.streams} streams")
            self._sessions.add(session)

    def _make_room(self, rivals: set[Session], limit: str) -> None:
        slowest = max(rivals, key=lambda session: session.waited)
        if slowest.waited < self._limits.yield_seconds:
            raise RefusalError(grpc.StatusCode.RESOURCE_EXHAUSTED, f"the server is full: {limit}")
        self._sessions.remove(slowest)
        slowest.evict(
            RefusalError(grpc.StatusCode.UNAVAILABLE, "the server is full, and this stream idle")
        )

    def _report(self, session: Session, code: grpc.StatusCode, message: str) -> None:
        self._shared.metrics.ended.labels(code.name).inc()
        work = f"{session.frames} frames of {session.method}" if session.method else "no frames"
        if message and code is not grpc.StatusCode.CANCELLED and message != _STOPPING:
            _log.warning("%s: %s, then %s: %s", peer_name(session.peer), work, code.name, message)
        else:
            _log.info("%s: %s", peer_name(session.peer), work)


def _within_limit(request: pb.AttendRequest) -> pb.AttendRequest:
    """gRPC has one limit for all of a server's calls, and a whole picture file needs more."""
    if request.ByteSize() > MESSAGE_BYTES:
        raise RefusalError(
            grpc.StatusCode.RESOURCE_EXHAUSTED,
            f"a message may have at most {MESSAGE_BYTES:,} bytes: send chunks",
        )
    return request


def peer_name(peer: str) -> str:
    """The address in what gRPC calls a peer."""
    return unquote(peer.partition(":")[2])
