"""Serve the page, to this machine's user alone."""

import contextlib
import json
import secrets
import socketserver
import threading
from collections.abc import Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from urllib.parse import parse_qsl

from facecue.web.screens import Screen
from facecue_common.errors import SettingError

_FILES = {
    "": ("page.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
#: Seconds for which a request waits for a newer frame. A browser opens only six connections to a
#: host, so with many sources the silent ones are answered at once.
_WAIT, _MOST_WAITING = 1, 5


class ViewServer(socketserver.ThreadingTCPServer):
    """Serves until closed. The address holds a secret, which keeps other users out."""

    daemon_threads = True
    # On Windows this option would let another program take the port.
    allow_reuse_address = hasattr(socketserver, "UnixStreamServer")

    def __init__(self, screens: Sequence[Screen], port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise SettingError(f"can't serve the live view on port {port}: {error}") from error
        self.screens, self.secret = screens, secrets.token_urlsafe(16)
        #: Set once a page has asked what there is to show.
        self.opened = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_address[1]}/{self.secret}/"
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ViewServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        secret, _, name = path.removeprefix("/").partition("/")
        # A site can point its own name at this address; the browser then sends that name.
        host = self.headers.get("Host", "").partition(":")[0]
        known = secrets.compare_digest(secret.encode(), self.server.secret.encode())
        if host not in ("127.0.0.1", "localhost") or not known:
            self.send_error(HTTPStatus.FORBIDDEN, explain="Use the address that facecue printed")
        elif name in _FILES:
            file, kind = _FILES[name]
            self._send(files(__package__).joinpath(file).read_bytes(), kind)
        elif name == "screens":
            self.server.opened.set()
            self._send_json(len(self.server.screens))
        elif name == "frame":
            self._send_frame(dict(parse_qsl(query)))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not logged."""

    def _send_frame(self, query: dict[str, str]) -> None:
        screens = self.server.screens
        try:
            screen, after = screens[int(query["source"])], int(query["after"])
        except (LookupError, ValueError):
            self.send_error(HTTPStatus.BAD_REQUEST)
            return
        wait = _WAIT if len(screens) <= _MOST_WAITING else 0
        self._send_json(screen.describe(after, query.get("saliency") == "true", wait))

    def _send_json(self, value: object) -> None:
        self._send(json.dumps(value).encode(), "application/json")

    def _send(self, body: bytes, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        described = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | described).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
