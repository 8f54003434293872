"""Options that say which server to use, and how."""

import argparse

from facecue import Server


def add_link_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("server")
    group.add_argument("--server", metavar="ADDRESS", help="use this attention server")


def server_from(args: argparse.Namespace) -> Server | None:
    return Server(args.server) if args.server else None
