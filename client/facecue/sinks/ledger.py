"""The list, kept in each output folder, of the files that facecue has written there.

It tells outputs from a user's own files: only outputs may be replaced, and none is an input.
"""

import os
from pathlib import Path

LEDGER = ".facecue-outputs"


def read_ledger(folder: Path) -> set[str]:
    """Paths relative to the folder, with forward slashes."""
    try:
        return set(os.fsdecode((folder / LEDGER).read_bytes()).split("\0"))
    except OSError:
        return set()


def enter_in_ledger(folder: Path, name: str) -> None:
    """One unbuffered append, so that several processes can share the file."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LEDGER).open("ab", buffering=0) as ledger:
        ledger.write(b"\0" + os.fsencode(name))
