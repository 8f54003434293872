"""`facecue watch`"""

import argparse
import contextlib
import json
import sys
import threading
from pathlib import Path

from facecue.sinks.base import SinkMaker
from facecue.sinks.formats import printable
from facecue.sinks.outlets import Alert, Outlet, QueuedOutlet, UndeliveredError
from facecue.watch.config import WatchConfig, read_config
from facecue.watch.service import Watch, run_config
from facecue_cli.link_options import quieten_grpc
from facecue_cli.stopping import stop_on_signals

#: Lines that may wait for a slow reader.
_MOST_LINES = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("config", type=Path, metavar="CONFIG.toml", help="the cameras, and where events go")
    add("--check", action="store_true", help="only check the file")
    add("--view", action="store_true", help="show cameras and events, for this machine alone")
    add("--view-port", type=int, default=0, metavar="PORT", help="default: any free one")


def run(args: argparse.Namespace) -> int:
    quieten_grpc()
    stop, status = threading.Event(), None
    try:
        with stop_on_signals(stop):
            config = read_config(args.config)
            if args.check:
                print(f"{args.config} is valid: {', '.join(c.name for c in config.cameras)}")
                return 0
            status = _watch(config, args, stop)
    except KeyboardInterrupt:
        # Being asked to stop is a service's normal end, unless a second signal cut that short.
        if status is None:
            raise
        return 0
    return status


def _watch(config: WatchConfig, args: argparse.Namespace, stop: threading.Event) -> int:
    def print_line(alert: Alert) -> None:
        try:
            sys.stdout.write(f"{json.dumps(alert)}\n")
            sys.stdout.flush()
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                stop.set()
            raise UndeliveredError(str(error.strerror), False) from None

    outlets: list[Outlet] = [QueuedOutlet("standard output", print_line, _MOST_LINES)]
    sinks: list[SinkMaker] = []
    with contextlib.ExitStack() as stack:
        if args.view:
            from facecue.web.screens import Screens
            from facecue.web.server import ViewServer

            zones = {camera.source: camera.rules.zones for camera in config.cameras}
            work = run_config(config)
            screens = Screens(work.sources, work.detector, work.detectors, zones, tracks=False)
            view = stack.enter_context(ViewServer(screens.all, args.view_port, screens.events))
            outlets.append(screens.events)
            sinks.append(screens.sink_for)
            _say(f"live view: {view.url}")
        watch = stack.enter_context(Watch(config, stop, outlets, sinks))
        for failure in watch.failures():
            _say(f"facecue: {failure.source}: {failure.error}")
    return int(watch.any_down)


def _say(message: str) -> None:
    # The log may be on the disk that is full.
    with contextlib.suppress(OSError):
        print(printable(message), file=sys.stderr)
