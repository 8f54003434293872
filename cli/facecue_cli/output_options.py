"""Options that say what `facecue detect` saves and shows."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from facecue.run.saving import DEFAULT_MAX_SAVED, Saving
from facecue.run.sources import Source
from facecue.sinks.outputs import OutputFolder

_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_LEAST_SAVED = 10**6


def add_output_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("saving and showing").add_argument
    add("--out", type=Path, metavar="DIR", help="save annotated copies of pictures and video here")
    add("--blur", action="store_true", help="hide the faces in the copies, instead of marking them")
    add("--crops", type=Path, metavar="DIR", help="save each face; in video, the best of a track")
    add("--events", action="store_true", help="print only the start and the end of each track")
    add(
        "--max-saved",
        type=_size,
        default=DEFAULT_MAX_SAVED,
        metavar="SIZE",
        help="live sources delete their oldest recordings and crops to stay under this "
        f"(default: {DEFAULT_MAX_SAVED / 1e9:g}GB)",
    )
    add("--view", action="store_true", help="show video on a web page, for this machine alone")
    add("--view-port", type=int, default=0, metavar="PORT", help="default: any free one")


def output_folders(args: argparse.Namespace) -> list[Path]:
    return [folder for folder in (args.out, args.crops) if folder]


def saving_from(args: argparse.Namespace, sources: Sequence[Source]) -> Saving:
    out, crops = (folder and OutputFolder(folder, sources) for folder in (args.out, args.crops))
    return Saving(out, crops, args.blur, args.max_saved)


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([kmgt])b?", text.lower())
    if not match or (size := int(float(match[1]) * _UNITS[match[2]])) < _LEAST_SAVED:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size of 1MB or more, such as 500MB")
    return size
