"""`facecue detect`"""

import argparse
import contextlib
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from facecue import Detector
from facecue.blur.search import for_blurring
from facecue.run.pictures import run_pictures
from facecue.run.run import PictureRunner, Run, check_run
from facecue.run.saving import Saving, picture_handler
from facecue.run.sources import Kind, Source, find_sources
from facecue.sinks.events import event_writer
from facecue.sinks.formats import FORMATS, printable
from facecue.sinks.result import Result
from facecue_cli.batch_options import add_batch_options, batch_from, detector_threads, journal_from
from facecue_cli.detector_options import add_detector_options, detector_arguments
from facecue_cli.output_options import add_output_options, output_folders, saving_from
from facecue_cli.pacing import paced
from facecue_cli.progress import with_progress
from facecue_cli.stats_report import describe
from facecue_cli.stopping import stop_on_signals


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a picture, video or folder, a camera's number or device, or an RTSP or HTTP URL",
    )
    add("--format", choices=FORMATS, default="table", help="what goes to standard output")
    add("--stats", action="store_true", help="print targets, windows and each stage's time")
    add_output_options(parser)
    add_detector_options(parser)
    add_batch_options(parser)


def run(args: argparse.Namespace) -> int:
    found = find_sources(args.sources, output_folders(args))
    sources, saving = found.sources, saving_from(args, found.sources)
    check_run(sources, saving, args.events, args.view)
    writer = event_writer(args.format) if args.events else FORMATS[args.format]
    kinds, settings = {source.kind for source in sources}, _settings(args, sources)
    failed, stop = False, threading.Event()
    with contextlib.ExitStack() as stack:
        detector = stack.enter_context(Detector(**settings, stop=stop))
        journal = stack.enter_context(journal_from(args, output_folders(args)))
        pictures = _picture_runner(args, sources, settings, detector, saving)
        work = Run(sources, detector, saving, partial(journal.run, run=pictures), args.events)
        work.stop = stop
        if args.view:
            stack.enter_context(_viewing(work, settings, args.view_port, Kind.LIVE in kinds))
        output = stack.enter_context(writer(sys.stdout))
        stack.callback(_sum_up, args, work, detector, found.skipped)
        if kinds != {Kind.PICTURE}:
            stack.enter_context(stop_on_signals(work.stop))
        reports: Iterator[Result] = stack.enter_context(contextlib.closing(work.reports()))
        if Kind.LIVE in kinds:
            reports = paced(reports, work.stop)
        else:
            total = None if Kind.VIDEO in kinds else len(sources)
            reports = with_progress(reports, total, "Detecting")
        for report in reports:
            output.write(report)
            if report.error is not None:
                failed = True
                _say(f"facecue: {report.error}")
        if journal.resumed:
            _say(f"{journal.resumed:,} pictures were done by the earlier run")
    return int(failed)


def _settings(args: argparse.Namespace, sources: Sequence[Source]) -> dict[str, Any]:
    """Keyword arguments for `Detector`."""
    settings = detector_arguments(args)
    settings["threads"] = detector_threads(args, sources)
    if settings["server"] and any(source.kind is Kind.LIVE for source in sources):
        settings["server"] = replace(settings["server"], wait=True)
    return for_blurring(settings) if args.blur else settings


def _picture_runner(
    args: argparse.Namespace,
    sources: Sequence[Source],
    settings: dict[str, Any],
    detector: Detector,
    saving: Saving,
) -> PictureRunner:
    handler = partial(picture_handler, saving=saving)
    if not args.cluster:
        return partial(run_pictures, handle=handler(detector), batch=batch_from(args, sources))
    from facecue.run.cluster import run_on_cluster

    stats, patience = detector.new_stats(), args.give_up_after
    return lambda rest: run_on_cluster(args.cluster, rest, settings, handler, stats, patience)


@contextlib.contextmanager
def _viewing(work: Run, settings: dict[str, Any], port: int, live: bool) -> Iterator[None]:
    from facecue.web.server import ViewServer

    with ViewServer(work.screens(settings), port) as view:
        # A short file would be over before its page was open.
        wait = not live and sys.stderr.isatty()
        _say(f"{'open this page to start' if wait else 'live view'}: {view.url}")
        while wait and not view.opened.wait(0.2):
            pass
        yield


def _sum_up(args: argparse.Namespace, work: Run, detector: Detector, skipped_files: int) -> None:
    if skipped_files:
        _say(f"skipped {skipped_files} files that are not pictures or videos")
    for name, latest in work.latest.items():
        _say(f"{name}: {(latest.frame or 0) + 1:,} frames, of which {latest.skipped:,} skipped")
    if work.review and work.review.exists():
        _say(f"review the copies before you share them: {work.review}")
    if args.stats:
        print(describe(detector.stats), file=sys.stderr)


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr)
