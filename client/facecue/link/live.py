"""A live source's stream to a server: never given up, and never behind for long."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NoReturn

import grpc

from facecue.link.answers import AbsurdAnswerError
from facecue.link.base import Answer, StaleFramesError
from facecue.link.call import BrokenCallError
from facecue.link.dialler import Dialler
from facecue.link.packing import EncodedPart, Packer
from facecue.link.streams import ABOUT_THE_FRAME, RemoteStream
from facecue_common import wire
from facecue_common.errors import ServerError
from facecue_common.frames import AttentionRequest, Frame, Look
from facecue_common.targets import Targets

if TYPE_CHECKING:
    from facecue_common.media.history import HeldPacket

#: A server is sent no packets that took longer than this to come from the camera.
_BEHIND_SECONDS = 2
#: If sending and searching packets takes longer, the link or the server is slower than the camera.
_SLOW_SECONDS = 1
#: Single frames are then sent for a while, which doubles from the first to the second.
_PIXELS_SECONDS = (5, 600)


class LiveStream(RemoteStream):
    """Sends no frame twice.

    Packets can be skipped only up to a key frame. While that is not enough, the caller is asked for
    pixels, of which any frame can be skipped.
    """

    def __init__(self, dialler: Dialler, request: AttentionRequest) -> None:
        super().__init__(dialler, request, live=True)
        self._failures = 0
        #: The last packet that the server's decoder has had.
        self._relayed: HeldPacket | None = None
        self._pixels_until, self._pixels_for = 0.0, 0.0

    def relay_newest(self, packet: "HeldPacket", look: Look) -> list[Answer] | None:
        if not self._call:
            self._redial()
        start, format_ = time.monotonic(), packet.history.format
        if start < self._pixels_until or not self._decodes(format_):
            return None
        packets, anew, since = packet.following(self._relayed)
        if (
            not 0 < len(packets) <= wire.WAITING_PACKETS
            or packet.arrived - since > _BEHIND_SECONDS
            or sum(len(each.content) for each in packets) > wire.WAITING_BYTES // 2
        ):
            return None
        part = EncodedPart(packets, [look], self.needs.octave, newest=True)
        if anew:
            part.header.format.CopyFrom(format_)
        try:
            self._call.send(part)
            reply, answers = self._call.source_answers(1)
        except (BrokenCallError, AbsurdAnswerError) as broken:
            # In case it is these packets that the server refuses.
            if isinstance(broken, AbsurdAnswerError) or broken.code in ABOUT_THE_FRAME:
                self._send_pixels_for_a_while()
            self._note(broken)
            self._redial()
        self._relayed, self._failures = packet, 0
        if reply.ended or time.monotonic() - start > _SLOW_SECONDS:
            self._send_pixels_for_a_while()
        return answers

    def _send(self, frame: Frame) -> None:
        afresh = self._failures and not self._unanswered
        self._pack(replace(frame, key=True) if afresh else frame)
        self._offer()

    def _receive(self) -> Iterator[Targets]:
        if self._call:
            try:
                self._offer()
                yield from self._call.answer(self._unanswered[0].header)
            except (BrokenCallError, AbsurdAnswerError) as broken:
                self._note(broken)
            else:
                self._settle()
                self._failures = 0
                return
        self._redial()

    def _send_pixels_for_a_while(self) -> None:
        now, (shortest, longest) = time.monotonic(), _PIXELS_SECONDS
        # A link that has kept up for a long time gets a short pause again.
        again = now - self._pixels_until < longest
        self._pixels_for = min(max(2 * self._pixels_for * again, shortest), longest)
        self._pixels_until, self._relayed = now + self._pixels_for, None
        # Even on loopback, which may be one end of a tunnel.
        self._packer = Packer("lossy", local=False, video=True, kept=False)

    def _note(self, broken: BrokenCallError | AbsurdAnswerError) -> None:
        if isinstance(broken, AbsurdAnswerError):
            self._dialler.note_refusal(str(broken))
        elif broken.code is not grpc.StatusCode.DEADLINE_EXCEEDED:
            self._dialler.note_loss(str(broken))

    def _redial(self) -> NoReturn:
        """One attempt for each frame, so that the caller is free to stop during a long outage."""
        self.close()
        self._packer.restart()
        self._relayed = None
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
