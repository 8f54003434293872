"""Where facecue keeps what it must remember from one run to the next."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any


def state_folder() -> Path:
    return Path(_directories().user_state_dir)


def key_for(value: object) -> str:
    """A name that is the same for values with the same `repr`, and shows nothing of them."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


@cache
def _directories() -> Any:
    # Imported here because a run on one picture has no use for it.
    from platformdirs import PlatformDirs

    return PlatformDirs("facecue", appauthor=False)
