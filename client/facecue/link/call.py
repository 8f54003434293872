"""One gRPC call: frames go up, while a receiver thread fills a bounded queue with the answers."""

import contextlib
import queue
import re
import threading
import time
from collections.abc import Iterator

import grpc

from facecue.link.packing import EncodedFrame
from facecue_common import wire
from facecue_common.targets import Targets
from facecue_common.v1 import attention_pb2 as pb
from facecue_common.v1 import attention_pb2_grpc as pb_grpc

_QUEUED_BATCHES = 64
#: A server that answers pings, but neither takes nor gives anything for this long, has hung.
_SILENT_SECONDS = 120
_UNTRUSTED, _CLOSED = "its certificate is not trusted for this name", "the connection was closed"
#: gRPC tells these causes apart only in the text of its messages.
_CAUSES = (
    (r"CERTIFICATE_VERIFY|verification|Peer name", _UNTRUSTED),
    (r"(?i)handshake.*(ssl|tls)|(ssl|tls) handshake", "it does not speak TLS"),
    (r"(?i)timeout|timed out|deadline", "no answer"),
    (r"(?i)connection refused", "connection refused"),
    (r"(?i)unreachable|no route", "no route to it"),
    (r"(?i)socket closed|reset by peer|broken pipe|end of tcp", _CLOSED),
)


class BrokenCallError(Exception):
    """The call is over. gRPC's errors are translated here, and nowhere else."""

    def __init__(self, code: grpc.StatusCode, details: str, orderly: bool = False) -> None:
        if code is grpc.StatusCode.UNAVAILABLE and not orderly:
            details = next((cause for sign, cause in _CAUSES if re.search(sign, details)), details)
        super().__init__(details)
        self.code = code
        #: Whether the server chose to end it, and said why.
        self.orderly = orderly
        #: Whether the other end shut the connection unannounced, as when its process dies.
        self.abrupt = not orderly and details == _CLOSED
        self.untrusted = not orderly and details == _UNTRUSTED


class Call:
    """Opens with the handshake, which must be over by `deadline`."""

    def __init__(
        self,
        channel: grpc.Channel,
        metadata: list[tuple[str, str]],
        hello: pb.Hello,
        deadline: float,
    ) -> None:
        self._outgoing: queue.SimpleQueue[EncodedFrame | None] = queue.SimpleQueue()
        self._incoming: queue.Queue[pb.AttendResponse | BrokenCallError]
        self._incoming = queue.Queue(_QUEUED_BATCHES)
        self._sent = self._answered = 0
        self._progress = time.monotonic()
        self.ended = False
        stub = pb_grpc.AttentionServiceStub(channel)  # type: ignore[no-untyped-call]
        try:
            self._call = stub.Attend(self._requests(hello), metadata=metadata)
        except ValueError as error:
            raise BrokenCallError(grpc.StatusCode.CANCELLED, "the channel is closed") from error
        threading.Thread(target=self._fill_queue, name="facecue-receiver", daemon=True).start()
        try:
            self.welcome = self._next(deadline - self._progress).welcome
        except BaseException:
            self.close()
            raise

    @property
    def busy(self) -> bool:
        """Whether the server may still be working for this call."""
        return not self.ended and self._answered < self._sent

    def send(self, encoded: EncodedFrame) -> None:
        self._sent += 1
        self._progress = time.monotonic()
        self._outgoing.put(encoded)

    def answer(self) -> Iterator[Targets]:
        """The next frame's targets: each time, all that have come since the last."""
        waiting: list[pb.Target] = []
        while (response := self._next(_SILENT_SECONDS)).HasField("target_batch"):
            waiting += response.target_batch.targets
            if waiting and self._incoming.empty():
                yield wire.decode_targets(waiting)
                waiting = []
        if waiting:
            yield wire.decode_targets(waiting)

    def close(self) -> None:
        self.ended = True
        self._call.cancel()
        self._outgoing.put(None)
        # Frees the receiver, should the queue be full.
        with contextlib.suppress(queue.Empty):
            while True:
                self._incoming.get_nowait()

    def _requests(self, hello: pb.Hello) -> Iterator[pb.AttendRequest]:
        yield pb.AttendRequest(hello=hello)
        while encoded := self._outgoing.get():
            for request in encoded.requests(self.welcome.limits.max_chunk_bytes):
                self._progress = time.monotonic()
                yield request
            # An idle stream must not keep its last picture in memory.
            del encoded

    def _fill_queue(self) -> None:
        end = BrokenCallError(grpc.StatusCode.UNAVAILABLE, "it ended the stream", orderly=True)
        try:
            for response in self._call:
                self._answered += response.HasField("frame_end")
                self._progress = time.monotonic()
                # A later version of the protocol may have more kinds.
                if response.WhichOneof("kind"):
                    self._incoming.put(response)
        except grpc.RpcError as error:
            orderly = wire.ORDERLY_END in map(tuple, error.trailing_metadata() or ())
            end = BrokenCallError(error.code(), error.details() or "the link failed", orderly)
        self.ended = True
        self._outgoing.put(None)
        self._incoming.put(end)

    def _next(self, patience: float) -> pb.AttendResponse:
        while True:
            left = self._progress + patience - time.monotonic()
            try:
                # In short waits, since on Windows Ctrl-C can't break into one.
                response = self._incoming.get(timeout=min(max(left, 0.01), 0.5))
            except queue.Empty:
                if left <= 0:
                    raise BrokenCallError(grpc.StatusCode.UNAVAILABLE, "no answer") from None
                continue
            if isinstance(response, BrokenCallError):
                raise response
            return response
