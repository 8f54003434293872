"""`facecue evaluate`"""

import argparse
from pathlib import Path

from facecue import Detector
from facecue_cli.detector_options import add_detector_options, detector_arguments
from facecue_cli.progress import with_progress
from facecue_training.datasets import read_dataset
from facecue_training.evaluation import judge, summary
from facecue_training.scoring import Curve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path, metavar="DATA", help="a folder of labelled pictures")
    add("--false-positives", nargs="+", type=int, metavar="N", help="counts to give recall at")
    add_detector_options(parser)


def run(args: argparse.Namespace) -> int:
    with Detector(**detector_arguments(args)) as detector:
        for folder in args.data:
            dataset = read_dataset(folder)
            judged = with_progress(
                judge(detector, dataset.samples), len(dataset.samples), dataset.name
            )
            print(
                summary(
                    dataset.name,
                    Curve.of(judged),
                    detector.pipeline.threshold,
                    args.false_positives,
                )
            )
    return 0
