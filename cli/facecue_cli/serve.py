"""`facecue serve`"""

import argparse
import contextlib
import logging
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from facecue_cli.link_options import quieten_grpc
from facecue_common.connection import DEFAULT_ADDRESS, Endpoint
from facecue_common.listening import endpoint_to_serve
from facecue_common.media.pixels import MAX_PIXELS

if TYPE_CHECKING:
    from facecue.web.api import ApiServer
    from facecue_server.capacity import Limits
    from facecue_server.hosting import AttentionServer

_HTTP_PORT = 8080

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
    add(
        "--http",
        metavar="[HOST:]PORT",
        help="also answer POST /v1/faces here, with the same TLS, token and limits",
    )
    add(
        "--model",
        type=Path,
        metavar="DIR",
        help="also offer this model's networks, and find the faces in pictures with it",
    )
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
    from facecue.web.finder import FaceFinder
    from facecue_server.capacity import Limits
    from facecue_server.credentials import write_private
    from facecue_server.hosting import AttentionServer
    from facecue_server.security import Security

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    _log.setLevel(logging.INFO)
    security = Security(
        args.credentials, args.certificate, args.key, args.plaintext, args.advertise
    )
    http = endpoint_to_serve(args.http, _HTTP_PORT) if args.http else None
    security = security.covering(http) if http else security
    limits = Limits(args.max_streams, args.max_megapixels * 10**6)
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))
    with contextlib.ExitStack() as stack:
        server = AttentionServer(
            args.listen,
            args.model,
            security=security,
            limits=limits,
            threads=args.threads,
            metrics=args.metrics,
            find_faces=stack.enter_context(FaceFinder(args.model)),
        )
        connection, web = server.connection, None
        stack.enter_context(server)
        if http:
            web = stack.enter_context(serve_http(server, http, limits))
            # First, since it waits for the pictures in hand, whichever way they came.
            stack.callback(server.stop)
        if args.connection_file:
            write_private(args.connection_file, connection.reveal() + "\n")
        print(f"listening on {server.address}", file=sys.stderr, flush=True)
        if not args.connection_file:
            if connection.token:
                print("connection string for --server; keep it secret:", file=sys.stderr)
            print(connection.reveal(), flush=True)
        if web:
            _log.info("pictures can be posted to %sv1/faces", web.url)
        if connection.plaintext:
            _log.warning("no TLS: anyone on the network can read the pictures and the token")
        if server.metrics_address:
            _log.info("metrics at http://%s/metrics", server.metrics_address)
        while not signals:
            time.sleep(0.1)
        _log.info("stopping")
    return 0


def serve_http(server: "AttentionServer", endpoint: Endpoint, limits: "Limits") -> "ApiServer":
    from facecue.web.api import ApiServer

    assert server.pictures
    return ApiServer(
        endpoint,
        server.pictures,
        server.connection.token,
        server.tls_files,
        head_seconds=limits.hello_seconds,
        chunk_seconds=limits.chunk_seconds,
    )
