"""Starting and stopping a server."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from facecue_common.errors import ServerError
from facecue_common.model_files import SHIPPED, load_model
from facecue_common.v1 import attention_pb2_grpc as pb_grpc
from facecue_server.attention.base import Resources
from facecue_server.service import AttentionService

DEFAULT_LISTEN = "127.0.0.1:50000"
_MAX_STREAMS = 64


class AttentionServer:
    """A running server. Port 0 takes a free port, which `address` then names."""

    def __init__(self, listen: str = DEFAULT_LISTEN, model: Path | None = None) -> None:
        host = listen.rpartition(":")[0]
        if host not in ("127.0.0.1", "localhost", "[::1]"):
            raise ServerError(f"the server listens on loopback only, not on {listen}")
        models = [load_model(folder) for folder in (model, SHIPPED / "fast") if folder]
        weights = tuple(m.parts["attention"] for m in models if "attention" in m.parts)
        self._server = grpc.server(
            ThreadPoolExecutor(_MAX_STREAMS),
            options=[("grpc.so_reuseport", 0)],
            maximum_concurrent_rpcs=_MAX_STREAMS,
        )
        service = AttentionService(Resources(weights, threads=1))
        pb_grpc.add_AttentionServiceServicer_to_server(service, self._server)  # type: ignore[no-untyped-call]
        try:
            self.address = f"{host}:{self._server.add_insecure_port(listen)}"
        except RuntimeError as error:
            raise ServerError(f"can't listen on {listen}: is the port in use?") from error
        self._server.start()

    def wait(self) -> None:
        self._server.wait_for_termination()

    def stop(self) -> None:
        self._server.stop(grace=1).wait()

    def __enter__(self) -> "AttentionServer":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
