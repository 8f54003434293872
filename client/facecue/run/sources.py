"""Turn the names on a command line into the sources to read."""

# Paths stay strings here: `pathlib` takes several times the time and memory in a large archive.
# ruff: noqa: PTH100, PTH110, PTH112, PTH118, PTH119, PTH120, PTH122, PTH207

import atexit
import glob
import os
import shutil
import tempfile
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from facecue.run.kinds import kind_in_folder, kind_of_named
from facecue.sinks.drafts import DRAFTS
from facecue.sinks.record import RECORD
from facecue.sinks.separation import written_in
from facecue.source import Kind, Source
from facecue.video.addresses import check_address, file_stem, public_name
from facecue_common.errors import InputError
from facecue_common.folders import is_hidden, is_special, walk

#: A pipe is read to its end before the search begins, so an endless one must be stopped.
_MOST_PIPED = 4 * 10**9
#: How many skipped files with one suffix are named.
_NAMED = 10
#: An output is named as its source, with one of these added unless it is there already.
_OUTPUT_SUFFIXES = (".jpg", ".png", ".tif", ".mp4")


@dataclass(frozen=True)
class Found:
    sources: list[Source]
    #: Files in the folders that are hidden, earlier outputs, or neither pictures nor videos.
    skipped: int = 0
    #: Those of them that are neither pictures nor videos.
    others: Sequence[str] = ()


def find_sources(names: Sequence[str], outputs: Sequence[Path] = ()) -> Found:
    """Expand folders, in order of name, leaving out what facecue has written in them.

    A folder that holds nothing else is read all the same, unless it is one of this run's `outputs`.
    """
    names = [match for name in names for match in _matches(name)]
    sources, skipped, naming = list[Source](), 0, _Naming()
    urls, others = Counter[str](), list[str]()
    for name in names:
        check_address(name)
        if os.path.isdir(name):
            found, passed_over = _in_folder(name, len(names) > 1, outputs, others)
            skipped += passed_over
        elif _is_live(name):
            # Two URLs may differ only in what is not printed.
            urls[shown := public_name(name)] += 1
            label = f"{shown}#{urls[shown]}" if urls[shown] > 1 else ""
            found = [Source(name, Kind.LIVE, file_stem(name), label)]
        else:
            found = [_named_file(name)]
        sources += map(naming.made_unique, found)
    if not sources:
        only = "".join(f"; skipped {group}" for group in by_suffix(others))
        raise InputError(f"there are no pictures or videos to read in {', '.join(names)}{only}")
    return Found(sources, skipped, others)


def by_suffix(paths: Sequence[str]) -> list[str]:
    """A line of names for each suffix, so that a thousand sidecar files hide no odd picture."""
    groups = defaultdict(list)
    for path in paths:
        groups[os.path.splitext(path)[1].lower()].append(path)
    return [
        ", ".join(group[:_NAMED]) + f" and {len(group) - _NAMED:,} more" * (len(group) > _NAMED)
        for group in groups.values()
    ]


def _matches(name: str) -> list[str]:
    """The shells of Windows leave patterns to the program."""
    is_pattern = ("*" in name or "?" in name) and "://" not in name and not os.path.lexists(name)
    return (sorted(glob.glob(name)) if is_pattern else []) or [name]


def _is_live(name: str) -> bool:
    if "://" in name:
        return True
    return Path(name).is_char_device() if os.path.exists(name) else name.isdigit()


def _named_file(name: str) -> Source:
    if not is_special(name):
        return Source(name, kind_of_named(name), os.path.basename(name))
    # A pipe can be read only once and in order, and both kinds of file need more than that.
    folder = tempfile.mkdtemp(prefix="facecue-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = Path(folder, os.path.basename(name))
    # Standard input may be a socket, which can't be opened by name.
    stdin = name == "/dev/stdin"
    with open(0 if stdin else name, "rb", closefd=not stdin) as pipe, path.open("wb") as file:
        while part := pipe.read(2**20):
            if file.tell() + len(part) > _MOST_PIPED:
                raise InputError(f"{name} gives over {_MOST_PIPED // 10**9} GB: name a file or URL")
            file.write(part)
    return Source(str(path), kind_of_named(str(path)), path.name, name)


def _in_folder(
    name: str, keep_name: bool, outputs: Sequence[Path], others: list[str]
) -> tuple[list[Source], int]:
    """The sources, and how many files are skipped. Adds those worth naming to `others`."""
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
            if is_hidden(file):
                continue
            if not (kind := kind_in_folder(path)):
                others.append(path)
            else:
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
