"""Options that every command with a detector takes."""

import argparse
from pathlib import Path
from typing import Any

from facecue.profiles.names import PROFILES
from facecue_cli.link_options import add_link_options, server_from
from facecue_server.attention.methods import METHODS


def add_detector_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("detector")
    add = group.add_argument
    add("--profile", choices=PROFILES, help="default: fast, or that of --model")
    add("--attention", choices=METHODS, help="default: the profile's own")
    add("--model", type=Path, metavar="DIR", help="a model from `facecue train`")
    add("--threshold", type=float, metavar="T", help="lowest score reported, from 0 to 1")
    add("--min-face", type=float, metavar="PX", help="smallest face wanted (default: 20)")
    add(
        "--max-face",
        type=float,
        metavar="PX",
        help="largest face wanted (default: the whole frame)",
    )
    add("--rotated", action="store_true", help="look for faces at any roll")
    add("--threads", type=int, metavar="N", help="most compute threads (default: all cores)")
    add_named_numbers(group, "a setting of the attention method or the profile, such as targets=30")
    add_link_options(parser)


def detector_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `Detector`."""
    names = ("profile", "attention", "model", "threshold", "min_face", "max_face", "threads")
    given = {name: getattr(args, name) for name in names}
    return given | {
        "rotated": args.rotated,
        "server": server_from(args),
        "options": dict(args.option),
    }


def add_named_numbers(group: argparse._ActionsContainer, meaning: str) -> None:
    """`--option NAME=NUMBER`, any number of times."""
    group.add_argument(
        "--option",
        type=_name_and_number,
        action="append",
        default=[],
        metavar="NAME=NUMBER",
        help=meaning,
    )


def _name_and_number(text: str) -> tuple[str, float]:
    name, _, number = text.partition("=")
    try:
        return name.replace("-", "_"), float(number)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=NUMBER") from None
