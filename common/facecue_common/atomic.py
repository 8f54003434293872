"""Write a file or a folder whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from facecue_common.errors import FacecueError


class OutputError(FacecueError):
    """A file can't be written. This stops a run, since the next file would fail too."""


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Give a temporary path, which becomes `path` only if the block ends without an error."""
    with _draft_of(path) as draft:
        yield draft
        if not (draft.is_dir() and path.is_dir()):
            draft.replace(path)
            return
        # No system can put one folder in another's place in a single step.
        with _draft_of(path) as earlier:
            path.rename(earlier)
            try:
                draft.rename(path)
            except BaseException:
                earlier.rename(path)
                raise


@contextlib.contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """A new hidden name beside `path`. Whatever has that name at the end is deleted."""
    draft = path.with_name(f".{path.name[:40]}.{os.urandom(4).hex()}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
        finally:
            if draft.is_dir():
                shutil.rmtree(draft)
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's errors into one that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise  # From standard output, to which a block may print meanwhile.
    except OSError as error:
        raise OutputError(f"can't write {path}: {error.strerror or error}") from error
