"""Turn the names on a command line into the sources to read."""

# Paths stay strings here: `pathlib` takes several times the time and memory in a large archive.
# ruff: noqa: PTH100, PTH110, PTH112, PTH118, PTH119, PTH120, PTH122, PTH207

import glob
import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from facecue.sinks.drafts import DRAFTS
from facecue.sinks.record import RECORD
from facecue.sinks.separation import written_in
from facecue.source import Kind, Source
from facecue.video.addresses import check_address, file_stem, public_name
from facecue_common.errors import InputError
from facecue_common.folders import is_hidden, walk
from facecue_common.media.pictures import PICTURE_SUFFIXES, looks_like_picture

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"}
    | {".wmv", ".asf", ".3gp", ".flv", ".ogv", ".mxf", ".y4m", ".mjpeg", ".mjpg"}
    | {".h264", ".264", ".h265", ".265", ".hevc"}
)
#: An output is named as its source, with one of these added unless it is there already.
_OUTPUT_SUFFIXES = (".jpg", ".png", ".mp4")


@dataclass(frozen=True)
class Found:
    sources: list[Source]
    #: Files in the folders that are hidden, earlier outputs, or neither pictures nor videos.
    skipped: int = 0


def find_sources(names: Sequence[str], outputs: Sequence[Path] = ()) -> Found:
    """Expand folders, in order of name, leaving out what facecue has written in them.

    A folder that holds nothing else is read all the same, unless it is one of this run's `outputs`.
    """
    names = [match for name in names for match in _matches(name)]
    sources, skipped, naming = list[Source](), 0, _Naming()
    urls = Counter[str]()
    for name in names:
        check_address(name)
        if os.path.isdir(name):
            found, passed_over = _in_folder(name, len(names) > 1, outputs)
            skipped += passed_over
        elif _is_live(name):
            # Two URLs may differ only in what is not printed.
            urls[shown := public_name(name)] += 1
            label = f"{shown}#{urls[shown]}" if urls[shown] > 1 else ""
            found = [Source(name, Kind.LIVE, file_stem(name), label)]
        else:
            found = [Source(name, _kind(name) or Kind.PICTURE, os.path.basename(name))]
        sources += map(naming.made_unique, found)
    if not sources:
        raise InputError(f"there are no pictures or videos to read in {', '.join(names)}")
    return Found(sources, skipped)


def _matches(name: str) -> list[str]:
    """The shells of Windows leave patterns to the program."""
    is_pattern = ("*" in name or "?" in name) and "://" not in name and not os.path.lexists(name)
    return (sorted(glob.glob(name)) if is_pattern else []) or [name]


def _is_live(name: str) -> bool:
    if "://" in name:
        return True
    return Path(name).is_char_device() if os.path.exists(name) else name.isdigit()


def _kind(path: str) -> Kind | None:
    suffix = os.path.splitext(path)[1].lower()
    if suffix in VIDEO_SUFFIXES:
        return Kind.VIDEO
    return Kind.PICTURE if suffix in PICTURE_SUFFIXES else None


def _in_folder(name: str, keep_name: bool, outputs: Sequence[Path]) -> tuple[list[Source], int]:
    folder = str(PurePath(name))
    start = 0 if folder == os.curdir else len(os.path.join(folder, ""))
    prefix = os.path.basename(os.path.abspath(folder)) if keep_name else ""
    sources, files, folders, recorded = [], 0, {folder if start else ""}, set[str]()
    for path in walk(folder):
        holder, file = os.path.split(path)
        if file == RECORD:
            recorded.add(holder)
        elif not DRAFTS.fullmatch(file):
            files += 1
            if kind := _kind_in_folder(path):
                sources.append(Source(path, kind, os.path.join(prefix, path[start:])))
                while holder not in folders:
                    folders.add(holder)
                    holder = os.path.dirname(holder)
    written = {
        os.path.join(holder, *name.split("/"))
        for holder in folders
        for name in written_in(holder, holder in recorded)
    }
    if written:
        own = [source for source in sources if source.location not in written]
        if own or any(out.resolve() == Path(folder).resolve() for out in outputs):
            sources = own
    return sources, files - len(sources)


def _kind_in_folder(path: str) -> Kind | None:
    name = os.path.basename(path)
    if is_hidden(name):
        return None
    if kind := _kind(name):
        return kind
    # A folder that could not be listed becomes a source, so that reading it reports the cause.
    wanted = os.path.isdir(path) or ("." not in name and looks_like_picture(Path(path)))
    return Kind.PICTURE if wanted else None


class _Naming:
    """Keeps outputs apart, even on a file system that ignores case."""

    def __init__(self) -> None:
        self._copies: dict[str, int] = {}

    def made_unique(self, source: Source) -> Source:
        output, first = source.output, _folded(source.output)
        stem, suffix = os.path.splitext(output)
        while self._clashes(_folded(output)):
            self._copies[first] = self._copies.get(first, 1) + 1
            output = f"{stem}~{self._copies[first]}{suffix}"
        self._copies[_folded(output)] = 1
        return source if output == source.output else replace(source, output=output)

    def _clashes(self, name: str) -> bool:
        stem, suffix = os.path.splitext(name)
        rivals = [name, *(name + added for added in _OUTPUT_SUFFIXES)]
        return any(rival in self._copies for rival in rivals) or (
            suffix in _OUTPUT_SUFFIXES and stem in self._copies
        )


def _folded(name: str) -> str:
    folded = unicodedata.normalize("NFC", name).casefold()
    return name if folded == name else folded
