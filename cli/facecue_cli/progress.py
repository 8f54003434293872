"""A progress bar on standard error, shown only on a terminal."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

#: A run that ends sooner needs no bar, nor the time that rich takes to load.
_QUIET_SECONDS = 1.0


def with_progress(
    items: Iterable[Item], total: int | None, description: str, *, printed: bool = True
) -> Iterator[Item]:
    """Items that are `printed` to a terminal as they come show the progress themselves."""
    if total == 1 or not sys.stderr.isatty() or (printed and sys.stdout.isatty()):
        yield from items
        return
    remaining, start = iter(items), time.monotonic()
    for done, item in enumerate(remaining, 1):
        yield item
        if time.monotonic() - start > _QUIET_SECONDS:
            yield from _with_bar(remaining, done, total, description)


def _with_bar(items: Iterator[Item], done: int, total: int | None, label: str) -> Iterator[Item]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
    ) as progress:
        task = progress.add_task(escape(label), total=total, completed=done)
        for item in items:
            yield item
            progress.advance(task)
