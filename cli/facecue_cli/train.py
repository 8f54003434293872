"""`facecue train`"""

import argparse
import sys
from pathlib import Path

from facecue.profiles.names import PROFILES
from facecue_cli.detector_options import name_and_number
from facecue_training.recipes import TrainingJob, train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path, metavar="DATA", help="labelled pictures")
    add("--out", type=Path, required=True, metavar="DIR", help="where to save the model")
    add("--profile", choices=PROFILES, default="fast")
    add(
        "--from-scratch", action="store_true", help="start from nothing, not from the shipped model"
    )
    add("--seed", type=int, default=0)
    add(
        "--option",
        type=name_and_number,
        action="append",
        default=[],
        metavar="NAME=NUMBER",
        help="a setting of the profile's training",
    )


def run(args: argparse.Namespace) -> int:
    job = TrainingJob(args.data, args.from_scratch, args.seed, dict(args.option), _say)
    train(args.profile, job, args.out)
    return 0


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
