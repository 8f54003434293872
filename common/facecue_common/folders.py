"""Walking folders as people keep them."""

# Paths stay strings here: `pathlib` takes several times the time and memory in a large archive.
# ruff: noqa: PTH110, PTH112, PTH113, PTH118

import os
from collections.abc import Iterator
from pathlib import Path

#: Folders that operating systems and file servers fill with thumbnails and deleted files.
_SYSTEM = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "#recycle", "System Volume Information"}


def walk(folder: str) -> Iterator[str]:
    """Every file below a folder, in order of name. Links are followed, but to each folder once.

    A folder that is hidden or can't be listed is given as if it were a file, as is a broken link.
    """
    root, seen = Path(folder).resolve(), set[Path]()
    waiting = [(folder, True)]
    while waiting:
        path, is_folder = waiting.pop()
        if not is_folder:
            yield path
        elif (real := Path(path).resolve()) not in seen:
            if seen and Path(path).is_symlink() and _is_walked_anyway(real, root):
                continue
            seen.add(real)
            try:
                waiting += _listing(path)
            except OSError:
                yield path


def _listing(folder: str) -> list[tuple[str, bool]]:
    """Each entry, last first, with whether to enter it."""
    with os.scandir(folder) as listing:
        # An entry's own test raises for a link that loops.
        entries = [(e.name, os.path.isdir(e) if e.is_symlink() else e.is_dir()) for e in listing]
    prefix = "" if folder == os.curdir else os.path.join(folder, "")
    return sorted(((prefix + n, enter and not is_hidden(n)) for n, enter in entries), reverse=True)


def _is_walked_anyway(target: Path, root: Path) -> bool:
    """Whether a link leads back up, or to a folder that will be read under its own name."""
    if target.is_relative_to(root):
        return not any(map(is_hidden, target.relative_to(root).parts))
    return root.is_relative_to(target)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM


def is_special(path: str | Path) -> bool:
    """Whether this is a pipe, socket or device, from which a read may never return."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def visible_files(folder: Path) -> list[Path]:
    paths = map(Path, walk(str(folder)))
    return [path for path in paths if not is_hidden(path.name) and not is_special(path)]
