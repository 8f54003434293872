"""`facecue serve`"""

import argparse
import logging
import signal
import sys
import time
from pathlib import Path

from facecue_cli.link_options import quieten_grpc
from facecue_common.connection import DEFAULT_ADDRESS
from facecue_common.media.pixels import MAX_PIXELS

_log = logging.getLogger("facecue_server")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    quieten_grpc()
    from facecue_server.capacity import Limits

    add = parser.add_argument
    add(
        "--listen",
        default=DEFAULT_ADDRESS,
        metavar="HOST:PORT",
        help="0.0.0.0:PORT serves other machines, with TLS and a token (default: %(default)s)",
    )
    add("--model", type=Path, metavar="DIR", help="also offer this model's attention weights")
    add("--threads", type=int, metavar="N", help="frames looked at side by side (default: cores)")
    add("--max-streams", type=int, default=Limits.streams, metavar="N", help="default: %(default)s")
    add(
        "--max-megapixels",
        type=int,
        default=MAX_PIXELS // 10**6,
        metavar="N",
        help="the largest frame taken (default: %(default)s)",
    )
    add("--metrics", metavar="[HOST:]PORT", help="serve Prometheus metrics here")
    add = parser.add_argument_group("security").add_argument
    add(
        "--credentials",
        type=Path,
        metavar="DIR",
        help="where to keep the key and token (default: ~/.config/facecue)",
    )
    add("--certificate", type=Path, metavar="FILE", help="your own certificate chain, in PEM")
    add("--key", type=Path, metavar="FILE", help="its private key")
    add("--plaintext", action="store_true", help="no TLS: pictures and the token travel readably")
    add(
        "--advertise",
        action="append",
        default=[],
        metavar="HOST[:PORT]",
        help="what clients should connect to; may be repeated (default: this machine)",
    )
    add(
        "--connection-file",
        type=Path,
        metavar="FILE",
        help="write the connection string here, and keep it off standard output",
    )


def run(args: argparse.Namespace) -> int:
    from facecue_server.capacity import Limits
    from facecue_server.credentials import write_private
    from facecue_server.hosting import AttentionServer
    from facecue_server.security import Security

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    _log.setLevel(logging.INFO)
    security = Security(
        args.credentials, args.certificate, args.key, args.plaintext, args.advertise
    )
    limits = Limits(args.max_streams, args.max_megapixels * 10**6)
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))
    with AttentionServer(
        args.listen,
        args.model,
        security=security,
        limits=limits,
        threads=args.threads,
        metrics=args.metrics,
    ) as server:
        connection = server.connection
        if args.connection_file:
            write_private(args.connection_file, connection.reveal() + "\n")
        print(f"listening on {server.address}", file=sys.stderr, flush=True)
        if not args.connection_file:
            if connection.token:
                print("connection string for --server; keep it secret:", file=sys.stderr)
            print(connection.reveal(), flush=True)
        if connection.plaintext:
            _log.warning("no TLS: anyone on the network can read the pictures and the token")
        if server.metrics_address:
            _log.info("metrics at http://%s/metrics", server.metrics_address)
        while not signals:
            time.sleep(0.1)
        _log.info("stopping")
    return 0
