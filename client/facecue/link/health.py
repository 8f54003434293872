"""Ask a server whether it is serving."""

import contextlib
import time
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from facecue.link.call import BrokenCallError
from facecue.link.route import NoRouteError, Route
from facecue_common.connection import Connection
from facecue_common.errors import ServerError

_SECONDS = 4


def check_health(address: str, authority: Path | None = None) -> None:
    """Raise a `ServerError` with the cause, unless the server is the right one and serving."""
    connection = Connection.parse(address)
    failure = f"the attention server at {connection.name} is not serving"
    with contextlib.closing(Route(connection, authority)) as route:
        try:
            stub = health_pb2_grpc.HealthStub(route.channel(time.monotonic() + _SECONDS))
            answer = stub.Check(health_pb2.HealthCheckRequest(), timeout=_SECONDS)
        except NoRouteError as error:
            raise ServerError(f"{failure}: {error}") from None
        except grpc.RpcError as error:
            cause = BrokenCallError(error.code(), error.details())
            raise ServerError(f"{failure}: {cause}") from None
    if answer.status != health_pb2.HealthCheckResponse.SERVING:
        raise ServerError(f"{failure}: it is stopping")
