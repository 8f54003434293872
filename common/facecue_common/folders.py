"""Walking folders as people keep them."""

import os
from collections.abc import Iterator
from pathlib import Path

#: Folders that operating systems and file servers fill with thumbnails and deleted files.
_SYSTEM = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "#recycle", "System Volume Information"}


def walk(folder: str, _above: tuple[str, ...] = ()) -> Iterator[str]:
    """Every file below a folder, in order of name, following links but never in a circle.

    A folder that is hidden or can't be listed is given as if it were a file.
    """
    real = os.path.realpath(folder)
    if real in _above:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.is_dir()) for entry in listing)
    except OSError:
        yield folder
        return
    for name, is_folder in entries:
        path = name if folder == os.curdir else os.path.join(folder, name)  # noqa: PTH118
        if is_folder and not is_hidden(name):
            yield from walk(path, (*_above, real))
        else:
            yield path


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM


def visible_files(folder: Path) -> list[Path]:
    return [path for path in map(Path, walk(str(folder))) if not is_hidden(path.name)]
