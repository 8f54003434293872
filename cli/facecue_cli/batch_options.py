"""Options for working through many pictures."""

import argparse
import math

from facecue.run import pictures
from facecue.run.budget import DEFAULT_GIGABYTES


def add_batch_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("many pictures").add_argument
    add(
        "--resume",
        action="store_true",
        help="skip the work on pictures that the same command finished before it was stopped",
    )
    add(
        "--memory",
        type=_gigabytes,
        default=DEFAULT_GIGABYTES,
        metavar="GB",
        help="memory for all the pictures in progress (default: %(default)s)",
    )
    add("--cluster", metavar="ADDRESS", help="spread pictures over this Dask scheduler's workers")


def plain_batch(args: argparse.Namespace) -> pictures.Batch:
    """For a command that has only the detector's options."""
    return pictures.Batch.fitting(args.threads, bool(args.server))


def threads_a_picture(args: argparse.Namespace, count: int) -> int | None:
    return pictures.threads_a_picture(args.threads, count)


def _gigabytes(text: str) -> float:
    try:
        if 0 < (number := float(text)) < math.inf:
            return min(number, 10_000)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of gigabytes")
