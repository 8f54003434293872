"""Areas of a frame, as polygons whose corners are fractions of its width and height."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from facecue_common.errors import SettingError

Polygon: TypeAlias = tuple[tuple[float, float], ...]
#: Far more than anyone draws.
MOST_CORNERS = 2000
#: A face that the frame cuts may be centred beyond it, and counts as being this far within.
_EDGE = 1e-6


def checked_polygons(given: Any) -> tuple[Polygon, ...]:
    try:
        polygons = tuple(tuple((float(x), float(y)) for x, y in polygon) for polygon in given)
    except (TypeError, ValueError) as error:
        raise SettingError("areas must be a list of polygons, each a list of [x, y]") from error
    if sum(map(len, polygons)) > MOST_CORNERS:
        raise SettingError(f"the polygons may have at most {MOST_CORNERS:,} corners in all")
    for polygon in polygons:
        if len(polygon) < 3:
            raise SettingError(f"a polygon needs at least 3 corners, not {len(polygon)}")
        for x, y in polygon:
            if not (0 <= x <= 1 and 0 <= y <= 1):
                raise SettingError(
                    f"corners are fractions of the frame, from 0 to 1, and not [{x:g}, {y:g}]"
                )
    return polygons


def inside(polygons: Iterable[Sequence[tuple[float, float]]], x: float, y: float) -> bool:
    """Whether a point lies in any of the polygons, by the even-odd rule."""
    x, y = min(max(x, _EDGE), 1 - _EDGE), min(max(y, _EDGE), 1 - _EDGE)
    for polygon in polygons:
        within, (last_x, last_y) = False, polygon[-1]
        for next_x, next_y in polygon:
            if (next_y > y) != (last_y > y):
                within ^= x < next_x + (y - next_y) * (last_x - next_x) / (last_y - next_y)
            last_x, last_y = next_x, next_y
        if within:
            return True
    return False
