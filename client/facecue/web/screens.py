"""What the page is told about each source."""

import base64
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import cv2
import numpy as np

from facecue.detector import Detector
from facecue.sinks.base import Searched, Sink
from facecue.sinks.outlets import Outlet
from facecue.sinks.reports import Event, Failure
from facecue.source import Kind, Source
from facecue.web.recent import RecentEvents
from facecue_common.arrays import Image
from facecue_common.errors import SettingError
from facecue_common.polygons import Polygon
from facecue_common.pyramid import Pyramid

#: Pictures are sent no wider or higher than this.
_LONGEST_SIDE = 1280
_MOST_TARGETS = 2000
#: The saliency map is made from this many frames, since `motion` sees nothing in one.
_MAPPED_FRAMES = 2
#: A live source is silent once no frame has come for this many seconds.
_SILENCE = 1


class Screen:
    """The newest frame of one live source, or of the video files in turn.

    Nothing is drawn or encoded unless a page asks for it.
    """

    def __init__(self, settings: Mapping[str, Any]) -> None:
        """`settings` are those of the run's `Detector`."""
        self.name, self.settings = "", settings
        self.zones: Mapping[str, Polygon] = {}
        #: When a live source's latest frame came, searched or not, by `time.monotonic`.
        self.heard: float | None = None
        #: Why files could not be played. The next file takes the screen at once, so this stays.
        self.broken: deque[str] = deque(maxlen=10)
        self._changed, self._mapping = threading.Condition(), threading.Lock()
        self._version = 0
        self._state: dict[str, Any] = {"status": "waiting"}
        self._latest: tuple[Searched, ...] = ()
        self._shown: deque[float] = deque(maxlen=30)
        self._mapper: tuple[Mapping[str, Any], Detector] | None = None

    def show(self, searched: Searched) -> None:
        self._shown.append(time.monotonic())
        span = self._shown[-1] - self._shown[0]
        rate = (len(self._shown) - 1) / span if span else None
        arrived = searched.frame.arrived or time.time()
        self._set(
            {"status": "playing", "rate": rate, "arrived": arrived},
            (*self._latest, searched)[-_MAPPED_FRAMES:],
        )

    def say(self, status: str, message: str = "") -> None:
        """Show a status in place of the picture."""
        self._shown.clear()
        self._set({"status": status, "message": message}, ())

    def describe(self, after: int, saliency: bool, wait: float) -> dict[str, Any]:
        """The state as JSON, once it is newer than version `after` or `wait` seconds are up."""
        with self._changed:
            self._changed.wait_for(lambda: self._version != after, wait)
            state, latest = self._state | {"version": self._version}, self._latest
        state |= {"name": self.name, "broken": list(self.broken)}
        if latest:
            state["message"] = self._cause_of_delay()
        if not latest or state["version"] == after:
            return state
        searched = latest[-1]
        frame, image = searched.frame, searched.frame.image
        height, width = image.shape[:2]
        if (zoom := _LONGEST_SIDE / max(height, width)) < 1:
            image = Pyramid(image).scaled(min(1 / zoom, height, width))
        return state | {
            "frame": frame.number,
            "time": frame.time,
            "skipped": searched.result.skipped,
            "width": width,
            "height": height,
            "faces": [face.to_record() for face in searched.result.faces],
            "targets": searched.targets.rows[:_MOST_TARGETS, :3].round(1).tolist(),
            "ignore": self.settings.get("ignore", []),
            "zones": self.zones,
            "picture": _jpeg(image),
            "saliency": _jpeg(self._heat_map(latest)) if saliency else None,
        }

    def _set(self, state: dict[str, Any], latest: tuple[Searched, ...]) -> None:
        with self._changed:
            self._state, self._latest = state, latest
            self._version += 1
            self._changed.notify_all()

    def _cause_of_delay(self) -> str:
        """Why there is no newer frame, for a page that finds this one old."""
        if self.heard is not None and time.monotonic() - self.heard > _SILENCE:
            return "the source is silent"
        remote = self.settings.get("server")
        return "the attention server is not answering" if remote else "detection is held up"

    def _heat_map(self, frames: Sequence[Searched]) -> Image:
        with self._mapping:
            if not self._mapper or self._mapper[0] is not self.settings:
                # A server sends only targets, so the saliency map is always computed here.
                local = {name: value for name, value in self.settings.items() if name != "server"}
                self._mapper = self.settings, Detector(**local)
            images = [searched.frame.image for searched in frames]
            alike = [image for image in images if image.shape == images[-1].shape]
            saliency, _ = self._mapper[1].pipeline.saliency_map(alike)
        levels = (saliency.clip(0, 1) * 255).astype(np.uint8)
        return cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)


class Screens:
    """A screen for each live source, and one for all the video files.

    Args:
        settings: those of the run's `Detector`.
        own: for some sources, settings that take the place of those.
        zones: for some sources, named areas to draw.
        tracks: whether to list the starts and ends of tracks, and failures, among the `events`.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        settings: Mapping[str, Any],
        own: Mapping[Source, Mapping[str, Any]] | None = None,
        zones: Mapping[Source, Mapping[str, Polygon]] | None = None,
        tracks: bool = True,
    ) -> None:
        keys: list[Source | None] = [source for source in sources if source.live]
        if any(source.kind is Kind.VIDEO for source in sources):
            keys.append(None)
        if not keys:
            raise SettingError("--view shows videos and live sources; for pictures, use --out")
        self._screens = {key: Screen(settings) for key in keys}
        self._settings, self._own, self._zones = settings, own or {}, zones or {}
        self.all, self.events = list(self._screens.values()), RecentEvents()
        self._tracks_go_to = self.events if tracks else Outlet()
        #: Is called before each file is played, and may wait.
        self.before_file: Callable[[], None] = lambda: None

    def sink_for(self, source: Source) -> Sink:
        """Hand this to a run as one of its `sinks`."""
        screen = self._screens[source if source.live else None]
        screen.name, screen.zones = source.name, self._zones.get(source, {})
        if source in self._own:
            screen.settings = {**self._settings, **self._own[source]}
        screen.say("waiting")
        if not source.live:
            self.before_file()
        return _Showing(screen, source, self._tracks_go_to)


class _Showing(Sink):
    """Puts one source on its screen. A file is slowed to its own speed."""

    def __init__(self, screen: Screen, source: Source, events: Outlet) -> None:
        self._screen, self._source, self._events = screen, source, events
        self._started: float | None = None
        self._down = False

    def arrival(self) -> None:
        self._screen.heard = time.monotonic()

    def frame(self, searched: Searched) -> None:
        if not searched.result.live:
            self._started = self._started or time.monotonic() - searched.frame.time
            time.sleep(min(max(self._started + searched.frame.time - time.monotonic(), 0), 1))
        self._down = False
        self._screen.show(searched)

    def event(self, event: Event) -> None:
        self._list(event.kind, event.seen.utc, time=event.seen.time, track=event.face.track)

    def failure(self, failure: Failure) -> None:
        self._down = True
        if not self._source.live:
            self._screen.broken.append(failure.error)
        self._screen.say("down", failure.error)
        self._list("down", datetime.now(UTC).isoformat(), cause=failure.error)

    def __exit__(self, *_: object) -> None:
        if not self._down:
            self._screen.say("ended")

    def _list(self, event: str, utc: str | None, **fields: object) -> None:
        self._events.alert({"event": event, "camera": self._source.name, "utc": utc, **fields})


def _jpeg(image: Image) -> str:
    encoded = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 85))[1]
    return base64.b64encode(encoded.tobytes()).decode()
