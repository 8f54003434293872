"""`facecue detect`"""

import argparse
import sys
from pathlib import Path

from facecue import Detector
from facecue.runs.formats import FORMATS
from facecue.runs.outputs import OutputFolder
from facecue.runs.pictures import run_pictures
from facecue.runs.saving import picture_handler
from facecue.runs.sources import find_sources
from facecue_cli.batch_options import add_batch_options, batch_from
from facecue_cli.detector_options import add_detector_options, detector_arguments
from facecue_cli.progress import with_progress
from facecue_cli.stats_report import describe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="a picture or a folder")
    add("--format", choices=FORMATS, default="table", help="what goes to standard output")
    add("--out", type=Path, metavar="DIR", help="save annotated copies here")
    add(
        "--stats",
        action="store_true",
        help="print targets, windows and each stage's share and time",
    )
    add_detector_options(parser)
    add_batch_options(parser)


def run(args: argparse.Namespace) -> int:
    found = find_sources(args.sources, [args.out] if args.out else [])
    out = OutputFolder(args.out, found.sources) if args.out else None
    failed = False
    with (
        Detector(**detector_arguments(args)) as detector,
        FORMATS[args.format](sys.stdout) as writer,
    ):
        results = run_pictures(found.sources, picture_handler(detector, out), batch_from(args))
        for result in with_progress(results, len(found.sources), "Detecting"):
            writer.write(result)
            if result.error is not None:
                failed = True
                print(f"facecue: {result.error}", file=sys.stderr)
        if found.skipped:
            print(f"skipped {found.skipped} files that are not pictures or videos", file=sys.stderr)
        if args.stats:
            print(describe(detector.stats), file=sys.stderr)
    return int(failed)
