"""Motion attention: frame differencing, plain, smoothed or with memory (Jones, 4.1)."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar

import cv2
import numpy as np

from facecue_common.arrays import Array, Image
from facecue_common.errors import SettingError
from facecue_common.frames import AttentionRequest, Frame, InputNeeds, Pixels
from facecue_common.options import Option
from facecue_common.targets import Targets
from facecue_server.attention.base import Attention, Resources
from facecue_server.attention.exhaustive import everywhere

#: How each approach of 4.1.2 differs from the defaults.
_APPROACHES = {1.0: {"history": 2, "beta": 0.5, "change": 1, "patch": 16}, 2.0: {}}
_BATCH = 1024


class Past:
    """The weighted mean of the last frames, in which each counts `beta` times as much as the next.

    The oldest frame takes the rest of the weight.
    """

    def __init__(self, first: Image, length: int, beta: float) -> None:
        self.mean: Array = first.astype(np.float32)
        self._frames, self._length, self._beta = deque([first]), length, beta

    def add(self, image: Image) -> None:
        cv2.accumulateWeighted(image, self.mean, 1 - self._beta)
        self._frames.append(image)
        if len(self._frames) > self._length:
            leaving = self._frames.popleft()
            handed_on = cv2.subtract(self._frames[0], leaving, dtype=cv2.CV_32F)
            cv2.scaleAdd(handed_on, self._beta**self._length, self.mean, self.mean)


class MotionAttention(Attention):
    """Points at changed pixels in raster order. Saliency is the change, as a share of white.

    A key frame or a still picture has no past, so all of it counts as changed.
    """

    OPTIONS: ClassVar[Mapping[str, Option]] = {
        "approach": Option(2, 1, 2),
        # The thesis's k, beta and T. A history of 1 is plain differencing.
        "history": Option(20, 1, 30),
        "beta": Option(0.9, 0, 1),
        "change": Option(65, 0, 255),
        # The Gaussian's sigma, in pixels.
        "smoothing": Option(0, 0, 20),
        # Connected patches of fewer pixels are dropped.
        "patch": Option(0, 0),
        # Each square of this side gives at most one target.
        "spacing": Option(8, 1, 256),
    }
    needs = InputNeeds(Pixels.GREY)

    def __init__(self, request: AttentionRequest, resources: Resources) -> None:
        approach = request.options.get("approach", self.OPTIONS["approach"].default)
        if approach not in _APPROACHES:
            raise SettingError(f"option approach must be 1 or 2, not {approach:g}")
        options = {**_APPROACHES[approach], **request.options}
        super().__init__(replace(request, options=options), resources)
        self._past: Past | None = None

    def attend(self, frame: Frame) -> Iterator[Targets]:
        image = self._smoothed(frame)
        if frame.key or not self._past or self._past.mean.shape != image.shape:
            self._past = Past(image, int(self.options["history"]), self.options["beta"])
            yield from everywhere(frame)
            return
        change, moving = self._changes(image, self._past)
        self._past.add(image)
        rows, columns = moving.nonzero()
        spacing = int(self.options["spacing"])
        squares = rows // spacing * frame.width + columns // spacing
        firsts = np.sort(np.unique(squares, return_index=True)[1])
        for start in range(0, len(firsts), _BATCH):
            y, x = (axis[firsts[start : start + _BATCH]] for axis in (rows, columns))
            yield Targets.at(np.column_stack([x, y]) + 0.5, change[y, x] / 255)

    def saliency_map(self, frame: Frame) -> Array:
        """The binary map, for a frame that has not been attended to yet."""
        image = self._smoothed(frame)
        if frame.key or not self._past or self._past.mean.shape != image.shape:
            return super().saliency_map(frame)
        return self._changes(image, self._past)[1].astype(np.float32)

    def _smoothed(self, frame: Frame) -> Image:
        """A copy, since callers may reuse their array for the next frame."""
        image, sigma = frame.pyramid.in_colour(False).image, self.options["smoothing"]
        return cv2.GaussianBlur(image, (0, 0), sigma) if sigma else image.copy()

    def _changes(self, image: Image, past: Past) -> tuple[Array, Array]:
        """Each pixel's change, and whether it counts as motion."""
        change = cv2.absdiff(image.astype(np.float32), past.mean)
        # The running mean's rounding must not tip a pixel over the threshold.
        moving = change > self.options["change"] + 0.01
        if self.options["patch"] > 1:
            _, labels, patches, _ = cv2.connectedComponentsWithStats(moving.view(np.uint8))
            moving &= (patches[:, cv2.CC_STAT_AREA] >= self.options["patch"])[
                np.asarray(labels, int)
            ]
        return change, moving
