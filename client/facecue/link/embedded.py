"""Attention in this process, with no socket. The only client file that imports the server."""

from collections import deque
from collections.abc import Iterator, Sequence

from facecue.link.base import Stream
from facecue_common.arrays import Array
from facecue_common.frames import AttentionRequest, Frame
from facecue_common.model_files import Part
from facecue_common.pyramid import Pyramid
from facecue_common.targets import NO_TARGETS, Targets
from facecue_server.attention.base import Attention, Resources
from facecue_server.attention.methods import attention_class, open_attention, options_of

__all__ = ["EmbeddedLink", "EmbeddedStream", "attention_class", "options_of"]


class EmbeddedStream(Stream):
    def __init__(self, attention: Attention) -> None:
        self.attention, self.needs = attention, attention.needs
        self.frames: deque[Frame] = deque()

    def saliency_map(self, pictures: Sequence[Pyramid]) -> tuple[Array, Targets]:
        """The map and the targets of the last picture, after attention has seen the others."""
        for number, picture in enumerate(pictures):
            self.send(picture, key=not number)
            if number == len(pictures) - 1:
                saliency = self.attention.saliency_map(self.frames[0])
            targets = Targets.join(list(self.receive()))
        return saliency, targets

    def receive_whole(self) -> list[Targets]:
        frames, self.frames = self.frames, deque()
        return [targets.scaled(2**self.needs.octave) for targets in self._answers(frames)]

    def _send(self, frame: Frame) -> None:
        self.frames.append(frame)

    def _receive(self) -> Iterator[Targets]:
        return filter(None, self._answers([self.frames.popleft()]))

    def _answers(self, frames: Sequence[Frame]) -> list[Targets]:
        # On one thread nothing overlaps, so the networks are best served by few large calls.
        found = iter(self.attention.attend_together([f for f in frames if f.width * f.height]))
        return [next(found) if f.width * f.height else NO_TARGETS for f in frames]

    def close(self) -> None:
        self.frames.clear()


class EmbeddedLink:
    def __init__(self, weights: tuple[Part, ...], threads: int | None) -> None:
        self._resources = Resources(weights, threads)

    def open(self, request: AttentionRequest, live: bool = False) -> EmbeddedStream:
        return EmbeddedStream(open_attention(request, self._resources))

    def close(self) -> None:
        pass
