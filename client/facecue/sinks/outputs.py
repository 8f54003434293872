"""Files that a run writes."""

import os
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePath

import cv2
import PIL.Image

from facecue.run.sources import Source
from facecue.sinks.ledger import enter_in_ledger, read_ledger
from facecue_common.arrays import Image
from facecue_common.atomic import atomically, writing
from facecue_common.errors import InputError, SettingError

#: File systems allow a name 255 bytes; the rest is room for a tag and a suffix.
_LONGEST_STEM = 220
_JPEG_QUALITY, _JPEG_LONGEST_SIDE = 95, 65500


class OutputFolder:
    """Names one run's output files so that none collides with another or replaces a user's file."""

    def __init__(self, folder: Path, sources: Sequence[Source]) -> None:
        if folder.exists() and not folder.is_dir():
            raise SettingError(f"{folder} is a file, and outputs go in a folder")
        self.folder = folder.resolve()
        inside = f"{self.folder}{os.sep}"
        inputs = (os.path.realpath(source.location) for source in sources)
        self._inputs = {path for path in inputs if path.startswith(inside)}
        self._written = read_ledger(self.folder)

    def path_for(self, source: Source, suffix: str, tag: str = "") -> Path:
        """A path with this suffix; `tag` tells apart several outputs of one source."""
        name = PurePath(source.output)
        stem = name.stem if name.suffix == suffix else name.name
        if len(encoded := os.fsencode(stem)) > _LONGEST_STEM:
            stem = f"{stem[: _LONGEST_STEM // 5]}~{zlib.crc32(encoded):08x}"
        return self.claim(name.with_name(stem + tag + suffix))

    def claim(self, name: str | PurePath) -> Path:
        """The path of this name in the folder, entered as an output unless it is a user's file."""
        path, entry = self.folder / name, PurePath(name).as_posix()
        if os.path.lexists(path):
            if os.path.realpath(path) in self._inputs:
                raise SettingError(
                    f"{path} is an input, and would be overwritten: name another folder"
                )
            if entry not in self._written and entry not in read_ledger(self.folder):
                raise SettingError(
                    f"{path} is not facecue's, and would be overwritten: name another folder"
                )
        if entry not in self._written:
            with writing(path):
                enter_in_ledger(self.folder, entry)
        return path


def write_picture(path: Path, image: Image, profile: bytes | None = None) -> None:
    """Write a JPEG or a PNG, as the suffix says, with no metadata but an ICC profile."""
    is_jpeg = path.suffix.lower() != ".png"
    if is_jpeg and max(image.shape[:2]) > _JPEG_LONGEST_SIDE:
        raise InputError(f"{path} can't be saved: a JPEG's sides end at {_JPEG_LONGEST_SIDE} px")
    with atomically(path) as partial:
        if not profile or profile[16:20] != (b"GRAY" if image.ndim == 2 else b"RGB "):
            settings = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY] if is_jpeg else []
            partial.write_bytes(cv2.imencode(path.suffix, image, settings)[1].data)
            return
        mode, order = ("L", "L") if image.ndim == 2 else ("RGB", "BGR")
        pixels = image if image.flags.c_contiguous else image.copy()
        PIL.Image.frombytes(mode, image.shape[1::-1], pixels.data, "raw", order).save(
            partial,
            "JPEG" if is_jpeg else "PNG",
            icc_profile=profile,
            quality=_JPEG_QUALITY,
            compress_level=1,
        )
