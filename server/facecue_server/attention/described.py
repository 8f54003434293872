"""Attention whose targets come with what the window networks make of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import ClassVar

from facecue_common.arrays import Array
from facecue_common.frames import AttentionRequest, Frame, InputNeeds, Pixels
from facecue_common.options import Option
from facecue_common.targets import Targets
from facecue_server.attention.base import Attention, Resources
from facecue_server.attention.steady import SteadyWindows
from facecue_server.windows import Glance, WindowNetwork, Windows, as_targets, guesses_at

#: Pictures may be halved for as long as the smallest wanted face keeps this size.
_ENOUGH = 32
#: In gated video, the glance and the look are repeated for a face whose pixels differ by less than
#: these shares of their contrast, as after a shift of about 5% and 3% of its size; and how often.
_STEADY_GLANCE, _STEADY_LOOK = (0.4, 23), (0.25, 7)


class DescribedAttention(Attention):
    """A target's saliency includes the glance's verdict, and the close look describes it."""

    OPTIONS: ClassVar[Mapping[str, Option]] = {"min_glance": Option(-2, -8, 8)}

    def __init__(
        self, method: Attention, request: AttentionRequest, resources: Resources, gated: bool
    ) -> None:
        glance, look = resources.network(request.glance), resources.network(request.look)
        super().__init__(request, resources, glance.settings)
        self._method = method
        self._glance = Glance(glance, self.options["min_glance"], resources.threads)
        self._look: Windows = WindowNetwork(look, resources.threads)
        self._steady: list[SteadyWindows] = []
        self._size = 0, 0
        if gated:
            self._steady = [
                SteadyWindows(self._glance.network, *_STEADY_GLANCE),
                SteadyWindows(self._look, *_STEADY_LOOK),
            ]
            self._glance.network, self._look = self._steady
        octave = max(math.floor(math.log2(request.min_face / _ENOUGH)), 0)
        if method.needs.pixels is not Pixels.NONE:
            octave = min(octave, method.needs.octave)
        self.needs = InputNeeds(Pixels.COLOUR, octave)
        self._further = InputNeeds(method.needs.pixels, max(method.needs.octave - octave, 0))
        self._sizes = request.min_face / 2**octave, request.max_face / 2**octave

    def attend(self, frame: Frame) -> Iterator[Targets]:
        if self._starts_afresh(frame):
            self._forget(frame)
        for batch in self._batches(frame):
            if targets := self._describe([(frame, batch)])[0]:
                yield targets

    def attend_together(self, frames: Sequence[Frame]) -> list[Targets]:
        for index, frame in enumerate(frames):
            if self._starts_afresh(frame):
                if index:
                    return self.attend_together(frames[:index]) + self.attend_together(
                        frames[index:]
                    )
                self._forget(frame)
        batches = [[(frame, batch) for batch in self._batches(frame)] for frame in frames]
        described = iter(self._describe([pair for own in batches for pair in own]))
        return [Targets.join(list(islice(described, len(own)))) for own in batches]

    def saliency_map(self, frame: Frame) -> Array:
        return self._method.saliency_map(frame.reduced(self._further))

    def _starts_afresh(self, frame: Frame) -> bool:
        return bool(self._steady) and (frame.key or (frame.width, frame.height) != self._size)

    def _forget(self, frame: Frame) -> None:
        self._size = frame.width, frame.height
        for windows in self._steady:
            windows.forget()

    def _batches(self, frame: Frame) -> Iterator[Targets]:
        reduced = frame.reduced(self._further)
        if reduced.width * reduced.height:
            for targets in self._method.attend(reduced):
                yield targets.scaled(2**self._further.octave)

    def _describe(self, batches: Sequence[tuple[Frame, Targets]]) -> list[Targets]:
        """No batch's result depends on how many share the calls."""
        pictures = [frame.pyramid.in_colour(True) for frame, _ in batches]
        groups = self._glance(
            [
                (picture, guesses_at(targets, picture, *self._sizes))
                for picture, (_, targets) in zip(pictures, batches, strict=True)
            ]
        )
        every = [
            (p, guess) for p, guesses in zip(pictures, groups, strict=True) for guess in guesses
        ]
        return as_targets(groups, self._look(every) if every else None)
