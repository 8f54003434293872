"""Options for working through many pictures."""

import argparse

from facecue.runs.pictures import Batch


def add_batch_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("many pictures").add_argument
    add("--cluster", metavar="ADDRESS", help="spread pictures over this Dask scheduler's workers")


def batch_from(args: argparse.Namespace) -> Batch:
    return Batch(workers=args.threads)
