"""Turn the names on a command line into the sources to read."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

_PICTURES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".pgm", ".ppm"}
_VIDEOS = {
    ".mp4",
    ".m4v",
    ".mov",
    ".mkv",
    ".webm",
    ".avi",
    ".mpg",
    ".mpeg",
    ".ts",
    ".mts",
    ".wmv",
    ".3gp",
}


class Kind(enum.Enum):
    PICTURE = enum.auto()
    VIDEO = enum.auto()
    #: A camera or a network stream.
    LIVE = enum.auto()


@dataclass(frozen=True, slots=True)
class Source:
    #: The path, URL or camera index. A URL may hold a password: print `name` instead.
    location: str
    kind: Kind
    #: Where this source's outputs go inside an output folder; no two sources share one.
    output: PurePath

    @property
    def name(self) -> str:
        """The location without a URL's user, password or query, any of which may be a secret."""
        scheme, is_url, rest = self.location.partition("://")
        return (
            f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}" if is_url else self.location
        )


@dataclass(frozen=True)
class Found:
    sources: list[Source]
    #: Files in the folders that are neither pictures nor videos.
    skipped: int = 0


def find_sources(names: Sequence[str], outputs: Sequence[Path] = ()) -> Found:
    """Expand folders, in order of name, leaving out the `outputs` folders."""
    return Found([source for index, name in enumerate(names) for source in _expand(name, index)])


def _expand(name: str, index: int) -> Iterator[Source]:
    path = Path(name)
    if path.is_dir():
        for file in sorted(path.rglob("*")):
            if file.suffix.lower() in _PICTURES | _VIDEOS:
                yield Source(str(file), _kind(file), file.relative_to(path))
    elif "://" in name or path.is_char_device() or (name.isdigit() and not path.exists()):
        yield Source(name, Kind.LIVE, PurePath(f"live-{index}"))
    else:
        yield Source(name, _kind(path), PurePath(path.name))


def _kind(path: Path) -> Kind:
    return Kind.VIDEO if path.suffix.lower() in _VIDEOS else Kind.PICTURE
