"""`facecue review`"""

import argparse
import contextlib
import sys
import threading
from pathlib import Path

from facecue.blur.review import Review
from facecue.sinks.formats import printable
from facecue_cli.stopping import stop_on_signals


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="what `detect --blur` was given as --out")
    add("--port", type=int, default=0, help="on this machine alone (default: any free one)")
    add("--save", action="store_true", help="only render the copies whose plans have changed")


def run(args: argparse.Namespace) -> int:
    review, failed = Review(args.folder), False
    try:
        if not args.save:
            _serve(review, args.port)
        # So that a correction which was made is never missing from the copy that is shared.
        for name, error in review.save():
            failed = failed or bool(error)
            _say(f"facecue: {name} lacks its corrections: {error}" if error else f"saved {name}")
    except KeyboardInterrupt:
        _say("facecue: some copies may lack their corrections: run this again with --save")
        raise
    finally:
        review.stop.set()
    return int(failed)


def _serve(review: Review, port: int) -> None:
    from facecue.web.review import ReviewServer

    stop = threading.Event()
    with (
        ReviewServer(review, port) as server,
        contextlib.suppress(KeyboardInterrupt),
        stop_on_signals(stop),
    ):
        _say(f"open this page, and press Ctrl-C here when you are done: {server.url}")
        while not stop.wait(0.2):
            pass


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
