"""Attention in this process, with no socket. The only client file that imports the server."""

from collections import deque
from collections.abc import Iterator

from facecue.link.base import Stream
from facecue_common.frames import AttentionRequest, Frame
from facecue_common.model_files import Part
from facecue_common.targets import Targets
from facecue_server.attention.base import Attention, Resources
from facecue_server.attention.methods import attention_class, open_attention

__all__ = ["EmbeddedLink", "EmbeddedStream", "attention_class"]


class EmbeddedStream(Stream):
    def __init__(self, attention: Attention) -> None:
        self.attention, self.needs = attention, attention.needs
        self.frames: deque[Frame] = deque()

    def _send(self, frame: Frame) -> None:
        self.frames.append(frame)

    def _receive(self) -> Iterator[Targets]:
        frame = self.frames.popleft()
        # On one thread nothing overlaps, so the classifier is best served by a single batch.
        if frame.width * frame.height and (batches := list(self.attention.attend(frame))):
            yield Targets.join(batches)

    def close(self) -> None:
        self.frames.clear()


class EmbeddedLink:
    def __init__(self, weights: tuple[Part, ...], threads: int | None) -> None:
        self._resources = Resources(weights, threads)

    def open(self, request: AttentionRequest, live: bool = False) -> EmbeddedStream:
        return EmbeddedStream(open_attention(request, self._resources))

    def close(self) -> None:
        pass
