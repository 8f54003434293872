"""Files wait in a hidden folder of their run's until they are whole.

The run holds a lock in that folder. So other runs can tell that it is at work, and can clear up
after one that was killed.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from facecue.sinks.locks import lock, try_lock
from facecue.state import key_for
from facecue_common.atomic import writing

DRAFTS = re.compile(r"\.facecue-(?P<kind>clear|blurred)-[0-9a-f]{16}\.partial")
#: What 0.1.0 left beside a file that it was writing when it was killed.
_OLD_DRAFT = re.compile(r"\..{1,40}\.[0-9a-f]{8}\.partial", re.S)


@dataclass(frozen=True)
class Drafts:
    """Can be sent to a worker in another process, or on another machine."""

    folder: Path

    def path(self, name: str) -> Path:
        """Where the output that wants this name waits."""
        return self.folder / f"{key_for(name)}{PurePath(name).suffix}"

    def write(self, name: str, content: bytes | memoryview) -> None:
        with writing(self.folder.parent / name):
            self.path(name).write_bytes(content)


@contextlib.contextmanager
def drafts_in(folder: Path, blurred: bool) -> Iterator[Drafts]:
    kind = "blurred" if blurred else "clear"
    with contextlib.ExitStack() as stack:
        with writing(folder):
            while True:
                own = folder / f".facecue-{kind}-{os.urandom(8).hex()}.partial"
                stack.callback(shutil.rmtree, own, ignore_errors=True)
                own.mkdir(parents=True)
                # Until it is locked, another run may take it for a killed run's and delete it.
                with contextlib.suppress(FileNotFoundError):
                    lock(stack.enter_context((own / "lock").open("ab")))
                    if (own / "lock").exists():
                        break
        yield Drafts(own)


def sweep(folder: Path) -> set[str]:
    """Delete what killed runs left in a folder, and give the kinds of the runs at work in it."""
    at_work = set()
    for path in folder.glob(".*.partial"):
        if match := DRAFTS.fullmatch(path.name):
            if not _delete_if_abandoned(path):
                at_work.add(match["kind"])
        elif _OLD_DRAFT.fullmatch(path.name) and path.is_file():
            path.unlink(missing_ok=True)
    return at_work


def _delete_if_abandoned(drafts: Path) -> bool:
    try:
        with (drafts / "lock").open("ab") as file:
            if not try_lock(file):
                return False
            shutil.rmtree(drafts, ignore_errors=True)
    except PermissionError:
        return False
    except FileNotFoundError:
        return True
    # Windows deletes the lock only once it is closed.
    shutil.rmtree(drafts, ignore_errors=True)
    return True
