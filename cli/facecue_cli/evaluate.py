"""`facecue evaluate`"""

import argparse
import sys
from pathlib import Path

from facecue import Detector
from facecue.pipeline import choose_model
from facecue.profiles.base import SearchSettings
from facecue_cli.batch_options import plain_batch, threads_a_picture
from facecue_cli.detector_options import add_detector_options, detector_arguments
from facecue_cli.label_options import add_label_options
from facecue_cli.link_options import server_from
from facecue_cli.progress import with_progress
from facecue_common.errors import InputError, SettingError
from facecue_common.extras import require_extra
from facecue_training.datasets import read_datasets
from facecue_training.evaluation import Evaluation, judge


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        nargs="+",
        type=Path,
        metavar="DATA",
        help="pictures with COCO or YOLO labels, or a folder of pictures that hold no face",
    )
    add("--false-positives", nargs="+", type=_count, metavar="N", help="counts to give recall at")
    add(
        "--report",
        type=_html_file,
        default="facecue-report.html",
        metavar="FILE",
        help="where to write curves and the worst mistakes (default: %(default)s)",
    )
    add("--no-report", action="store_true", help="only print the tables")
    add_label_options(parser)
    add_detector_options(parser)


def run(args: argparse.Namespace) -> int:
    if not args.no_report:
        require_extra("train", "the report, which --no-report leaves out,")
    datasets = list(zip(args.data, read_datasets(args.data, args.face_classes), strict=True))
    for path, dataset in datasets:
        if dataset.crops:
            raise InputError(f"{path} holds crops, and a detector is measured on whole pictures")
    evaluations = []
    settings = detector_arguments(args)
    settings["threads"] = threads_a_picture(args, max(len(d.samples) for _, d in datasets))
    model = choose_model(args.profile, args.model)
    threshold = model.threshold if args.threshold is None else args.threshold
    if not 0 <= threshold <= 1:
        raise SettingError(f"threshold must be from 0 to 1, not {threshold}")
    settings.update(model=model, threshold=0)
    with Detector(**settings) as detector:
        for path, dataset in datasets:
            pictures = judge(detector, dataset.samples, plain_batch(args))
            judged = list(with_progress(pictures, len(dataset.samples), str(path), printed=False))
            evaluations.append(Evaluation(str(path), judged, threshold, args.false_positives))
            print(f"{path}: {dataset.describe()}")
            for table in evaluations[-1].tables():
                print(table, end="\n\n", flush=True)
        search = detector.pipeline.settings
    if not args.no_report:
        from facecue_training.report import write_report

        write_report(args.report, evaluations, _recorded(args, model.profile, search, threshold))
        print(f"wrote {args.report}", file=sys.stderr)
    return 0


def _recorded(
    args: argparse.Namespace, profile: str, search: SearchSettings, threshold: float
) -> dict[str, object]:
    """All that decides the figures. A server's address is left out, since it may hold a secret."""
    from importlib.metadata import version

    largest = f"to {search.max_face:g} px" if args.max_face else "px and up"
    recorded = {
        "facecue": version("facecue"),
        "profile": profile,
        "model": args.model or "as shipped",
        "attention": search.attention,
        "threshold": threshold,
        "faces": f"{search.min_face:g} {largest}, {'at any roll' if args.rotated else 'upright'}",
        "options": ", ".join(f"{name}={value:g}" for name, value in args.option),
        "face classes": ", ".join(args.face_classes),
        "server": server_from(args) and f"yes, with {args.compression} compression",
    }
    return {name: value for name, value in recorded.items() if value not in (None, "")}


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a count")
    return int(text)


def _html_file(text: str) -> Path:
    if Path(text).suffix.lower() not in (".html", ".htm"):
        raise argparse.ArgumentTypeError(f"{text!r} must end in .html")
    return Path(text)
