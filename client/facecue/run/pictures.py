"""Detect faces in many still pictures."""

import contextlib
import sys
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from facecue.face import Face
from facecue.run.budget import DEFAULT_GIGABYTES, Budget
from facecue.run.faults import FAULTS, describe_fault
from facecue.sinks.reports import Failure, Outcome, Result
from facecue.source import Source
from facecue_common.arrays import Image
from facecue_common.cores import usable_cores
from facecue_common.media.pictures import PictureFile, open_picture


@dataclass(frozen=True)
class PagesHandler:
    """Searches every page of a picture, and saves whatever is wanted."""

    #: Gets the open picture, and what decodes its present page within the limit on memory.
    search: Callable[[Source, PictureFile, Callable[[], Image]], Result]


#: A plain function finds the faces on the main page alone. Threads or processes may share either.
Handler: TypeAlias = PagesHandler | Callable[[Source, Image], list[Face]]
#: With a server, workers mostly wait.
_WORKERS_WITH_SERVER = 8


@dataclass(frozen=True)
class Batch:
    """How a set of pictures is worked through."""

    #: Pictures in progress at once; by default one for each core.
    workers: int | None = None
    #: The memory that pictures in progress may take together.
    gigabytes: float = DEFAULT_GIGABYTES
    #: Whether workers are forked processes, which don't wait for one another's Python as threads
    #: do. The handler must then use no connection or thread of this process, and can change nothing
    #: in it.
    fork: bool = False

    @classmethod
    def fitting(
        cls,
        threads: int | None,
        remote: bool,
        gigabytes: float = DEFAULT_GIGABYTES,
        may_fork: bool = True,
    ) -> "Batch":
        """What suits this machine and a detector, which is `remote` if it has a server."""
        workers = threads or max(usable_cores(), _WORKERS_WITH_SERVER if remote else 1)
        # Forking is safe on Linux alone, and only while gRPC has no threads running.
        return cls(workers, gigabytes, may_fork and sys.platform == "linux" and not remote)


def threads_a_picture(threads: int | None, pictures: int) -> int | None:
    """Pictures that run side by side share the threads, or the cores, among them."""
    if pictures < 2 or (threads is not None and threads < 1):
        return threads
    return max((threads or usable_cores()) // pictures, 1)


def run_pictures(
    sources: Sequence[Source], handle: Handler, batch: Batch
) -> Generator[Outcome, None, None]:
    """One outcome for each source, in order. A picture that can't be read stops no other."""
    workers = min(batch.workers or usable_cores(), len(sources))
    if workers < 2:
        yield from (run_picture(source, handle) for source in sources)
        return
    from facecue.run.workers import in_order

    def work(source: Source, budget: Budget) -> Outcome:
        return run_picture(source, handle, budget)

    yield from in_order(work, sources, workers, batch.gigabytes, batch.fork)


def run_picture(source: Source, handle: Handler, budget: Budget | None = None) -> Outcome:
    try:
        with open_picture(Path(source.location)) as picture, contextlib.ExitStack() as held:

            def decode() -> Image:
                held.close()
                if budget:
                    held.enter_context(budget.share(picture.size[0] * picture.size[1]))
                return picture.decode()

            if isinstance(handle, PagesHandler):
                return handle.search(source, picture, decode)
            image = decode()
            return Result(source.name, image.shape[1], image.shape[0], handle(source, image))
    except FAULTS as error:
        return Failure(source.name, describe_fault(source, error))
