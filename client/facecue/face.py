"""The one result type."""

import cmath
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, TypeAlias

from facecue_common.landmarks import across

View: TypeAlias = Literal["frontal", "half-profile", "profile"]
VIEWS: tuple[View, ...] = ("frontal", "half-profile", "profile")
Point: TypeAlias = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Face:
    """A face in a picture. A field that the profile can't give is `None`."""

    #: x, y, width and height in whole pixels of the upright picture, clipped to it.
    box: tuple[int, int, int, int]
    #: Calibrated confidence, from 0 to 1.
    score: float
    view: View | None = None
    #: Degrees, positive toward the picture's right when the face is upright.
    yaw: float | None = None
    #: In video, the same number for as long as the face stays in sight.
    track: int | None = None
    #: Two eyes, nose and two mouth corners; of a pair, picture-left first when the face is upright.
    landmarks: tuple[Point, ...] | None = None
    #: Degrees, clockwise in the picture, from -180 to 180.
    roll: float | None = None

    @property
    def xyxy(self) -> tuple[int, int, int, int]:
        """The box's left, top, right and bottom."""
        x, y, width, height = self.box
        return x, y, x + width, y + height

    def scaled(self, wider: float, higher: float) -> "Face":
        """The same face in a picture stretched by these factors. Its angles stay as they are."""
        left, top, right, bottom = self.xyxy
        x, y = int(left * wider), int(top * higher)
        box = x, y, max(round(right * wider) - x, 1), max(round(bottom * higher) - y, 1)
        points = self.landmarks and tuple(
            (round(x * wider, 1), round(y * higher, 1)) for x, y in self.landmarks
        )
        return replace(self, box=box, landmarks=points)

    def to_record(self) -> dict[str, Any]:
        """Every field by name, ready for JSON."""
        return {name: getattr(self, name) for name in _FIELDS}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Face":
        """The inverse of `to_record`, also after a passage through JSON."""
        return cls(**{name: _frozen(record[name]) for name in _FIELDS if name in record})


_FIELDS = [field.name for field in fields(Face)]


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def landmarks_and_roll(points: Sequence[complex]) -> tuple[tuple[Point, ...], float]:
    """Five points given as x + iy, as users see them: to a tenth of a pixel, and of a degree."""
    landmarks = tuple([(round(p.real * 10) / 10, round(p.imag * 10) / 10) for p in points])
    return landmarks, round(math.degrees(cmath.phase(across(points))) * 10) / 10


def view_of(yaw: float) -> View:
    """The view that a yaw in degrees falls in."""
    return VIEWS[(abs(yaw) >= 22.5) + (abs(yaw) > 60)]
