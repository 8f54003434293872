"""Serve a page to this machine's user alone."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route

from facecue.web.guards import guarded_app, loopback_name, same_origin, secret_path
from facecue.web.hosting import WebServer
from facecue_common.connection import Endpoint

_STATIC = Path(__file__).with_name("static")
#: Not from `mimetypes`, which on Windows may call a script plain text.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


class PageServer(WebServer):
    """On loopback, under a secret path. `url` is the page, and all else is relative to it.

    Args:
        page: a file in `static/`. The other files there are served under their names.
        routes: what the page asks for, such as `Route("/frame", ...)`.
    """

    def __init__(self, page: str, routes: Sequence[BaseRoute], what: str, port: int = 0) -> None:
        files = {path.name: path for path in _STATIC.iterdir() if path.suffix in _TYPES}

        def static(request: Request) -> Response:
            if not (path := files.get(request.path_params["name"] or page)):
                raise HTTPException(404)
            return Response(path.read_bytes(), media_type=_TYPES[path.suffix])

        secret = secrets.token_urlsafe(16)
        app = guarded_app(
            [Mount(f"/{secret}", routes=[*routes, Route("/{name:path}", static)])],
            [loopback_name, same_origin, secret_path(secret)],
        )
        super().__init__(app, Endpoint("127.0.0.1", port), what)
        self.url += f"{secret}/"
