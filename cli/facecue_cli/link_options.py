"""Options that say which server to use, and how."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from facecue.link.base import Compression, Server


def add_address_options(parser: argparse.ArgumentParser) -> Callable[..., object]:
    """Gives the function that adds more options to their group."""
    add = parser.add_argument_group("server").add_argument
    add(
        "--server",
        metavar="ADDRESS",
        default=os.environ.get("FACECUE_SERVER"),
        help="the connection string that `facecue serve` shows, or @FILE (default: FACECUE_SERVER)",
    )
    add(
        "--server-ca",
        type=Path,
        metavar="FILE",
        help="authorities to trust, if the connection string pins no certificate",
    )
    return add


def add_link_options(parser: argparse.ArgumentParser) -> None:
    add = add_address_options(parser)
    add(
        "--compression",
        choices=get_args(Compression),
        default=Server.compression,
        help="how pictures travel (default: JPEG, H.264 and HEVC as they are, and the rest lossy, "
        "but mostly none on loopback)",
    )
    add(
        "--give-up-after",
        type=float,
        default=Server.patience,
        metavar="SECONDS",
        help="how long to try to win back a lost server (default: %(default)s)",
    )


def server_from(args: argparse.Namespace) -> Server | None:
    if not args.server:
        return None
    quieten_grpc()
    return Server(args.server, args.compression, args.give_up_after, authority=args.server_ca)


def quieten_grpc() -> None:
    """Keep gRPC's log, which repeats our messages, off the terminal. Call before importing it."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
