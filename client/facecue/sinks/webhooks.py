"""Post each event to a URL."""

import base64
import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path
from urllib import request
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit

from facecue.sinks.outlets import Alert, QueuedOutlet, UndeliveredError
from facecue.video.proxies import is_local

EVENTS = ("start", "end", "down", "up")
_TIMEOUT = 10


@dataclass(frozen=True)
class Hook:
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    events: Sequence[str] = EVENTS
    #: Whether a `start` carries its picture.
    attach_snapshot: bool = False


class Webhook(QueuedOutlet):
    def __init__(self, hook: Hook, number: int) -> None:
        parts, self._hook = urlsplit(hook.url), hook
        self._host = parts.hostname or ""
        self._url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "facecue"}
        if parts.username is not None:
            login = unquote(f"{parts.username}:{parts.password or ''}").encode()
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        self._headers |= hook.headers
        # The rest of a hook's address is often its secret.
        super().__init__(f"webhook {number} ({self._host})", self._post)

    def alert(self, alert: Alert) -> None:
        if alert["event"] in self._hook.events:
            super().alert(alert)

    def _post(self, alert: Alert) -> None:
        body = dict(alert)
        if self._hook.attach_snapshot and alert["event"] == "start" and alert["snapshot"]:
            # Retention may have deleted it while the hook was down.
            with contextlib.suppress(OSError):
                jpeg = Path(alert["snapshot"]).read_bytes()
                body["snapshot_base64"] = base64.b64encode(jpeg).decode()
        proxies = request.ProxyHandler({} if is_local(self._host) else None)
        post = request.Request(self._url, json.dumps(body).encode(), self._headers)
        try:
            request.build_opener(proxies, _NoRedirects).open(post, timeout=_TIMEOUT).close()
        except HTTPError as error:
            error.close()
            again = error.code >= 500 or error.code in (408, 429)
            raise UndeliveredError(f"it answered {error.code}", again) from None
        except HTTPException:
            raise UndeliveredError("its answer is not HTTP", True) from None
        except OSError as error:
            raise UndeliveredError(str(getattr(error, "reason", error)), True) from None


class _NoRedirects(request.HTTPRedirectHandler):
    """A redirect would take the hook's headers to a host that the user never named."""

    def redirect_request(self, *_: object) -> None:
        return None
