"""A video file that travels as its own packets, over a link that may break."""

from collections import deque
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING

from facecue.link.answers import AbsurdAnswerError
from facecue.link.base import Answer, FileRelay, PacketFile
from facecue.link.call import BrokenCallError, Call
from facecue.link.dialler import Dialler
from facecue.link.packing import EncodedPart
from facecue.link.streams import ExactStream
from facecue_common import wire
from facecue_common.errors import InputError
from facecue_common.frames import AttentionRequest, Look
from facecue_common.v1 import attention_pb2 as pb

if TYPE_CHECKING:
    from facecue_common.media.relaying import BarePacket

#: Packets sent beyond one for each look. While a server wants more, this doubles up to the second.
_SPARE_PACKETS = (4, 256)
#: No packet is added to this much that the server has not decoded.
_WAITING_BYTES = wire.WAITING_BYTES // 4
#: Looks in flight during a replay.
_REPLAYED = 8


class FileStream(ExactStream):
    """Keeps no packet: for a replay, the file is read again.

    A new call is sent the packets from a place where decoding can start, and the looks since the
    last key frame. If its answers to those differ from the first ones, that place was not enough,
    and the file is sent from its start.
    """

    def __init__(self, dialler: Dialler, request: AttentionRequest) -> None:
        super().__init__(dialler, request)
        self.problem, self.damaged = "", 0
        self._feed: _Feed | None = None
        self._asked: deque[Look] = deque()
        #: The looks since the last key frame, each with its answer, and the next frame's number.
        self._answered: list[tuple[Look, Answer]] = []
        self._next = 0
        #: The last checkpoint before that key frame, and the last of all.
        self._start: pb.Checkpoint | None = None
        self._latest: pb.Checkpoint | None = None
        self._ended = False

    def relay_file(self, file: PacketFile) -> FileRelay | None:
        if not (self._call and self._decodes(file.format)):
            return None
        self._file, self._feed = file, _Feed(self._call, file, None, 0)
        return self

    def ask(self, looks: Sequence[Look]) -> None:
        assert self._feed
        self._asked += looks
        if not self._ended:
            with self._dialler.in_turn():
                self._feed.send(looks)

    def answers(self) -> list[Answer]:
        assert self._feed
        if self._ended:
            return []
        try:
            reply, answers = self._feed.receive()
        except BrokenCallError as broken:
            try:
                reply, answers = self._recover(broken, self._again)
            except InputError as error:
                raise InputError(f"frame {self._next}: {error}") from None
        for answer in answers:
            if answer.frame.number != self._next:
                raise AbsurdAnswerError("its frames are out of order")
            if (look := self._asked.popleft()).key:
                self._start, self._answered = self._latest, []
            if answer.frame.HasField("checkpoint"):
                self._latest = answer.frame.checkpoint
            self._answered.append((look, answer))
            self._next += 1
            self.damaged += answer.frame.damaged_packets
        if reply.ended:
            self._ended, self.problem = True, reply.problem
            self.damaged += reply.damaged_packets
        return answers

    def close(self) -> None:
        super().close()
        if self._feed:
            self._feed.close()

    def _again(self, call: Call) -> tuple[pb.SourceAnswers, list[Answer]]:
        if self._start and not self._replayed(call, self._start, exactly=True):
            self._start = None
        # From the start, targets can differ only because this is a server of another make.
        if not self._start and not self._replayed(call, None, exactly=False):
            raise InputError("the file has changed since it was opened")
        assert self._feed
        self._feed.send(list(self._asked))
        return self._feed.receive()

    def _replayed(self, call: Call, start: pb.Checkpoint | None, exactly: bool) -> bool:
        """Bring a call to where the last one was. Say whether it gave the same answers."""
        assert self._feed
        self._feed.close()
        self._feed = feed = _Feed(call, self._file, start, self._next - len(self._answered))
        for at in range(0, len(self._answered), _REPLAYED):
            some, answers = self._answered[at : at + _REPLAYED], list[Answer]()
            feed.send([look for look, _ in some])
            while len(answers) < len(some):
                reply, more = feed.receive()
                answers += more
                if reply.ended:
                    return False
            if [_essence(a, exactly) for a in answers] != [_essence(a, exactly) for _, a in some]:
                return False
        return True


def _essence(answer: Answer, targets: bool) -> tuple[object, ...]:
    frame, own = answer
    facts = frame.number, frame.time_seconds, frame.width_px, frame.height_px, frame.orientation
    described = None if own.descriptions is None else own.descriptions.tobytes()
    return (*facts, own.rows.tobytes(), described) if targets else facts


class _Feed:
    """Keeps one call's decoder a few packets ahead of the looks, whose frames it can't foresee."""

    def __init__(
        self, call: Call, file: PacketFile, start: pb.Checkpoint | None, first_frame: int
    ) -> None:
        self._call, self._file = call, file
        self._opening: pb.SourcePart | None = pb.SourcePart(
            checkpoint=start, first_frame=first_frame
        )
        self._packets: Generator[BarePacket, None, None] = file.packets(
            start.packet if start else 0
        )
        #: The sizes of the packets that the server is not known to have decoded.
        self._waiting: deque[int] = deque()
        self._decoded = self._looks = self._parts = 0
        self._spare, self._ended = _SPARE_PACKETS[0], False

    def send(self, looks: Sequence[Look]) -> None:
        self._looks += len(looks)
        packets, waiting, size = [], self._waiting, sum(self._waiting)
        while len(waiting) < self._looks + self._spare and size < _WAITING_BYTES:
            if not (packet := next(self._packets, None)):
                self._ended = True
                break
            packets.append(packet)
            waiting.append(len(packet.content))
            size += len(packet.content)
        part = EncodedPart(packets, looks, self._call.welcome.needs.halvings, newest=False)
        part.header.ended = self._ended
        if self._opening:
            part.header.MergeFrom(self._opening)
            part.header.format.CopyFrom(self._file.format)
            self._opening = None
        self._parts += 1
        self._call.send(part)

    def receive(self) -> tuple[pb.SourceAnswers, list[Answer]]:
        """The next reply that has a frame, or is the end."""
        while True:
            if not self._parts:
                if self._ended:
                    raise AbsurdAnswerError("it wants more packets than the video has")
                self._spare = min(2 * self._spare, _SPARE_PACKETS[1])
                self.send(())
            reply, answers = self._call.source_answers(self._looks)
            self._parts, self._looks = self._parts - 1, self._looks - len(answers)
            decoded = reply.packets_decoded - self._decoded
            starved = not (answers or reply.ended or self._parts)
            if not 0 <= decoded <= len(self._waiting) or (starved and decoded < len(self._waiting)):
                raise AbsurdAnswerError("it has lost count of the packets")
            self._decoded += decoded
            for _ in range(decoded):
                self._waiting.popleft()
            if answers or reply.ended:
                self._spare = max(self._spare - 1, _SPARE_PACKETS[0])
                return reply, answers

    def close(self) -> None:
        self._packets.close()
