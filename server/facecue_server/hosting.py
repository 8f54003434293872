"""Starting and stopping a server."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import start_http_server

from facecue_common.connection import DEFAULT_ADDRESS, Endpoint
from facecue_common.errors import ServerError
from facecue_common.listening import cause_of, endpoint_to_serve, listen_on
from facecue_common.model_files import NETWORK_PROFILES, SHIPPED, load_model
from facecue_common.picture_calls import PICTURE_BYTES, FindFaces
from facecue_common.v1 import attention_pb2 as pb
from facecue_common.v1 import attention_pb2_grpc as pb_grpc
from facecue_server import faces_service
from facecue_server.access import TokenCheck
from facecue_server.attention.base import Resources
from facecue_server.capacity import MESSAGE_BYTES, Capacity, Limits
from facecue_server.credentials import Identity
from facecue_server.metrics import Metrics
from facecue_server.pictures import PictureQueue
from facecue_server.security import Security
from facecue_server.service import AttentionService
from facecue_server.session import Shared

SERVICE = pb.DESCRIPTOR.services_by_name["AttentionService"].full_name
#: Under the 10 s after which Docker kills.
_GRACE_SECONDS = 8
#: Calls beyond the streams and pictures: health, reflection, and those being refused.
_OTHER_CALLS = 64
_OPTIONS = {
    # Or a second server would silently share a used port.
    "grpc.so_reuseport": 0,
    "grpc.max_receive_message_length": PICTURE_BYTES + MESSAGE_BYTES,
    # A fixed window bounds what a stream can queue up unread.
    "grpc.http2.bdp_probe": 0,
    "grpc.http2.lookahead_bytes": MESSAGE_BYTES,
    "grpc.server_handshake_timeout_ms": 10_000,
    "grpc.max_connection_idle_ms": 300_000,
    # Slower than a client's, so that it is the client that finds a link dead.
    "grpc.keepalive_time_ms": 15_000,
    "grpc.keepalive_timeout_ms": 20_000,
    "grpc.http2.ping_timeout_ms": 20_000,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.min_ping_interval_without_data_ms": 500,
}


class AttentionServer:
    """A running server. Port 0 takes a free port, which `address` then names.

    Args:
        listen: `HOST:PORT`.
        model: a model whose networks are offered beside the shipped ones.
        threads: how many small frames are looked at side by side; by default one for each core.
        metrics: a `HOST:PORT` at which to serve Prometheus metrics.
        find_faces: with it, the server also answers calls that bring a whole picture.
    """

    def __init__(
        self,
        listen: str = DEFAULT_ADDRESS,
        model: Path | None = None,
        *,
        security: Security | None = None,
        limits: Limits | None = None,
        threads: int | None = None,
        metrics: str | None = None,
        find_faces: FindFaces | None = None,
    ) -> None:
        endpoint, security = Endpoint.parse(listen), security or Security()
        folders = [model, *(SHIPPED / name for name in NETWORK_PROFILES)]
        models = [load_model(folder) for folder in folders if folder]
        weights = tuple(part for m in models for part in m.parts.values() if part.graph)
        capacity = Capacity(limits or Limits(), threads)
        shared = Shared(Resources(weights, threads=1), capacity, Metrics())
        token, identity = security.load(endpoint)
        self._service, self._health = AttentionService(shared), health.HealthServicer()
        #: The queue behind `FindFaces`, and the files for TLS, for an HTTP server to share.
        self.pictures = PictureQueue(find_faces, capacity, shared.metrics) if find_faces else None
        self.tls_files = identity.files if identity else None
        self._server = self._build(shared, token)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(capacity.close)
            #: Where the metrics are, if they were asked for.
            self.metrics_address = metrics and _serve_metrics(metrics, shared.metrics, cleanup)
            endpoint = endpoint._replace(port=_bind(self._server, endpoint, identity))
            self._server.start()
            cleanup.callback(self._drain)
            self.address = str(endpoint)
            #: What clients need; `connection.reveal()` is the connection string.
            self.connection = security.connection(endpoint, token, identity)
            self._cleanup = cleanup.pop_all()

    def stop(self) -> None:
        """Answer the frames in hand, tell clients to go elsewhere, and close the port."""
        self._cleanup.close()

    def __enter__(self) -> "AttentionServer":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _build(self, shared: Shared, token: str) -> grpc.Server:
        calls = shared.capacity.limits.streams * (2 if self.pictures else 1) + _OTHER_CALLS
        server = grpc.server(
            ThreadPoolExecutor(calls, "facecue-call"),
            interceptors=[TokenCheck(token, self._health, shared.metrics)] if token else [],
            options=list(_OPTIONS.items()),
            maximum_concurrent_rpcs=calls,
        )
        pb_grpc.add_AttentionServiceServicer_to_server(self._service, server)  # type: ignore[no-untyped-call]
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        services = [SERVICE]
        if self.pictures:
            faces_service.FacesService(self.pictures).add_to(server)
            services.append(faces_service.SERVICE)
        for service in services:
            self._health.set(service, health_pb2.HealthCheckResponse.SERVING)
        services += [health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(services, server)
        return server

    def _drain(self) -> None:
        self._health.enter_graceful_shutdown()
        self._service.drain()
        stopped = self._server.stop(_GRACE_SECONDS)
        if self.pictures:
            self.pictures.close(time.monotonic() + _GRACE_SECONDS)
        stopped.wait()


def _bind(server: grpc.Server, endpoint: Endpoint, identity: Identity | None) -> int:
    try:
        # gRPC gives no cause, and is content with any one of the addresses behind a name.
        with listen_on(endpoint) as trial:
            target = str(Endpoint.of(trial.getsockname())._replace(port=endpoint.port))
        if not identity:
            return server.add_insecure_port(target)
        pair = identity.key, identity.chain
        return server.add_secure_port(target, grpc.ssl_server_credentials([pair]))
    except (OSError, RuntimeError, UnicodeError) as error:
        raise ServerError(f"can't listen on {endpoint}: {cause_of(error)}") from error


def _serve_metrics(address: str, metrics: Metrics, cleanup: contextlib.ExitStack) -> str:
    endpoint = endpoint_to_serve(address)
    try:
        http, _ = start_http_server(endpoint.port, endpoint.host, metrics.registry)
    except OSError as error:
        raise ServerError(f"can't serve metrics on {endpoint}: {cause_of(error)}") from error
    cleanup.callback(http.server_close)
    cleanup.callback(http.shutdown)
    return str(endpoint._replace(port=http.server_port))
