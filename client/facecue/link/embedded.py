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
        self._answers: deque[Targets] = deque()

    @property
    def ready(self) -> int:
        return len(self._answers) or len(self.frames)

    def saliency_map(self, pictures: Sequence[Pyramid]) -> tuple[Array, Targets]:
        """The map and the targets of the last picture, after attention has seen the others."""
        for number, picture in enumerate(pictures):
            self.send(picture, key=not number)
            if number == len(pictures) - 1:
                saliency = self.attention.saliency_map(self.frames[0])
            targets = Targets.join(list(self.receive()))
        return saliency, targets

    def _send(self, frame: Frame) -> None:
        self.frames.append(frame)

    def _receive(self) -> Iterator[Targets]:
        # On one thread nothing overlaps, so the networks are best served by few large calls.
        if not self._answers:
            frames, self.frames = self.frames, deque()
            found = iter(self.attention.attend_together([f for f in frames if f.width * f.height]))
            self._answers += [next(found) if f.width * f.height else NO_TARGETS for f in frames]
        if targets := self._answers.popleft():
            yield targets

    def close(self) -> None:
        self.frames.clear()
        self._answers.clear()


class EmbeddedLink:
    def __init__(self, weights: tuple[Part, ...], threads: int | None) -> None:
        self._resources = Resources(weights, threads)

    def open(self, request: AttentionRequest, live: bool = False) -> EmbeddedStream:
        return EmbeddedStream(open_attention(request, self._resources))

    def close(self) -> None:
        pass
