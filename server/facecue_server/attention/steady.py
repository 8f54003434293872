"""Telling whether a face in a video has kept its pixels, and so needs no new answer."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from facecue_common.arrays import Array, Image
from facecue_common.following import Spot
from facecue_common.pyramid import Pyramid
from facecue_server.windows import Guess, Windows

#: The size of the thumbnail by which a face's pixels are compared, and the grey levels by which
#: noise alone may change it.
_THUMBNAIL, _NOISE = (12, 12), 3
#: This many answers are kept.
_MOST_KEPT = 1024


class Likeness:
    """A face's pixels on one frame. Later ones may differ by `drift` times their contrast."""

    __slots__ = "_place", "_slack", "_thumbnail"

    def __init__(self, pyramid: Pyramid, spot: Spot, drift: float) -> None:
        x, y, size = spot
        # The nearest pixels that the frame has.
        left = min(max(int(x - size / 2), 0), pyramid.width - 1)
        top = min(max(int(y - size / 2), 0), pyramid.height - 1)
        self._place = 0, left, top, left + int(size) + 1, top + int(size) + 1
        self._thumbnail = cv2.resize(pyramid.part(*self._place), _THUMBNAIL)
        self._slack = drift * cv2.meanStdDev(self._thumbnail)[1].item(1) + _NOISE

    def holds(self, pyramid: Pyramid) -> bool:
        """Whether a frame of the same size is still like that."""
        now = cv2.resize(pyramid.part(*self._place), _THUMBNAIL)
        return difference(now, self._thumbnail) <= self._slack


@dataclass(slots=True)
class _Answer:
    likeness: Likeness
    #: None until the network has run.
    row: Array | None = None
    repeats: int = 0


class SteadyWindows:
    """A window network that repeats its answer for a window which has hardly changed.

    What is repeated depends on the order of the windows, and not on how many share a call.

    Args:
        drift: as for `Likeness`.
        most_repeats: how often one answer may be repeated.
    """

    def __init__(self, network: Windows, drift: float, most_repeats: int) -> None:
        self._network, self._drift, self._most = network, drift, most_repeats
        self._answers = OrderedDict[tuple[float, ...], _Answer]()

    def forget(self) -> None:
        self._answers.clear()

    def __call__(self, guesses: Sequence[tuple[Pyramid, Guess]]) -> Array:
        known, answers, asked, unanswered = self._answers, [], [], []
        for picture, guess in guesses:
            answer = known.get(window := guess[:4])
            if answer and answer.repeats < self._most and answer.likeness.holds(picture):
                answer.repeats += 1
            else:
                answer = known[window] = _Answer(Likeness(picture, guess[:3], self._drift))
                asked.append((picture, guess))
                unanswered.append(answer)
                if len(known) > _MOST_KEPT:
                    known.popitem(last=False)
            answers.append(answer)
        if asked:
            for answer, row in zip(unanswered, self._network(asked), strict=True):
                answer.row = row
        return np.array([answer.row for answer in answers])


def difference(first: Image, second: Image) -> float:
    """The mean absolute difference, in grey levels."""
    return cv2.norm(first, second, cv2.NORM_L1) / first.size
