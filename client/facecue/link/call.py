"""One gRPC call: frames go up, while a receiver thread fills a bounded queue with the answers."""

import contextlib
import queue
import re
import threading
import time
from collections.abc import Iterator

import grpc

from facecue.link.answers import AbsurdAnswerError, Tally, check_frame, check_welcome
from facecue.link.base import Answer
from facecue.link.packing import EncodedFrame, EncodedPart
from facecue_common import wire
from facecue_common.targets import Targets
from facecue_common.v1 import attention_pb2 as pb
from facecue_common.v1 import attention_pb2_grpc as pb_grpc

_QUEUED_BATCHES = 16
#: No batch needs more: its message would be over gRPC's limit, were the targets real.
_LONGEST_BATCH = 200_000
#: A server that answers pings, but neither takes nor gives anything for this long, has hung.
_SILENT_SECONDS = 120
_UNTRUSTED, _CLOSED = "its certificate is not trusted for this name", "the connection was closed"
_UNREADABLE = r"Received message larger than max|Exception deserializing response"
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
        self._outgoing: queue.SimpleQueue[EncodedFrame | EncodedPart | None] = queue.SimpleQueue()
        self._incoming: queue.Queue[pb.AttendResponse | Exception]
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
            check_welcome(self.welcome)
        except BaseException:
            self.close()
            raise

    @property
    def owed(self) -> bool:
        """Whether the server has been sent more than it has answered."""
        return self._answered < self._sent

    @property
    def busy(self) -> bool:
        """Whether the server may still be working for this call."""
        return not self.ended and self.owed

    def send(self, encoded: EncodedFrame | EncodedPart) -> None:
        self._sent += 1
        self._progress = time.monotonic()
        self._outgoing.put(encoded)

    def answer(self, header: pb.FrameHeader) -> Iterator[Targets]:
        """The next frame's targets: each time, all that have come since the last."""
        waiting: list[pb.Target] = []
        tally = Tally(header.width_px, header.height_px, self.welcome.described)
        while (response := self._next(_SILENT_SECONDS)).HasField("target_batch"):
            waiting += tally.counted(response.target_batch.targets)
            if waiting and self._incoming.empty():
                yield tally.decoded(waiting)
                waiting = []
        if not response.HasField("frame_end") or response.frame_end.frame_number != header.number:
            raise AbsurdAnswerError("it answered something that was not asked")
        if waiting:
            yield tally.decoded(waiting)

    def source_answers(self, looks: int) -> tuple[pb.SourceAnswers, list[Answer]]:
        """The reply to the next part, which can answer that many looks."""
        welcome, early = self.welcome, dict[int, list[pb.Target]]()
        tally = None
        while (response := self._next(_SILENT_SECONDS)).HasField("target_batch"):
            # The frames' sizes are not known until their answers come.
            tally = tally or Tally(welcome.limits.max_video_pixels, looks, welcome.described)
            batch = response.target_batch
            early.setdefault(batch.frame_number, []).extend(tally.counted(batch.targets))
        reply, answers = response.source_answers, []
        if not response.HasField("source_answers") or len(reply.frames) > looks:
            raise AbsurdAnswerError("it answered something that was not asked")
        for frame in reply.frames:
            check_frame(frame)
            tally = Tally(frame.width_px, frame.height_px, welcome.described)
            own = [*tally.counted(early.get(frame.number, ())), *tally.counted(frame.targets)]
            answers.append(Answer(frame, tally.decoded(own).scaled(2**welcome.needs.halvings)))
        return reply, answers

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
        end: Exception = BrokenCallError(
            grpc.StatusCode.UNAVAILABLE, "it ended the stream", orderly=True
        )
        try:
            for response in self._call:
                # A later version of the protocol may have more kinds.
                if not (kind := response.WhichOneof("kind")):
                    continue
                self._answered += kind in ("frame_end", "source_answers")
                self._progress = time.monotonic()
                if kind == "target_batch" and len(response.target_batch.targets) > _LONGEST_BATCH:
                    end = AbsurdAnswerError(f"it sent over {_LONGEST_BATCH:,} targets at once")
                    self._call.cancel()
                    break
                self._incoming.put(response)
        except grpc.RpcError as error:
            orderly = wire.ORDERLY_END in map(tuple, error.trailing_metadata() or ())
            end = BrokenCallError(error.code(), error.details() or "the link failed", orderly)
            if not orderly and re.search(_UNREADABLE, str(end)):
                end = AbsurdAnswerError("it sent a message that is too large, or is none")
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
            if isinstance(response, Exception):
                raise response
            return response
