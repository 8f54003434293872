"""Options that say what `facecue detect` saves and shows."""

import argparse
from pathlib import Path

from facecue.blur.looks import STYLES
from facecue.sinks.retention import size_in_bytes
from facecue_common.errors import SettingError


def add_output_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("saving and showing").add_argument
    add("--out", type=Path, metavar="DIR", help="save annotated copies of pictures and video here")
    add("--blur", action="store_true", help="hide the faces in the copies, instead of marking them")
    add("--look", choices=STYLES, default="blur", help="what --blur puts over a face")
    add("--cover-size", type=float, default=1, metavar="F", help="scales that, from 0.5 to 4")
    add("--mute", action="store_true", help="leave the sound out of blurred video")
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
    try:
        return size_in_bytes(text)
    except SettingError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
