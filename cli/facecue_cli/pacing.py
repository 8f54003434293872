"""Keep a pipe from filling with live results that a slow reader would get seconds late."""

import contextlib
import select
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from facecue.sinks.reports import Report, Result

_POLL_MILLISECONDS = 2
#: A result is written early by this share of the time that the reader usually takes, plus seconds.
_EARLY = (0.05, 0.02)


def paced(reports: Iterator[Report], stop: threading.Event) -> Iterator[Report]:
    """After a live frame, ask for the next report only when the reader is about to want it.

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

    closed = select.poll()
    closed.register(sys.stdout, 0)
    reading, left, pause, busy = False, 0, 0.0, deque([0.0], maxlen=3)
    for report in reports:
        reading = reading or unread() < left
        yield report
        written, left = time.monotonic(), unread()
        reading = reading or not left
        if reading and isinstance(report, Result) and report.live:
            while unread() and not (stop.is_set() or closed.poll(_POLL_MILLISECONDS)):
                pass
            busy.append(pause + time.monotonic() - written)
            pause = max(min(busy) * (1 - _EARLY[0]) - _EARLY[1], 0)
            stop.wait(pause)


def _output_is_pipe() -> bool:
    with contextlib.suppress(OSError):
        return Path(f"/dev/fd/{sys.stdout.fileno()}").is_fifo()
    return False
