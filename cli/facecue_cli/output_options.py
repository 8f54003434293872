"""Options that say what `facecue detect` saves and shows."""

import argparse
import re
from pathlib import Path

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
        metavar="SIZE",
        help="live sources delete their oldest recordings and crops to stay under this "
        "(default: nothing is deleted)",
    )
    add("--view", action="store_true", help="show video on a web page, for this machine alone")
    add("--view-port", type=int, default=0, metavar="PORT", help="default: any free one")


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([kmgt])b?", text.lower())
    if not match or (size := int(float(match[1]) * _UNITS[match[2]])) < _LEAST_SAVED:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size of 1MB or more, such as 500MB")
    return size
