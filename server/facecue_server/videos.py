"""A video that comes as its own packets, and is decoded here."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import av

from facecue_common import wire
from facecue_common.errors import InputError
from facecue_common.frames import Frame, Look, Size
from facecue_common.media.footage import VideoFrame
from facecue_common.media.relaying import RelayedDecoder
from facecue_common.targets import Targets
from facecue_common.v1 import attention_pb2 as pb
from facecue_server.attention.base import Attention

#: Up to this many targets travel with their frame's answer, since a message costs a client more
#: than classifying them does.
_WITH_THE_ANSWER = 128


class RelayedVideo:
    """Packets are decoded only for a look, so no answer depends on how early they came.

    Args:
        first: the part that has the format.
        send: sends the targets of the frame with this number at once.
    """

    def __init__(
        self,
        first: pb.SourcePart,
        most_pixels: int,
        attention: Attention,
        send: Callable[[int, Targets], None],
    ) -> None:
        checkpoint = first.checkpoint if first.HasField("checkpoint") else None
        self._decoder = RelayedDecoder(first.format, most_pixels, checkpoint)
        self._attention, self._send, self._first = attention, send, first.first_frame
        self._packets: deque[tuple[pb.Packet, bytes]] = deque()
        self._frames: deque[VideoFrame] = deque()
        self._looks: deque[tuple[Look, bool]] = deque()
        self._bytes = self._decoded = self._reported = 0
        self._ended, self._problem, self._size = False, "", Size(0, 0)
        #: Of the latest frame, or until there is one, as the format says.
        self.pixels = first.format.width_px * first.format.height_px

    def check(self, part: pb.SourcePart) -> None:
        """Before the payload is taken."""
        if sum(packet.size_bytes for packet in part.packets) != part.payload_bytes:
            raise InputError("the packets' sizes must add up to payload_bytes")
        # Whatever else a packet's message holds is kept with it.
        extra = sum(packet.ByteSize() for packet in part.packets)
        if (
            len(self._packets) + len(part.packets) > wire.WAITING_PACKETS
            or self._bytes + part.payload_bytes + extra > wire.WAITING_BYTES
            or len(self._looks) + len(part.looks) > wire.WAITING_LOOKS
        ):
            raise InputError(
                f"at most {wire.WAITING_PACKETS:,} packets, {wire.WAITING_BYTES >> 20} MiB and "
                f"{wire.WAITING_LOOKS} looks may wait"
            )

    def add(self, part: pb.SourcePart, payload: bytearray) -> None:
        with memoryview(payload) as view:
            at = 0
            for packet in part.packets:
                # A copy, since a part of a message keeps the whole of it in memory.
                facts = pb.Packet.FromString(packet.SerializeToString())
                self._packets.append((facts, bytes(view[at : at + facts.size_bytes])))
                self._bytes += facts.size_bytes + facts.ByteSize()
                at += facts.size_bytes
        for look in part.looks:
            size = Size(look.feedback_width_px, look.feedback_height_px)
            self._looks.append(
                (Look(look.key, wire.decode_targets(look.feedback), size), look.newest)
            )
        self._ended |= part.ended

    def answer(self, over: Callable[[], bool]) -> pb.SourceAnswers:
        """Take the waiting looks as far as the packets allow, or until the call is `over`."""
        answers = pb.SourceAnswers()
        while self._looks:
            look, newest = self._looks[0]
            while self._packets and (newest or not self._frames) and not over():
                self._decode(newest)
            if self._frames or newest:
                self._looks.popleft()
            if not self._frames:
                answers.ended, answers.problem = self._ended, self._problem
                answers.damaged_packets = self._damaged() if self._ended else 0
                break
            answers.frames.append(self._look(self._frames.popleft(), look))
        answers.packets_decoded = self._decoded
        return answers

    def _decode(self, newest: bool) -> None:
        facts, content = self._packets.popleft()
        self._bytes -= len(content) + facts.ByteSize()
        self._decoded += 1
        if self._problem:
            return
        try:
            self._frames += [
                f for f in self._decoder.take(facts, content) if f.number >= self._first
            ]
        except (InputError, av.FFmpegError) as error:
            self._ended, self._problem = True, getattr(error, "strerror", None) or str(error)
        while newest and len(self._frames) > 1:
            self._frames.popleft()

    def _look(self, decoded: VideoFrame, look: Look) -> pb.SourceFrame:
        picture, attention = decoded.pyramid, self._attention
        size = Size(picture.width, picture.height)
        key, feedback = look.at(size, self._size)
        self._size, self.pixels = size, size.width * size.height
        frame = Frame(decoded.number, *size, picture, key).reduced(attention.needs)
        held, sent = list[Targets](), False
        if frame.width * frame.height:
            for targets in attention.attend(replace(frame, feedback=feedback)):
                held.append(targets)
                if sent := sent or sum(map(len, held)) > _WITH_THE_ANSWER:
                    self._send(decoded.number, Targets.join(held))
                    held = []
        answer = self._decoder.describe(decoded)
        answer.targets.extend(wire.encode_targets(Targets.join(held)))
        answer.damaged_packets = self._damaged()
        return answer

    def _damaged(self) -> int:
        before, self._reported = self._reported, self._decoder.damaged
        return self._reported - before
