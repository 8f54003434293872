"""Named areas of a camera's picture."""

from collections.abc import Mapping

from facecue.face import Face
from facecue_common.polygons import Polygon, inside


def zones_of(zones: Mapping[str, Polygon], face: Face, width: int, height: int) -> list[str]:
    """The zones that hold the middle of a face, in a frame of this size."""
    left, top, right, bottom = face.xyxy
    middle = (left + right) / 2 / width, (top + bottom) / 2 / height
    return [name for name, polygon in zones.items() if inside([polygon], *middle)]
