"""Which sliding windows a frame's targets ask for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from facecue_common.arrays import Array, Image
from facecue_common.boxes import centred
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets

#: Positions looked through at once, which bounds the size of a batch of windows.
_STRIP = 1 << 18
_ASKED, _GIVEN = 1, 2


@dataclass(frozen=True)
class SearchPlan:
    """How a profile slides its window. Sizes and reaches are in pixels of the picture."""

    #: The window's side in pixels of a level, and the step between windows in the same pixels.
    side: int
    stride: int
    #: The window sizes tried around a target that has no size, smallest first. For targets that
    #: have one, they go on by the factor `growth` for as long as they fit in the picture.
    sizes: tuple[float, ...]
    growth: float = 1.25
    #: A face's size over that of the window which frames it.
    face_ratio: float = 1
    #: Around a target with no size and no reach, windows go as far as the larger of these two:
    #: a distance, and a share of the window's size.
    reach: float = 25
    reach_share: float = 0
    #: A target with a size asks for windows within this factor of the one that frames it, and as
    #: far as this share of their size, or as its own reach if that is farther.
    sized_factor: float = 1.5
    sized_reach_share: float = 0.2
    #: The point of a window that a target names: 0.5 is its centre, 0 its top-left corner.
    anchor: float = 0.5
    #: Pixels of a level by which windows may reach past the picture's edge, which is repeated.
    margin: int = 0


class Level:
    """A picture shrunk so that windows of one size become `side` pixels wide.

    The window at (row, column) starts at `image[row * stride, column * stride]`.
    """

    def __init__(
        self, picture: Pyramid, size: float, side: int, stride: int, margin: int = 0
    ) -> None:
        self.size, self.side, self.stride = size, side, stride
        #: Pixels of the picture for one of the level.
        self.step = size / side
        self.image: Image = picture.scaled(self.step)
        if margin:
            border = cv2.BORDER_REPLICATE
            self.image = cv2.copyMakeBorder(self.image, margin, margin, margin, margin, border)
        self._first_centre = side / 2 - margin
        rows, columns = (max((length - side) // stride + 1, 0) for length in self.image.shape[:2])
        self.shape = (rows, columns)
        self._state = np.zeros(self.shape, np.uint8)

    def centres(self, rows: Array, columns: Array) -> Array:
        """The (n, 2) centres of windows, as x and y in the picture."""
        return (np.column_stack([columns, rows]) * self.stride + self._first_centre) * self.step

    def boxes(self, rows: Array, columns: Array) -> Array:
        """The (n, 4) windows as boxes in the picture."""
        return centred(self.centres(rows, columns), np.array([[self.size]]))

    def positions(self, centres: Array) -> Array:
        """The (n, 2) fractional column and row of windows with these centres."""
        return (centres / self.step - self._first_centre) / self.stride

    def claim(self, centres: Array, reaches: Array) -> Iterator[tuple[Array, Array]]:
        """Rows and columns of the windows within (n, 1) reaches that no earlier call has given."""
        limits = self.shape[::-1]
        low = np.ceil(self.positions(centres - reaches)).clip(0, limits)
        high = (np.floor(self.positions(centres + reaches)) + 1).clip(0, limits)
        spans = np.hstack([low, high])[(high > low).all(axis=1)].astype(int)
        if not len(spans):
            return
        for left, top, right, bottom in spans.tolist():
            self._state[top:bottom, left:right] |= _ASKED
        (left, top), (right, bottom) = spans[:, :2].min(axis=0), spans[:, 2:].max(axis=0)
        height = max(_STRIP // (right - left), 1)
        for start in range(top, bottom, height):
            strip = self._state[start : min(start + height, bottom), left:right]
            rows, columns = (strip == _ASKED).nonzero()
            if len(rows):
                strip |= (strip & _ASKED) * np.uint8(_GIVEN)
                yield rows + start, columns + left


class Search:
    """One frame's search. It hands out each window once, however many targets ask for it."""

    def __init__(
        self, plan: SearchPlan, picture: Pyramid, min_face: float = 0, max_face: float = math.inf
    ) -> None:
        self._plan, self._picture = plan, picture
        fits = min(picture.width, picture.height) * plan.side / (plan.side - 2 * plan.margin)
        sizes = list(plan.sizes)
        while sizes[-1] * plan.growth <= fits:
            sizes.append(sizes[-1] * plan.growth)
        low = min_face / plan.face_ratio / plan.sized_factor
        high = min(max_face / plan.face_ratio * plan.sized_factor, fits)
        #: The window sizes that can show a wanted face, smallest first.
        self.sizes = [size for size in sizes if low <= size <= high]
        #: The levels asked for so far, by their index in `sizes`.
        self.levels: dict[int, Level] = {}

    def level(self, index: int) -> Level:
        """The level for an index into `sizes`."""
        if index not in self.levels:
            plan, size = self._plan, self.sizes[index]
            self.levels[index] = Level(self._picture, size, plan.side, plan.stride, plan.margin)
        return self.levels[index]

    def claim(self, targets: Targets) -> Iterator[tuple[int, Array, Array]]:
        """New windows that the targets ask for, in bounded batches, each in raster order.

        A batch is an index into `levels`, and the (n,) rows and (n,) columns of its windows.
        """
        plan, rows = self._plan, targets.rows.astype(float)
        framing, own = rows[:, 2] / plan.face_ratio, rows[:, 3]
        sized = framing > 0
        for index, size in enumerate(self.sizes):
            near = (framing <= size * plan.sized_factor) & (size <= framing * plan.sized_factor)
            asking = np.where(sized, near, size <= plan.sizes[-1])
            if not asking.any():
                continue
            usual = np.where(own > 0, 0, max(plan.reach, plan.reach_share * size))
            reaches = np.maximum(own, np.where(sized, plan.sized_reach_share * size, usual))
            centres = rows[asking, :2] + (0.5 - plan.anchor) * size
            for found in self.level(index).claim(centres, reaches[asking, None]):
                yield index, *found
