"""The live view: a page that shows the sources as they are detected."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from facecue.web.pages import PageServer
from facecue.web.recent import RecentEvents
from facecue.web.screens import Screen

#: Seconds for which a request waits for a newer frame. A browser opens only six connections to a
#: host, so with many sources the silent ones are answered at once.
_WAIT, _MOST_WAITING = 0.3, 4


class ViewServer(PageServer):
    """Shows each screen in a panel, and the recent events under them."""

    def __init__(
        self, screens: Sequence[Screen], port: int = 0, events: RecentEvents | None = None
    ) -> None:
        self._screens, self._events = screens, events or RecentEvents()
        #: Set once a page has asked what there is to show.
        self.opened = threading.Event()
        answers = {
            "screens": self._count,
            "frame": self._frame,
            "events": self._recent,
            "file": self._file,
        }
        routes = [Route(f"/{name}", answer) for name, answer in answers.items()]
        super().__init__("view.html", routes, "the live view", port)

    def _count(self, _: Request) -> Response:
        self.opened.set()
        return JSONResponse(len(self._screens))

    def _recent(self, request: Request) -> Response:
        return JSONResponse(self._events.after(_number(request, "after")))

    def _file(self, request: Request) -> Response:
        path = self._events.file(_number(request, "event"), request.query_params.get("field", ""))
        if not (path and Path(path).is_file()):
            raise HTTPException(404, "that event is too old, or its file has been deleted")
        return FileResponse(path)

    def _frame(self, request: Request) -> Response:
        source, after = _number(request, "source"), _number(request, "after")
        if source not in range(len(self._screens)):
            raise HTTPException(400, "there is no such source")
        wait = _WAIT if len(self._screens) <= _MOST_WAITING else 0
        state = self._screens[source].describe(
            after, request.query_params.get("saliency") == "true", wait
        )
        if "arrived" in state:
            # Worked out here, since the page may be on a machine with another clock.
            state["age"] = time.time() - state["arrived"]
        return JSONResponse(state)


def _number(request: Request, name: str) -> int:
    try:
        return int(request.query_params[name])
    except (KeyError, ValueError):
        raise HTTPException(400, f"{name} must be a whole number") from None
