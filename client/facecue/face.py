"""The one result type."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

View: TypeAlias = Literal["frontal", "half-profile", "profile"]
VIEWS: tuple[View, ...] = ("frontal", "half-profile", "profile")


@dataclass(frozen=True, slots=True)
class Face:
    """A face in a picture. A field that the profile can't give is `None`."""

    #: x, y, width and height in whole pixels of the upright picture, clipped to it.
    box: tuple[int, int, int, int]
    #: Calibrated confidence, from 0 to 1.
    score: float
    view: View | None = None
    #: Degrees, positive toward the picture's right.
    yaw: float | None = None
    #: In video, the same number for as long as the face stays in sight.
    track: int | None = None


def view_of(yaw: float) -> View:
    """The view that a yaw in degrees falls in."""
    return VIEWS[(abs(yaw) >= 22.5) + (abs(yaw) > 60)]
