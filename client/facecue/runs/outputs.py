"""Files that a run writes."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2

from facecue.runs.sources import Source
from facecue_common.arrays import Image
from facecue_common.errors import SettingError


class OutputFolder:
    """Names one run's output files so that none collides with another or replaces an input."""

    def __init__(self, folder: Path, sources: Sequence[Source]) -> None:
        self.folder = folder
        self._inputs = {Path(source.location).resolve() for source in sources}

    def path_for(self, source: Source, suffix: str, tag: str = "") -> Path:
        """A path with this suffix; `tag` tells apart several outputs of one source."""
        name = source.output
        stem = name.stem if name.suffix == suffix else name.name
        path = self.folder / name.with_name(stem + tag + suffix)
        if path.resolve() in self._inputs:
            raise SettingError(f"{path} is an input, and would be overwritten: name another folder")
        return path


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Give a temporary path, which becomes `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_picture(path: Path, image: Image) -> None:
    """Write pixels alone, in the format that the suffix names."""
    with atomically(path) as partial:
        partial.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
