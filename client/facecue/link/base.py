"""What embedded and remote attention have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from facecue_common.frames import AttentionRequest, Frame, InputNeeds, Pixels
from facecue_common.pyramid import NO_PIXELS, Pyramid
from facecue_common.targets import NO_TARGETS, Targets


@dataclass(frozen=True)
class Server:
    """An attention server, and how to talk to it."""

    address: str


class Stream(ABC):
    """One source's conversation with attention, for one thread at a time.

    Several frames may be sent before their targets are read; they are answered in order.
    """

    needs: InputNeeds
    _sent = 0

    def send(self, picture: Pyramid, key: bool = True, feedback: Targets = NO_TARGETS) -> None:
        """Hand over as little of the picture as the method needs."""
        pixels, octave = self.needs.pixels, self.needs.octave
        width, height = picture.width >> octave, picture.height >> octave
        if pixels is Pixels.NONE or not width * height:
            reduced = NO_PIXELS
        else:
            reduced = picture.halved(octave)
            reduced = reduced.in_colour(False) if pixels is Pixels.GREY else reduced
        self._send(Frame(self._sent, width, height, reduced, key, feedback.scaled(0.5**octave)))
        self._sent += 1

    def receive(self) -> Iterator[Targets]:
        """The targets of the oldest unanswered frame, in the picture's own pixels, as they come."""
        for targets in self._receive():
            yield targets.scaled(2**self.needs.octave)

    @abstractmethod
    def _send(self, frame: Frame) -> None: ...

    @abstractmethod
    def _receive(self) -> Iterator[Targets]: ...

    @abstractmethod
    def close(self) -> None: ...


class Link(Protocol):
    """A way to reach attention."""

    def open(self, request: AttentionRequest, live: bool = False) -> Stream:
        """Start a stream. A `live` one waits for a lost server without limit."""

    def close(self) -> None: ...
