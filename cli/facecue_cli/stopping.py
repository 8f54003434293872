"""Let Ctrl-C end work between frames, so that files and lines are whole."""

import contextlib
import signal
import threading
from collections.abc import Iterator

#: Ctrl-C, a service manager's stop, and where they exist, Ctrl-Break and a closed terminal.
_NAMES = ("SIGINT", "SIGTERM", "SIGBREAK", "SIGHUP")


@contextlib.contextmanager
def stop_on_signals(stop: threading.Event, at_once: bool = False) -> Iterator[None]:
    """A first signal sets `stop`, and interrupts only after the block.

    A second signal interrupts the block itself, and with `at_once` so does the first.
    """
    received = False

    def handle(*_: object) -> None:
        nonlocal received
        urgent, received = received or at_once, True
        if urgent:
            raise KeyboardInterrupt
        stop.set()

    with contextlib.ExitStack() as restore:
        for name in _NAMES if threading.current_thread() is threading.main_thread() else ():
            number = getattr(signal, name, None)
            # `nohup` asks for a closed terminal to be ignored.
            if number and (name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN):
                restore.callback(signal.signal, number, signal.signal(number, handle))
        yield
    if received:
        raise KeyboardInterrupt
