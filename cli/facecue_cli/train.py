"""`facecue train`"""

import argparse
import sys
import time
from pathlib import Path

from facecue.profiles.names import PROFILES
from facecue_cli.detector_options import add_named_numbers
from facecue_cli.label_options import add_label_options
from facecue_training.recipes import TrainingJob, train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        nargs="+",
        type=Path,
        metavar="DATA",
        help="pictures with COCO or YOLO labels, folders of crops, or pictures that hold no face",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="where to save the model")
    add("--profile", choices=PROFILES, default="fast", help="default: %(default)s")
    add(
        "--from-scratch", action="store_true", help="start from nothing, not from the shipped model"
    )
    add(
        "--trust-labels",
        action="store_true",
        help="what has no box is no face, however sure the shipped model is of one",
    )
    add(
        "--backbone",
        type=Path,
        metavar="FILE",
        help="for `accurate` from scratch: a ResNet-18, as safetensors, to start from",
    )
    add_label_options(parser)
    add("--seed", type=int, default=0, help="of all random choices (default: %(default)s)")
    add_named_numbers(parser, "a setting of the profile's training")


def run(args: argparse.Namespace) -> int:
    start = time.monotonic()

    def say(message: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - start), 60)
        print(f"{minutes:3}:{seconds:02}  {message}", file=sys.stderr, flush=True)

    options = dict(args.option)
    job = TrainingJob(
        args.data,
        args.from_scratch,
        args.seed,
        options,
        say,
        args.trust_labels,
        args.face_classes,
        args.backbone,
    )
    train(args.profile, job, args.out)
    return 0
