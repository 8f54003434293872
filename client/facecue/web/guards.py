"""Checks that every request passes before a route sees it, and errors as JSON."""

import hmac
from collections.abc import Callable, Sequence

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from facecue_common.connection import Endpoint
from facecue_common.errors import SettingError

#: Raises `HTTPException` to refuse a request.
Guard = Callable[[Request], None]


def guarded_app(routes: Sequence[BaseRoute], guards: Sequence[Guard]) -> Starlette:
    """An application in which any `HTTPException` is answered with `{"error": its detail}`."""
    return Starlette(
        routes=routes,
        middleware=[Middleware(_Guarded, guards=guards)],
        exception_handlers={HTTPException: _as_json, Exception: _as_json},
    )


def loopback_name(request: Request) -> None:
    """A site can point its own name at this machine, but the browser then sends that name."""
    try:
        local = Endpoint.parse(request.headers.get("host", "")).is_loopback
    except SettingError:
        local = False
    if not local:
        raise HTTPException(403, "this server answers only as localhost or a loopback address")


def same_origin(request: Request) -> None:
    """A browser hides our answers from other sites' pages, but would still let them post."""
    if request.method in ("GET", "HEAD"):
        return
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site:
        own = site in ("same-origin", "none")
    else:
        own = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not own:
        raise HTTPException(403, "pages from other sites may not use this server")


def secret_path(secret: str) -> Guard:
    """Keeps out this machine's other users, who can reach any port on loopback."""

    def check(request: Request) -> None:
        given = request.scope["path"].removeprefix("/").partition("/")[0]
        if not hmac.compare_digest(given.encode(), secret.encode()):
            raise HTTPException(403, "use the address that facecue printed")

    return check


class _Guarded:
    def __init__(self, app: ASGIApp, guards: Sequence[Guard]) -> None:
        self._app, self._guards = app, guards

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, answer = Request(scope), self._app
        try:
            for guard in self._guards:
                guard(request)
        except HTTPException as refusal:
            answer = await _as_json(request, refusal)
        await answer(scope, receive, send)


async def _as_json(_: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        error = HTTPException(500, "the server failed: see its log")
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)
