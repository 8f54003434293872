"""One stream on the server, from its Hello to its end."""

import logging
import math
import queue
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from secrets import token_hex
from typing import TYPE_CHECKING

import grpc

from facecue_common import wire
from facecue_common.errors import FacecueError, InputError, ModelError
from facecue_common.frames import SMALLEST_MIN_FACE, Frame, Pixels
from facecue_common.media.stripping import VIDEO_CODECS
from facecue_common.payloads import PayloadDecoder
from facecue_common.pyramid import NO_PIXELS, Pyramid
from facecue_common.targets import Targets
from facecue_common.v1 import attention_pb2 as pb
from facecue_server.attention.base import Attention, Resources
from facecue_server.attention.methods import open_attention
from facecue_server.capacity import CHUNK_BYTES, FRAMES_IN_FLIGHT, Capacity, RefusalError
from facecue_server.metrics import Metrics

if TYPE_CHECKING:
    from facecue_server.videos import RelayedVideo

#: The most targets in one message, which keeps it far below any client's limit.
_BATCH = 4096
_WATCH_SECONDS = 0.5

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shared:
    """What a server's streams have in common."""

    resources: Resources
    capacity: Capacity
    metrics: Metrics
    instance: str = field(default_factory=lambda: token_hex(8))


class Session:
    """A thread of its own reads frames and has them looked at, while gRPC's thread sends answers.

    So a client that stops reading holds no core and no frame, and one that stops writing can be
    told why its stream ends.
    """

    def __init__(
        self, requests: Iterator[pb.AttendRequest], context: grpc.ServicerContext, shared: Shared
    ) -> None:
        self._requests, self._context, self._shared = requests, context, shared
        self._limits = shared.capacity.limits
        self._outbox: queue.SimpleQueue[pb.AttendResponse | RefusalError | None]
        self._outbox = queue.SimpleQueue()
        self._room = threading.Semaphore(FRAMES_IN_FLIGHT)
        self._decoder = PayloadDecoder()
        self._video: RelayedVideo | None = None
        #: Since when each thread has waited for the client.
        self._reading = self._sending = math.inf
        #: What the reading thread waits for, and for how many seconds it will.
        self._awaited = ("", math.inf)
        self._between_frames, self._over = True, False
        self._farewell: RefusalError | None = None
        self.peer: str = context.peer()
        self.method, self.frames = "", 0

    @property
    def waited(self) -> float:
        """For how many seconds the client has kept the server waiting."""
        return time.monotonic() - min(self._reading, self._sending)

    def responses(self) -> Iterator[pb.AttendResponse]:
        """All that is to be sent. A `RefusalError` follows the answers that came before it."""
        threading.Thread(target=self._run, name="facecue-session", daemon=True).start()
        while not self._over:
            try:
                item = self._outbox.get(timeout=_WATCH_SECONDS)
            except queue.Empty:
                self._check_patience()
                continue
            if item is None:
                return
            if isinstance(item, RefusalError):
                raise item
            self._sending = time.monotonic()
            yield item
            self._sending = math.inf
            if item.WhichOneof("kind") in ("frame_end", "source_answers"):
                self._room.release()

    def finish(self, farewell: RefusalError) -> None:
        """End the stream once the frame in hand has been answered."""
        self._farewell = farewell
        if self._between_frames:
            self._outbox.put(farewell)

    def evict(self, farewell: RefusalError) -> None:
        """End the stream now. A client that is not reading can't be told why."""
        self._outbox.put(farewell)
        if self._sending < math.inf:
            self._context.cancel()

    def close(self) -> None:
        """The call is over, for whatever reason: stop working for it."""
        self._over = True
        self._outbox.put(None)
        self._room.release()

    def _check_patience(self) -> None:
        what, seconds = self._awaited
        if time.monotonic() - self._reading > seconds:
            raise RefusalError(grpc.StatusCode.DEADLINE_EXCEEDED, f"no {what} for {seconds:g} s")

    def _run(self) -> None:
        end = None
        try:
            self._serve()
        except RefusalError as refusal:
            end = RefusalError(refusal.code, str(refusal))
        except ModelError as error:
            end = RefusalError(grpc.StatusCode.FAILED_PRECONDITION, str(error))
        except FacecueError as error:
            end = RefusalError(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except grpc.RpcError:
            end = RefusalError(grpc.StatusCode.CANCELLED, "the client has gone")
        except Exception as error:
            if not self._over:
                _log.exception("attention failed")
            end = RefusalError(grpc.StatusCode.INTERNAL, f"attention failed: {error!r}")
        # The decoder's frames are large, and gRPC may keep this session for a while yet.
        self._video = None
        self._outbox.put(end)

    def _read(self, what: str, seconds: float) -> pb.AttendRequest | None:
        self._awaited, self._reading = (what, seconds), time.monotonic()
        try:
            return next(self._requests, None)
        finally:
            self._reading = math.inf

    def _serve(self) -> None:
        first = self._read("Hello", self._limits.hello_seconds)
        if first is None or not first.HasField("hello"):
            raise InputError("a stream must open with Hello")
        request = wire.decode_request(first.hello)
        if not (
            SMALLEST_MIN_FACE <= request.min_face <= request.max_face and request.min_face < 1e9
        ):
            raise InputError(f"min_face_px must be from {SMALLEST_MIN_FACE} up to max_face_px")
        attention = open_attention(request, self._shared.resources)
        self.method = request.method
        self._welcome(attention, bool(request.look))
        while self._room.acquire() and not self._over:
            self._between_frames = True
            if self._farewell:
                raise self._farewell
            message = self._read("frame", self._limits.idle_seconds)
            if message is None:
                return
            self._between_frames = False
            if request.video and message.HasField("source_part"):
                self._take_part(message.source_part, attention)
                continue
            if not message.HasField("frame_header"):
                raise InputError("a frame must start with a FrameHeader")
            header = message.frame_header
            header.key |= not (request.video and self.frames)
            try:
                self._take(header, attention)
            except InputError as error:
                raise InputError(f"frame {header.number}: {error}") from None
            self._outbox.put(pb.AttendResponse(frame_end=pb.FrameEnd(frame_number=header.number)))
            self.frames += 1

    def _welcome(self, attention: Attention, described: bool) -> None:
        limits = pb.Limits(
            max_frame_pixels=self._limits.pixels,
            max_chunk_bytes=CHUNK_BYTES,
            max_frames_in_flight=FRAMES_IN_FLIGHT,
            max_video_pixels=self._limits.video_pixels,
        )
        welcome = pb.Welcome(
            needs=wire.encode_needs(attention.needs),
            limits=limits,
            instance=self._shared.instance,
            described=described,
            jpeg_files=True,
            video_codecs=VIDEO_CODECS,
        )
        self._outbox.put(pb.AttendResponse(welcome=welcome))

    def _take(self, header: pb.FrameHeader, attention: Attention) -> None:
        pixels = header.width_px * header.height_px
        shown = 0 if attention.needs.pixels is Pixels.NONE else pixels
        if pixels > self._limits.pixels:
            raise InputError(f"it has {pixels:,} pixels; the limit is {self._limits.pixels:,}")
        if header.payload_bytes > wire.most_payload_bytes(pixels):
            raise InputError(f"{header.payload_bytes:,} bytes are too many for {pixels:,} pixels")
        if shown and not header.payload_bytes:
            raise InputError("it has no payload, and this method needs pixels")
        capacity, payload = self._shared.capacity, bytearray()
        try:
            self._gather(header, payload)
            self._shared.metrics.payload.inc(len(payload))
            with self._shared.metrics.frames.labels(self.method).time():
                if pixels:
                    capacity.lane(shown).submit(self._look, header, payload, attention).result()
        finally:
            capacity.release(payload)

    def _take_part(self, part: pb.SourcePart, attention: Attention) -> None:
        # Imported here because PyAV takes long to load, and stills have no use for it.
        from facecue_server.videos import RelayedVideo

        capacity, metrics, payload = self._shared.capacity, self._shared.metrics, bytearray()
        if part.HasField("format"):
            self._video = RelayedVideo(part, self._limits.video_pixels, attention, self._answer)
        if not (video := self._video):
            raise InputError("the first SourcePart must have a format")
        video.check(part)
        try:
            self._gather(part, payload)
            video.add(part, payload)
        finally:
            capacity.release(payload)
        metrics.payload.inc(len(payload))
        start = time.perf_counter()
        answers = capacity.lane(video.pixels).submit(video.answer, lambda: self._over).result()
        for frame in answers.frames:
            metrics.frames.labels(self.method).observe(time.perf_counter() - start)
            metrics.targets.inc(len(frame.targets))
        self.frames += len(answers.frames)
        self._outbox.put(pb.AttendResponse(source_answers=answers))

    def _gather(self, header: pb.FrameHeader | pb.SourcePart, payload: bytearray) -> None:
        chunk = header.first_chunk
        while True:
            if len(chunk) > CHUNK_BYTES:
                raise InputError(f"a chunk may have at most {CHUNK_BYTES:,} bytes")
            if len(payload) + len(chunk) > header.payload_bytes:
                raise InputError("its payload is longer than its header says")
            self._shared.capacity.hold(payload, chunk)
            if len(payload) == header.payload_bytes:
                return
            message = self._read("chunk", self._limits.chunk_seconds)
            if message is None or not (chunk := message.frame_chunk):
                raise InputError("it ended before its payload did")

    def _look(self, header: pb.FrameHeader, payload: bytearray, attention: Attention) -> None:
        if self._over:
            return
        feedback = wire.decode_targets(header.feedback)
        pyramid = NO_PIXELS
        if attention.needs.pixels is not Pixels.NONE:
            pyramid = Pyramid(self._decoder.decode(header, payload))
        frame = Frame(header.number, header.width_px, header.height_px, pyramid, header.key)
        halved = header.encoding != pb.ENCODING_JPEG_FILE
        frame = frame.reduced(replace(attention.needs, octave=0) if halved else attention.needs)
        if not frame.width * frame.height:
            return
        for targets in attention.attend(replace(frame, feedback=feedback)):
            if self._over:
                return
            self._answer(header.number, targets)

    def _answer(self, number: int, targets: Targets) -> None:
        self._shared.metrics.targets.inc(len(targets))
        most = _BATCH if targets.descriptions is None else _BATCH // 4
        for start in range(0, len(targets), most):
            part = wire.encode_targets(targets[start : start + most])
            batch = pb.TargetBatch(frame_number=number, targets=part)
            self._outbox.put(pb.AttendResponse(target_batch=batch))
