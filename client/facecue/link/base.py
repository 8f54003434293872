"""What embedded and remote attention have in common."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, get_args

from facecue_common.errors import ServerError, SettingError
from facecue_common.frames import AttentionRequest, Frame, InputNeeds, Look
from facecue_common.pyramid import Pyramid
from facecue_common.targets import NO_TARGETS, Targets

if TYPE_CHECKING:
    from facecue_common.media.history import HeldPacket
    from facecue_common.media.pictures import PictureFile
    from facecue_common.media.relaying import BarePacket
    from facecue_common.v1 import attention_pb2 as pb

Compression = Literal["auto", "none", "lossless", "lossy"]


@dataclass(frozen=True)
class Server:
    """An attention server, and how to talk to it.

    Args:
        address: the connection string that `facecue serve` shows, `@FILE` for a file that holds
            one, or `HOST:PORT` for a server on loopback.
        compression: how pictures travel. With `auto`, JPEG files and H.264, HEVC or Motion JPEG
            video go as they are. For the rest it is `lossy`, but on loopback `none` for all except
            video files above 720p.
        patience: for how many seconds to try to win back a lost server.
        wait: wait for the first contact without limit, as live sources do.
        authority: a PEM file of the authorities to trust in place of the system's, for a
            connection string that pins no certificate.
    """

    #: Kept out of `repr`, since a connection string holds the token.
    address: str = field(repr=False)
    compression: Compression = "auto"
    patience: float = 60
    wait: bool = False
    authority: Path | None = None

    def __post_init__(self) -> None:
        if self.compression not in get_args(Compression):
            choices = ", ".join(get_args(Compression))
            raise SettingError(f"unknown compression {self.compression!r}; choose from {choices}")
        if not self.patience >= 0:
            raise SettingError(f"patience must be 0 seconds or more, not {self.patience}")


class StaleFramesError(ServerError):
    """A live stream's link broke, and its unanswered frames are dropped.

    The stream can go on. Its next frame is a key frame, or ends like this if the link is down.
    """


class Answer(NamedTuple):
    """A frame that the server decoded, and its targets in the frame's own pixels."""

    frame: "pb.SourceFrame"
    targets: Targets


class PacketFile(Protocol):
    """A video whose packets can be read again."""

    #: Complete once a packet has been read.
    format: "pb.VideoFormat"

    def packets(self, start: int) -> "Generator[BarePacket, None, None]":
        """From the packet with this index on, for a decoder that has had none."""


class FileRelay(Protocol):
    """A video file that the server decodes. Looks are answered in order."""

    #: Once the answers have ended: why, if that was early, and the packets that were damaged.
    problem: str
    damaged: int

    def ask(self, looks: Sequence[Look]) -> None: ...

    def answers(self) -> list[Answer]:
        """For one or more of the oldest looks, or none at the end. Raises as `Stream.receive`."""


class Stream(ABC):
    """One source's conversation with attention, for one thread at a time.

    Several frames may be sent before their targets are read; they are answered in order.
    """

    needs: InputNeeds
    _sent = 0

    def send(self, picture: Pyramid, key: bool = True, feedback: Targets = NO_TARGETS) -> None:
        """Hand over as little of the picture as the method needs.

        The picture must stay as it is until its targets have been read.
        """
        frame = Frame(self._sent, picture.width, picture.height, picture, key, feedback)
        self._send(frame.reduced(self.needs))
        self._sent += 1

    def send_file(self, picture: "PictureFile") -> bool:
        """In place of `send`: hand over a picture's own bytes, if the other end decodes them."""
        return False

    def relay_file(self, file: PacketFile) -> FileRelay | None:
        """In place of all sending and receiving, if the other end decodes such a video."""
        return None

    def relay_newest(self, packet: "HeldPacket", look: Look) -> list[Answer] | None:
        """Have the other end decode a live source up to a packet, and search the newest frame.

        The list is empty if there is no new frame, and None asks for pixels. Raises as `receive`.
        """
        return None

    def receive(self) -> Iterator[Targets]:
        """The targets of the oldest unanswered frame, in the picture's own pixels, as they come.

        Raises:
            InputError: the server can't take this frame.
            StaleFramesError: in a live stream, after a break.
            ServerError: the server is lost for good.
        """
        for targets in self._receive():
            yield targets.scaled(2**self.needs.octave)

    def receive_whole(self) -> list[Targets]:
        """All that `receive` gives for the oldest frame, and for any that are answered with it."""
        return [Targets.join(list(self.receive()))]

    @abstractmethod
    def _send(self, frame: Frame) -> None: ...

    @abstractmethod
    def _receive(self) -> Iterator[Targets]: ...

    @abstractmethod
    def close(self) -> None: ...


class Link(Protocol):
    """A way to reach attention."""

    def open(self, request: AttentionRequest, live: bool = False) -> Stream:
        """Start a stream. A `live` one never gives up on its server."""

    def close(self) -> None: ...
