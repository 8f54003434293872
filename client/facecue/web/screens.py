"""What the page is told about each source."""

import base64
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, Self, cast

import cv2
import numpy as np

from facecue.detector import Detector
from facecue.link.embedded import EmbeddedStream
from facecue.sinks.base import Searched, Sink
from facecue.sinks.reports import Failure
from facecue.source import Kind, Source
from facecue_common.arrays import Image
from facecue_common.errors import SettingError
from facecue_common.pyramid import Pyramid

#: Pictures are sent no wider or higher than this.
_LONGEST_SIDE = 1280
_MOST_TARGETS = 2000


class Screen:
    """The newest frame of one live source, or of the video files in turn.

    Nothing is drawn or encoded unless a page asks for it.
    """

    def __init__(self, settings: Mapping[str, Any]) -> None:
        """`settings` are those of the run's `Detector`."""
        self.name = ""
        # A server sends only targets, so the saliency map is always computed here.
        self._settings = {name: value for name, value in settings.items() if name != "server"}
        self._changed, self._mapping = threading.Condition(), threading.Lock()
        self._version = 0
        self._state: dict[str, Any] = {"status": "waiting"}
        self._searched: Searched | None = None
        self._shown: deque[float] = deque(maxlen=30)
        self._stream: EmbeddedStream | None = None

    def show(self, searched: Searched) -> None:
        self._shown.append(time.monotonic())
        span = self._shown[-1] - self._shown[0]
        rate = (len(self._shown) - 1) / span if span else None
        arrived = searched.frame.arrived or time.time()
        self._set({"status": "playing", "rate": rate, "arrived": arrived}, searched)

    def say(self, status: str, message: str = "") -> None:
        """Show a status in place of the picture."""
        self._shown.clear()
        self._set({"status": status, "message": message}, None)

    def describe(self, after: int, saliency: bool, wait: float) -> dict[str, Any]:
        """The state as JSON, once it is newer than version `after` or `wait` seconds are up."""
        with self._changed:
            self._changed.wait_for(lambda: self._version != after, wait)
            state, searched = self._state | {"name": self.name}, self._searched
            state["version"] = self._version
        if searched is None or state["version"] == after:
            return state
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
            "picture": _jpeg(image),
            "saliency": _jpeg(self._heat_map(frame.image)) if saliency else None,
        }

    def _set(self, state: dict[str, Any], searched: Searched | None) -> None:
        with self._changed:
            self._state, self._searched = state, searched
            self._version += 1
            self._changed.notify_all()

    def _heat_map(self, image: Image) -> Image:
        with self._mapping:
            if not self._stream:
                stream = Detector(**self._settings).pipeline.open()
                self._stream = cast(EmbeddedStream, stream)
            self._stream.send(Pyramid(image))
            saliency = self._stream.attention.saliency_map(self._stream.frames.pop())
        levels = (saliency.clip(0, 1) * 255).astype(np.uint8)
        return cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)


class Screens:
    """A screen for each live source, and one for all the video files."""

    def __init__(self, sources: Sequence[Source], settings: Mapping[str, Any]) -> None:
        keys: list[Source | None] = [source for source in sources if source.live]
        if any(source.kind is Kind.VIDEO for source in sources):
            keys.append(None)
        if not keys:
            raise SettingError("--view shows videos and live sources; for pictures, use --out")
        self._screens = {key: Screen(settings) for key in keys}
        self.all = list(self._screens.values())

    def sink_for(self, source: Source) -> Sink:
        """Hand this to a run as one of its `sinks`."""
        return _Showing(self._screens[source if source.live else None], source)


class _Showing(Sink):
    """Puts one source on its screen. A file is slowed to its own speed."""

    def __init__(self, screen: Screen, source: Source) -> None:
        self._screen, self._source = screen, source
        self._started: float | None = None
        self._down = False

    def __enter__(self) -> Self:
        self._screen.name = self._source.name
        self._screen.say("waiting")
        return self

    def frame(self, searched: Searched) -> None:
        if not searched.result.live:
            self._started = self._started or time.monotonic() - searched.frame.time
            time.sleep(min(max(self._started + searched.frame.time - time.monotonic(), 0), 1))
        self._down = False
        self._screen.show(searched)

    def failure(self, failure: Failure) -> None:
        self._down = True
        self._screen.say("down", failure.error)

    def __exit__(self, *_: object) -> None:
        if not self._down:
            self._screen.say("ended")


def _jpeg(image: Image) -> str:
    encoded = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 85))[1]
    return base64.b64encode(encoded.tobytes()).decode()
