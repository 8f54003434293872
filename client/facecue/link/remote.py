"""Attention on a gRPC server, over a link that may break."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import grpc

from facecue.link.base import Server, StaleFramesError, Stream
from facecue.link.call import BrokenCallError, Call
from facecue.link.dialler import Dialler
from facecue.link.packing import EncodedFrame, Packer
from facecue_common import wire
from facecue_common.errors import InputError, ServerError
from facecue_common.frames import AttentionRequest, Frame
from facecue_common.targets import Targets

#: With several servers, stills move to a new call this often, so that one that is back gets work.
_STILLS_A_CALL = 100
#: What the server says of a frame that it can't take, or that its attention fails on.
_ABOUT_THE_FRAME = {grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.INTERNAL}


class RemoteStream(Stream):
    """Keeps the unanswered frames, and offers them to whichever call it has."""

    def __init__(self, dialler: Dialler, request: AttentionRequest, live: bool) -> None:
        self._dialler, self._video = dialler, request.video
        self._hello = wire.encode_request(request)
        call = dialler.dial(self._hello, forever=live)
        self._call: Call | None = call
        self._limits, self.needs = call.welcome.limits, wire.decode_needs(call.welcome.needs)
        compression, local = dialler.server.compression, dialler.route.is_local
        self._packer = Packer(compression, local, request.video, kept=request.video and not live)
        self._unanswered: deque[EncodedFrame] = deque()
        #: How many of those the call has been given.
        self._offered = 0

    def close(self) -> None:
        self._hang_up()
        self._unanswered.clear()

    def _pack(self, frame: Frame) -> None:
        if frame.width * frame.height > (most := self._limits.max_frame_pixels):
            raise InputError(
                f"{frame.width} x {frame.height} is over the {most / 1e6:g} megapixels that "
                f"{self._dialler.name} takes"
            )
        self._unanswered.append(self._packer.pack(frame))

    def _offer(self, most: int | None = None) -> None:
        most = min(most or self._limits.max_frames_in_flight, len(self._unanswered))
        while self._call and not self._call.ended and self._offered < most:
            self._call.send(self._unanswered[self._offered])
            self._offered += 1

    def _settle(self) -> EncodedFrame:
        self._offered = max(self._offered - 1, 0)
        return self._unanswered.popleft()

    def _adopt(self, call: Call) -> Call:
        self._hang_up()
        self._call, self._limits = call, call.welcome.limits
        if wire.decode_needs(call.welcome.needs) != self.needs:
            raise ServerError(f"{self._dialler.name} now wants other input: is it another version?")
        return call

    def _hang_up(self) -> None:
        if self._call:
            self._call.close()
        self._call, self._offered = None, 0


class ExactStream(RemoteStream):
    """Answers each frame once, as an unbroken link would have.

    The server's answers depend only on the bytes since the last key frame, so a new call is first
    given those again, and the targets that the caller has already had are left out.
    """

    def __init__(self, dialler: Dialler, request: AttentionRequest) -> None:
        super().__init__(dialler, request, live=False)
        #: The answered frames since the last key frame.
        self._history: list[EncodedFrame] = []

    def close(self) -> None:
        super().close()
        self._history.clear()

    def _send(self, frame: Frame) -> None:
        self._pack(frame)
        with self._dialler.in_turn():
            self._offer()

    def _receive(self) -> Iterator[Targets]:
        if self._unanswered[0].header.key:
            self._history.clear()
        given = 0
        try:
            for targets in self._offered_call().answer():
                given += len(targets)
                yield targets
        except BrokenCallError as broken:
            if len(rest := self._recover(broken)[given:]):
                yield rest
        encoded = self._settle()
        if self._video:
            self._history.append(encoded)
        elif len(self._dialler.route.addresses) > 1 and self._sent % _STILLS_A_CALL == 0:
            self._hang_up()

    def _offered_call(self) -> Call:
        """A call that has the oldest frame, or that has broken since it was given it."""
        call = self._call
        if not call or (call.ended and not self._offered):
            call = self._adopt(self._dialler.dial(self._hello))
            self._replay(call)
        if self._offered < len(self._unanswered):
            with self._dialler.in_turn():
                self._offer()
        return call

    def _replay(self, call: Call) -> None:
        ahead = self._limits.max_frames_in_flight
        for encoded in self._history[:ahead]:
            call.send(encoded)
        for index in range(len(self._history)):
            deque(call.answer(), maxlen=0)
            if index + ahead < len(self._history):
                call.send(self._history[index + ahead])

    def _recover(self, broken: BrokenCallError) -> Targets:
        """All of the oldest frame's targets, from a server that works on nothing else of ours."""
        dialler, crashes, since = self._dialler, 0, time.monotonic()
        for attempt in itertools.count():
            if broken.orderly and broken.code in _ABOUT_THE_FRAME:
                raise self._skip(f"{dialler.name} refused it: {broken}")
            if attempt > 1 and time.monotonic() - since > dialler.server.patience:
                break
            held = self._call.welcome.instance if self._call and self._offered else None
            self._hang_up()
            if not broken.orderly:
                dialler.note_loss(str(broken))
            dialler.pause(attempt)
            with dialler.alone():
                call = self._adopt(dialler.dial(self._hello))
                if broken.abrupt and held and held != call.welcome.instance:
                    crashes, since = crashes + 1, time.monotonic()
                if crashes == 2:
                    raise self._skip(f"it brought down {dialler.name} twice, and is skipped")
                try:
                    self._replay(call)
                    self._offer(1)
                    return Targets.join(list(call.answer()))
                except BrokenCallError as again:
                    broken = again
        raise dialler.gave_up(str(broken))

    def _skip(self, why: str) -> InputError:
        self._hang_up()
        number = self._settle().header.number
        return InputError(f"frame {number}: {why}" if self._video else why)


class LiveStream(RemoteStream):
    """Never gives up, and never sends a frame twice."""

    def __init__(self, dialler: Dialler, request: AttentionRequest) -> None:
        super().__init__(dialler, request, live=True)
        self._failures = 0

    def _send(self, frame: Frame) -> None:
        afresh = self._failures and not self._unanswered
        self._pack(replace(frame, key=True) if afresh else frame)
        self._offer()

    def _receive(self) -> Iterator[Targets]:
        if self._call:
            try:
                self._offer()
                yield from self._call.answer()
            except BrokenCallError as broken:
                if broken.code is not grpc.StatusCode.DEADLINE_EXCEEDED:
                    self._dialler.note_loss(str(broken))
            else:
                self._settle()
                self._failures = 0
                return
        # One attempt for each frame, so that the caller is free to stop during a long outage.
        self.close()
        self._dialler.pause(self._failures)
        self._failures += 1
        try:
            if call := self._dialler.try_once(self._hello):
                self._adopt(call)
        except ServerError as refusal:
            # A server that is back with other credentials or weights may yet be put right.
            self._hang_up()
            self._dialler.note_refusal(str(refusal))
        raise StaleFramesError(f"the link to {self._dialler.name} broke")


class RemoteLink:
    def __init__(self, server: Server, stop: threading.Event | None = None) -> None:
        """Once `stop` is set, a lost server is no longer waited for."""
        self._dialler = Dialler(server, stop)

    def open(self, request: AttentionRequest, live: bool = False) -> RemoteStream:
        return (LiveStream if live else ExactStream)(self._dialler, request)

    def close(self) -> None:
        self._dialler.close()
