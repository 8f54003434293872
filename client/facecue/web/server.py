"""The live view: a page that shows the sources as they are detected."""

import threading
import time
from collections.abc import Sequence

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from facecue.web.pages import PageServer
from facecue.web.screens import Screen

#: Seconds for which a request waits for a newer frame. A browser opens only six connections to a
#: host, so with many sources the silent ones are answered at once.
_WAIT, _MOST_WAITING = 0.5, 5


class ViewServer(PageServer):
    """Shows each screen in a panel. `routes` are any others that the page is to have."""

    def __init__(
        self, screens: Sequence[Screen], port: int = 0, routes: Sequence[BaseRoute] = ()
    ) -> None:
        self._screens = screens
        #: Set once a page has asked what there is to show.
        self.opened = threading.Event()
        own = [Route("/screens", self._count), Route("/frame", self._frame)]
        super().__init__("view.html", [*own, *routes], "the live view", port)

    def _count(self, _: Request) -> Response:
        self.opened.set()
        return JSONResponse(len(self._screens))

    def _frame(self, request: Request) -> Response:
        query = request.query_params
        try:
            screen, after = self._screens[int(query["source"])], int(query["after"])
        except (LookupError, ValueError):
            raise HTTPException(
                400, "source and after must be a source's number and a version"
            ) from None
        wait = _WAIT if len(self._screens) <= _MOST_WAITING else 0
        state = screen.describe(after, query.get("saliency") == "true", wait)
        if "arrived" in state:
            # Worked out here, since the page may be on a machine with another clock.
            state["age"] = time.time() - state["arrived"]
        return JSONResponse(state)
