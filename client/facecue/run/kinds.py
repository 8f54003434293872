"""Tell pictures and videos from other files, by what they hold."""

# Paths stay strings here: `pathlib` takes several times the time and memory in a large archive.
# ruff: noqa: PTH112, PTH122, PTH123

import os
from pathlib import Path

from facecue.source import Kind
from facecue_common.errors import InputError
from facecue_common.folders import is_special
from facecue_common.media.pictures import PICTURE_SUFFIXES, picture_size
from facecue_common.media.pictures.opening import formats_of
from facecue_common.media.pictures.quirks import is_raw
from facecue_common.media.pixels import TooLargeError

#: A file with one of these is read as a video even if it is damaged, so that it gets an error.
_VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".m2ts", ".vob", ".wmv"}
    | {".asf", ".3gp", ".flv", ".ogv", ".mxf", ".y4m", ".mjpeg", ".mjpg"}
    | {".h264", ".264", ".h265", ".265", ".hevc"}
)
#: TypeScript has these too.
_SHARED_SUFFIXES = (".ts", ".mts")


def kind_of_named(path: str) -> Kind:
    """A file that the user named is never skipped: if it is neither, reading it says so."""
    fallback = Kind.VIDEO if path.lower().endswith(_SHARED_SUFFIXES) else Kind.PICTURE
    return _kind(path, quickly=False) or fallback


def kind_in_folder(path: str) -> Kind | None:
    return None if is_special(path) else _kind(path, quickly=True)


def _kind(path: str, quickly: bool) -> Kind | None:
    suffix = os.path.splitext(path)[1].lower()
    if suffix in _VIDEO_SUFFIXES:
        return Kind.VIDEO
    claimed = Kind.PICTURE if suffix in PICTURE_SUFFIXES else None
    try:
        with open(path, "rb", buffering=0) as file:
            start = file.read(32)
    except OSError:
        # Reading it reports the cause, as for a folder that can't be listed.
        if suffix in _SHARED_SUFFIXES:
            return Kind.VIDEO
        return Kind.PICTURE if os.path.isdir(path) else claimed
    if not claimed and is_raw(start, path):
        return None
    if any(formats_of(start)) and (claimed or _opens(path)):
        return Kind.PICTURE
    # Imported here because PyAV takes long to load, and pictures have no use for it.
    from facecue.video.files import is_video

    return Kind.VIDEO if is_video(path, quickly) else claimed


def _opens(path: str) -> bool:
    """Text may begin as a picture does, with "BM" or "P1"."""
    try:
        picture_size(Path(path))
    except InputError as error:
        return isinstance(error, TooLargeError)
    return True
