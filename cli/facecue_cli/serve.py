"""`facecue serve`"""

import argparse
import sys
from pathlib import Path

from facecue_server.hosting import DEFAULT_LISTEN, AttentionServer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--listen", default=DEFAULT_LISTEN, metavar="HOST:PORT", help="default: %(default)s")
    add("--model", type=Path, metavar="DIR", help="also offer this model's attention weights")


def run(args: argparse.Namespace) -> int:
    with AttentionServer(args.listen, args.model) as server:
        print(f"listening on {server.address}", file=sys.stderr, flush=True)
        server.wait()
    return 0
