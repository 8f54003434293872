"""The HTTP API of `facecue serve --http`."""

import asyncio
import hmac
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from facecue.web.guards import guarded_app, loopback_name, same_origin
from facecue.web.hosting import WebServer
from facecue.web.openapi import FACES, FIELDS, HEALTH, description
from facecue.web.uploads import receive_file
from facecue_common.connection import Endpoint
from facecue_common.errors import FacecueError, InputError, SettingError
from facecue_common.picture_calls import (
    BusyError,
    FaceQuery,
    PictureCalls,
    StoppingError,
    TooManyBytesError,
)

_STATUSES = (
    (SettingError, 400),
    (TooManyBytesError, 413),
    (InputError, 422),
    (BusyError, 503),
    (FacecueError, 500),
)
#: What nginx logs for a client that left before its answer.
_CLIENT_LEFT = 499
_PARSERS: dict[str, Any] = {
    "string": str,
    "number": float,
    "boolean": lambda text: {"true": True, "1": True, "false": False, "0": False}[text.lower()],
}
#: A message may quote what the client sent.
_LONGEST_MESSAGE = 400


class ApiServer(WebServer):
    """Serves until closed.

    Args:
        pictures: where pictures queue. Stop its server first, which waits for the calls in hand.
        token: what callers must show. It may be empty only on loopback.
        chunk_seconds: how long each MiB of a body may take.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        pictures: PictureCalls,
        token: str,
        tls: tuple[Path, Path] | None,
        *,
        head_seconds: float,
        chunk_seconds: float,
    ) -> None:
        if not (token or endpoint.is_loopback):
            raise SettingError(f"can't serve HTTP on {endpoint} without a token")
        self._pictures, self._token, self._chunk_seconds = pictures, token, chunk_seconds
        described = description(protected=bool(token))
        routes = [
            Route(FACES, self._faces, methods=["POST"]),
            Route(HEALTH, self._health),
            Route("/openapi.json", lambda _: JSONResponse(described)),
        ]
        # No other site's page has the token, so with one the server may go by any name.
        app = guarded_app(routes, [self._check_token if token else loopback_name, same_origin])
        super().__init__(app, endpoint, "HTTP", tls=tls, head_seconds=head_seconds, grace_seconds=1)

    def _check_token(self, request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        right = hmac.compare_digest(given.encode(), self._token.encode())
        if (right and scheme.lower() == "bearer") or request.scope["path"] == HEALTH:
            return
        cause = f"the token is {'wrong' if scheme else 'missing'}"
        self._report(request, 401, cause)
        raise HTTPException(
            401, f'{cause}: send "Authorization: Bearer TOKEN"', {"WWW-Authenticate": "Bearer"}
        )

    async def _health(self, _: Request) -> Response:
        if self._pictures.stopping:
            raise _refusal(StoppingError())
        return JSONResponse({"status": "serving"})

    async def _faces(self, request: Request) -> Response:
        try:
            line = await self._find(request)
        except (FacecueError, HTTPException) as error:
            refusal = error if isinstance(error, HTTPException) else _refusal(error)
            self._report(request, refusal.status_code, refusal.detail)
            raise refusal from None
        except ClientDisconnect:
            self._report(request, _CLIENT_LEFT)
            return Response(status_code=_CLIENT_LEFT)
        self._report(request, 200)
        return Response(line, media_type="application/json")

    async def _find(self, request: Request) -> str:
        query = _query(request)
        with self._pictures.admit() as call:
            name = await receive_file(request, call.add, self._chunk_seconds)
            answer = asyncio.wrap_future(call.submit(name, query))
            # After the body, the only thing left to receive is word that the client has gone.
            gone = asyncio.ensure_future(request.receive())
            try:
                await asyncio.wait((answer, gone), return_when=asyncio.FIRST_COMPLETED)
            finally:
                gone.cancel()
                unanswered = answer.cancel()
            if unanswered:
                raise ClientDisconnect
            return answer.result()

    def _report(self, request: Request, status: int, message: str = "") -> None:
        peer = str(Endpoint(*request.client)) if request.client else "unknown"
        self._pictures.report(peer, "http", str(status), message)


def _query(request: Request) -> FaceQuery:
    settings = {}
    for given, text in request.query_params.multi_items():
        # The command line's spelling is taken too.
        name = given.replace("-", "_")
        if name not in FIELDS:
            raise SettingError(f"unknown query field {given!r}; choose from {', '.join(FIELDS)}")
        if name in settings:
            raise SettingError(f"{name} is given twice")
        try:
            settings[name] = _PARSERS[FIELDS[name]["type"]](text)
        except (ValueError, KeyError):
            raise SettingError(f"{name} must be a {FIELDS[name]['type']}, not {text!r}") from None
    return FaceQuery(**settings)


def _refusal(error: FacecueError) -> HTTPException:
    status = next(status for kind, status in _STATUSES if isinstance(error, kind))
    headers = {"Retry-After": "1"} if isinstance(error, BusyError) else None
    return HTTPException(status, str(error)[:_LONGEST_MESSAGE], headers)
