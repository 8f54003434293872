"""Options for working through many pictures."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

from facecue.run.budget import DEFAULT_GIGABYTES
from facecue.run.journal import Journal
from facecue.run.pictures import Batch
from facecue.run.sources import Kind, Source
from facecue.sinks.ledger import LEDGER
from facecue_common.cores import usable_cores
from facecue_common.model_files import SHIPPED

#: With a server, workers mostly wait.
_WORKERS_WITH_SERVER = 8
#: Options that change neither the faces found nor the files saved.
_NO_EFFECT = {
    *("resume", "format", "threads", "memory", "stats", "run"),
    *("cluster", "server", "server_ca", "give_up_after"),
}


def add_batch_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("many pictures").add_argument
    add(
        "--resume",
        action="store_true",
        help="skip the work on pictures that the same command finished before it was stopped",
    )
    add(
        "--memory",
        type=_gigabytes,
        default=DEFAULT_GIGABYTES,
        metavar="GB",
        help="memory for all the pictures in progress (default: %(default)s)",
    )
    add("--cluster", metavar="ADDRESS", help="spread pictures over this Dask scheduler's workers")


def batch_from(args: argparse.Namespace, sources: Sequence[Source]) -> Batch:
    # FFmpeg has threads running, and forked workers would keep their counts to themselves.
    return plain_batch(args, args.memory, may_fork=_only_pictures(sources) and not args.stats)


def plain_batch(
    args: argparse.Namespace, gigabytes: float = DEFAULT_GIGABYTES, may_fork: bool = True
) -> Batch:
    """For a command that has only the detector's options."""
    workers = args.threads or max(usable_cores(), _WORKERS_WITH_SERVER if args.server else 1)
    # Forking is safe on Linux alone, and only while gRPC has no threads running.
    return Batch(workers, gigabytes, may_fork and sys.platform == "linux" and not args.server)


def detector_threads(args: argparse.Namespace, sources: Sequence[Source]) -> int | None:
    return threads_a_picture(args, len(sources) if _only_pictures(sources) else 1)


def threads_a_picture(args: argparse.Namespace, pictures: int) -> int | None:
    """Pictures that run side by side share `--threads`, or the cores, among them."""
    threads: int | None = args.threads
    if pictures < 2 or (threads is not None and threads < 1):
        return threads
    return max((threads or usable_cores()) // pictures, 1)


def journal_from(args: argparse.Namespace, outputs: Sequence[Path]) -> Journal:
    """A run resumes only with the same options, models and working folder, and its `outputs`."""
    options = sorted(item for item in vars(args).items() if item[0] not in _NO_EFFECT)
    manifest = (args.model or SHIPPED / args.profile) / "manifest.json"
    model = manifest.read_bytes() if manifest.is_file() else None
    outputs_kept = all((folder / LEDGER).exists() for folder in outputs)
    return Journal((Path.cwd(), options, model), args.resume and outputs_kept)


def _only_pictures(sources: Sequence[Source]) -> bool:
    return bool(sources) and all(source.kind is Kind.PICTURE for source in sources)


def _gigabytes(text: str) -> float:
    try:
        if 0 < (number := float(text)) < math.inf:
            return min(number, 10_000)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of gigabytes")
