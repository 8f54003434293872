"""`facecue detect`"""

import argparse
import contextlib
import shlex
import sys
import threading
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING

from facecue.blur.looks import Look
from facecue.run.config import RunConfig
from facecue.run.run import Run
from facecue.run.sources import Found, by_suffix, find_sources
from facecue.sinks.events import event_writer
from facecue.sinks.formats import FORMATS, printable
from facecue.sinks.reports import Failure, Report, Result
from facecue.source import Kind, Source
from facecue_cli.batch_options import add_batch_options
from facecue_cli.detector_options import add_detector_options, detector_arguments
from facecue_cli.output_options import add_output_options
from facecue_cli.pacing import paced
from facecue_cli.progress import with_progress
from facecue_cli.stats_report import describe
from facecue_cli.stopping import stop_on_signals

if TYPE_CHECKING:
    from facecue.web.screens import Screens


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
    add(
        "--certificate",
        type=Path,
        metavar="FILE",
        help="for rtsps:// and https://, trust only this: a camera's own, or its authority's",
    )
    add_output_options(parser)
    add_detector_options(parser)
    add_batch_options(parser)


def run(args: argparse.Namespace) -> int:
    found = find_sources(args.sources, [folder for folder in (args.out, args.crops) if folder])
    screens = _screens(args, found.sources) if args.view else None
    config = RunConfig(
        found.sources,
        detector_arguments(args),
        certificates=_certificates(args.certificate, found.sources),
        sinks=[screens.sink_for] if screens else [],
        out=args.out,
        blur=args.blur,
        look=Look(args.look, args.cover_size, args.mute),
        skipped=found.others,
        crops=args.crops,
        max_saved=args.max_saved,
        events=args.events,
        resume=args.resume,
        names=args.sources,
        gigabytes=args.memory,
        cluster=args.cluster,
        cluster_patience=args.give_up_after,
        stats=args.stats,
    )
    writer = event_writer(args.format) if args.events else FORMATS[args.format]
    failed, stop = False, threading.Event()
    with contextlib.ExitStack() as stack:
        # A picture has no part worth finishing.
        stack.enter_context(stop_on_signals(stop, at_once=config.kinds == {Kind.PICTURE}))
        summary = stack.enter_context(contextlib.ExitStack())
        work = stack.enter_context(Run(config, stop))
        reports = work.reports()
        if screens:
            reports = stack.enter_context(_viewing(screens, args.view_port, config, reports, stop))
        output = stack.enter_context(writer(sys.stdout))
        summary.callback(_sum_up, work, found, config)
        for report in _for_the_reader(reports, config, stop):
            output.write(report)
            if isinstance(report, Failure):
                failed = True
                _say(f"facecue: {report.error}")
        if work.resumed:
            _say(f"{work.resumed:,} pictures were done by the earlier run")
    return int(failed)


def _certificates(path: Path | None, sources: list[Source]) -> dict[Source, Path]:
    if not path:
        return {}
    from facecue.video.trust import check_certificate

    check_certificate(path)
    return {source: path for source in sources if source.live}


def _screens(args: argparse.Namespace, sources: list[Source]) -> "Screens":
    # Imported here because PyAV takes long to load, and pictures have no use for it.
    from facecue.web.screens import Screens

    return Screens(sources, detector_arguments(args))


@contextlib.contextmanager
def _viewing(
    screens: "Screens",
    port: int,
    config: RunConfig,
    reports: Iterator[Report],
    stop: threading.Event,
) -> Iterator[Iterator[Report]]:
    """Serve the page, and give the reports that are to be printed beside it."""
    from facecue.web.server import ViewServer

    def wait_for_page() -> None:
        while not (view.opened.wait(0.2) or stop.is_set()):
            pass

    def in_the_way(report: Report) -> bool:
        """A stream's lines would scroll the page's address away."""
        return isinstance(report, Result) and report.live and not view.opened.is_set()

    with ViewServer(screens.all, port, screens.events) as view:
        # A short file would be over before its page was open.
        if waits := Kind.VIDEO in config.kinds and sys.stderr.isatty():
            screens.before_file = wait_for_page
        if quiet := bool(config.live) and sys.stdout.isatty():
            reports = filterfalse(in_the_way, reports)
        _say(f"{'open this page to start' if waits or quiet else 'live view'}: {view.url}")
        if waits and not config.live:
            wait_for_page()
        yield reports


def _for_the_reader(
    reports: Iterator[Report], config: RunConfig, stop: threading.Event
) -> Iterator[Report]:
    if config.live:
        return paced(reports, stop)
    total = None if Kind.VIDEO in config.kinds else len(config.sources)
    return with_progress(reports, total, "Detecting")


def _sum_up(work: Run, found: Found, config: RunConfig) -> None:
    if found.skipped:
        _say(f"skipped {found.skipped} files that are not pictures or videos")
    for names in by_suffix(found.others):
        _say(f"  {names}")
    for name, latest in list(work.latest.items()):
        _say(f"{name}: {(latest.frame or 0) + 1:,} frames, of which {latest.skipped:,} skipped")
    if count := len(work.with_sound):
        which = work.with_sound[0].name if count == 1 else f"{count:,} videos"
        _say(f"kept the sound of {which}: a voice can identify someone, and --mute leaves it out")
    if config.blur:
        folder = f'"{config.out}"' if sys.platform == "win32" else shlex.quote(str(config.out))
        _say(f"check the copies before you share them: facecue review {folder}")
    if config.stats:
        print(describe(work.stats), file=sys.stderr)


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr)
