"""Run a web application on a port, in a thread of its own."""

import asyncio
import socket
import threading
from pathlib import Path
from typing import Self

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from facecue_common.connection import Endpoint
from facecue_common.errors import SettingError
from facecue_common.listening import cause_of, listen_on

_HEADERS = [
    ("Cache-Control", "no-store"),
    (
        "Content-Security-Policy",
        "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'",
    ),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
]


class WebServer:
    """Serves until closed. Port 0 takes a free port, which `endpoint` and `url` then name.

    Args:
        what: what is served, for the message if the port can't be had.
        tls: the PEM files of a certificate chain and of its key.
        head_seconds: a connection that starts no request is dropped after this long, or at most
            twice as long.
        grace_seconds: how long requests in hand may take once the server is closed.
    """

    def __init__(
        self,
        app: ASGIApp,
        endpoint: Endpoint,
        what: str,
        *,
        tls: tuple[Path, Path] | None = None,
        head_seconds: float = 10,
        grace_seconds: int = 8,
    ) -> None:
        certificate, key = map(str, tls) if tls else (None, None)
        config = uvicorn.Config(
            app,
            http=type("Protocol", (_Protocol,), {"head_seconds": head_seconds}),
            ws="none",
            lifespan="off",
            workers=1,
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            headers=_HEADERS,
            timeout_graceful_shutdown=grace_seconds,
            ssl_certfile=certificate,
            ssl_keyfile=key,
        )
        try:
            if not 0 <= endpoint.port <= 65535:
                raise ValueError("a port is from 0 to 65535")
            # Both here and not in the thread, so that a failure reaches the caller.
            config.load()
            listener = listen_on(endpoint)
        except (OSError, ValueError) as error:
            raise SettingError(f"can't serve {what} on {endpoint}: {cause_of(error)}") from error
        self.endpoint = endpoint._replace(port=listener.getsockname()[1])
        self.url = f"{'https' if tls else 'http'}://{self.endpoint}/"
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), name="facecue-web", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        """Answer the requests in hand, and close the port."""
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Protocol(H11Protocol):
    """uvicorn alone would keep a silent connection, or one with half a request, for ever."""

    head_seconds: float

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # Or an answer's body waits 40 ms for its headers to be acknowledged.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._watch = self.loop.call_later(self.head_seconds, self._drop_if_idle, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
        super().connection_lost(exc)

    def _drop_if_idle(self, answered_before: object) -> None:
        busy = self.cycle is not None and not self.cycle.response_complete
        if not busy and self.cycle is answered_before:
            self.transport.abort()
        else:
            answered = None if busy else self.cycle
            self._watch = self.loop.call_later(self.head_seconds, self._drop_if_idle, answered)
