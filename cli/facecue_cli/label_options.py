"""The options of the commands that read labels."""

import argparse


def add_label_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--face-class",
        action="append",
        default=[],
        dest="face_classes",
        metavar="NAME",
        help="a class that holds faces, by name or number; repeat it for each (default: the one "
        "called face, or the only one in use)",
    )
