"""Choose the subcommand, and turn errors into messages and exit statuses."""

import argparse
import atexit
import errno
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from facecue_common.errors import FacecueError

#: Each is a module with `add_arguments` and `run`, imported only when it is the one asked for.
COMMANDS = {
    "detect": "find faces in pictures, folders, videos and cameras",
    "review": "check and correct blurred copies, in a browser",
    "watch": "watch cameras, and report each visit with a snapshot and a clip",
    "serve": "run an attention server",
    "health": "ask whether an attention server is serving",
    "train": "train a model",
    "evaluate": "measure a model on labelled pictures",
    "saliency": "draw the saliency map and the path of attention",
}
#: What a shell reports for a program that Ctrl-C, or a closed pipe, has ended.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
        _prepare_process(arguments)
    try:
        parsed = _parser(arguments).parse_args(arguments)
        gc.enable()
        status: int = parsed.run(parsed)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (FacecueError, OSError) as error:
        _flush_or_drop_output()
        if _is_closed_pipe(error):
            return _PIPE_CLOSED
        print(f"facecue: {_cause(error)}", file=sys.stderr)
        return 1
    return status


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Messages quote the arguments, and a URL or a connection string may hold a secret."""
        super().error(re.sub(r"://.*", "://...", message, flags=re.DOTALL))


def _parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="facecue", description="Face detection on plain CPUs.")
    parser.add_argument("--version", action="store_true", help="print the version")
    parser.set_defaults(run=lambda args: _version() if args.version else _usage(parser))
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in arguments[:1]:
            module = import_module(f"facecue_cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _version() -> int:
    from importlib.metadata import version

    print(f"facecue {version('facecue')}")
    return 0


def _usage(parser: argparse.ArgumentParser) -> int:
    parser.print_help(sys.stderr)
    return 2


def _prepare_process(arguments: Sequence[str]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Collecting while modules load, and again at exit, frees nothing and slows a short run.
    gc.disable()
    atexit.register(gc.freeze)
    # Pillow's remarks name no file; a picture that can't be used gets our own message.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    if {"detect", "watch", "evaluate"} & set(arguments[:1]):
        # Its matrices are small, and BLAS's idle threads would spin on the workers' cores.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _flush_or_drop_output() -> None:
    """Python flushes once more at exit, and would print a second failure."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _is_closed_pipe(error: Exception) -> bool:
    """Windows reports a write to a closed pipe as an invalid argument, with no file's name."""
    invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or (invalid and sys.platform == "win32")


def _cause(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    return f"{error.filename}: {error.strerror}" if error.filename else f"stopped: {error.strerror}"
