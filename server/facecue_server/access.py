"""Refuse calls that lack the token, before any of their messages is read."""

import hmac
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2

from facecue_server.metrics import Metrics
from facecue_server.service import peer_name

_HEALTH_CHECK = f"/{health.SERVICE_NAME}/Check"

_log = logging.getLogger(__name__)


class TokenCheck(grpc.ServerInterceptor):  # type: ignore[misc]
    """Only the health check is open to all."""

    def __init__(self, token: str, health_service: health.HealthServicer, metrics: Metrics) -> None:
        self._expected = f"Bearer {token}".encode()
        self._health, self._metrics = health_service, metrics

    def intercept_service(
        self, continuation: Callable[[Any], Any], details: grpc.HandlerCallDetails
    ) -> Any:
        given = dict(details.invocation_metadata).get("authorization", "")
        if hmac.compare_digest(given.encode(errors="replace"), self._expected):
            return continuation(details)
        # Both handlers take a stream that they never read, so a stranger can't keep them waiting.
        if details.method == _HEALTH_CHECK:
            return grpc.stream_unary_rpc_method_handler(self._check_health)
        cause = "the token is wrong" if given else "the token is missing"
        return grpc.stream_stream_rpc_method_handler(partial(self._refuse, cause))

    def _check_health(self, _: object, context: grpc.ServicerContext) -> bytes:
        return self._health.Check(health_pb2.HealthCheckRequest(), context).SerializeToString()

    def _refuse(self, cause: str, _: object, context: grpc.ServicerContext) -> None:
        code = grpc.StatusCode.UNAUTHENTICATED
        self._metrics.ended.labels(code.name).inc()
        _log.warning("%s: refused: %s", peer_name(context.peer()), cause)
        context.abort(code, cause)
