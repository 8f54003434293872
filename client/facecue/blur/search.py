"""A search that favours recall: small faces, doubtful ones, and at any roll."""

from collections.abc import Mapping
from typing import Any

from facecue_common.frames import DEFAULT_MIN_FACE, SMALLEST_MIN_FACE

#: What scores this much is hidden, unless the user names a threshold.
THRESHOLD = 0.1
#: What scores less than this may not be a face, and marks its file for review.
SURE = 0.5


def for_blurring(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`Detector` arguments, with defaults that favour recall."""
    given = {name: value for name, value in arguments.items() if value is not None}
    # Few faces are both tiny and far from upright, and seeking them would double the time.
    options = {
        "min_turned_face": given.get("min_face", DEFAULT_MIN_FACE),
        **given.get("options", {}),
    }
    defaults = {"threshold": THRESHOLD, "min_face": SMALLEST_MIN_FACE}
    if "model" not in given:
        given.setdefault("profile", "accurate")
    return defaults | given | {"rotated": True, "options": options}
