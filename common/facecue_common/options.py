"""Named numbers that tune an attention method or a profile."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from facecue_common.errors import SettingError


class Option(NamedTuple):
    default: float
    lowest: float = -math.inf
    highest: float = math.inf


def resolve_options(given: Mapping[str, float], known: Mapping[str, Option]) -> dict[str, float]:
    """Check `given` against `known`, and fill in the defaults."""
    for name, value in given.items():
        if name not in known:
            raise SettingError(f"unknown option {name!r}; known: {', '.join(known) or 'none'}")
        _, lowest, highest = known[name]
        if not lowest <= value <= highest:
            raise SettingError(
                f"option {name} must be from {lowest:g} to {highest:g}, not {value:g}"
            )
    return {name: given.get(name, option.default) for name, option in known.items()}
