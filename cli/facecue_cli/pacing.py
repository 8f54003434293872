"""Keep a pipe from filling with live results that a slow reader would get seconds late."""

import contextlib
import select
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from facecue.runs.result import Result

_POLL_MILLISECONDS = 2


def paced(reports: Iterator[Result], stop: threading.Event) -> Iterator[Result]:
    """After a live frame, ask for the next report only once the last has been read.

    Only Linux tells a pipe's writer how much is unread. A reader that has yet to start is not
    waited for, as it may mean to collect everything at the end.
    """
    if sys.platform != "linux" or not _output_is_pipe():
        yield from reports
        return
    import fcntl
    import termios

    def unread() -> int:
        return int.from_bytes(fcntl.ioctl(sys.stdout, termios.FIONREAD, bytes(4)), sys.byteorder)

    closed, reading, before = select.poll(), False, 0
    closed.register(sys.stdout, 0)
    for report in reports:
        reading = reading or unread() < before
        yield report
        if report.skipped is not None:
            before = unread()
            reading = reading or not before
            while reading and unread() and not (stop.is_set() or closed.poll(_POLL_MILLISECONDS)):
                pass


def _output_is_pipe() -> bool:
    with contextlib.suppress(OSError):
        return Path(f"/dev/fd/{sys.stdout.fileno()}").is_fifo()
    return False
