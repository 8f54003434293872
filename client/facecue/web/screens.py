"""What the page is told about each source."""

import base64
import threading
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, cast

import cv2
import numpy as np

from facecue.detector import Detector
from facecue.link.embedded import EmbeddedStream
from facecue.tracking.sequence import TrackedFrame
from facecue_common.arrays import Image
from facecue_common.media.decoding import VideoFrame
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
        self._tracked: TrackedFrame[VideoFrame] | None = None
        self._shown: deque[float] = deque(maxlen=30)
        self._stream: EmbeddedStream | None = None

    def show(self, tracked: TrackedFrame[VideoFrame]) -> None:
        self._shown.append(time.monotonic())
        span = self._shown[-1] - self._shown[0]
        rate = (len(self._shown) - 1) / span if span else None
        arrived = tracked.tag.arrived or time.time()
        self._set({"status": "playing", "rate": rate, "arrived": arrived}, tracked)

    def say(self, status: str, message: str = "") -> None:
        """Show a status in place of the picture."""
        self._shown.clear()
        self._set({"status": status, "message": message}, None)

    def describe(self, after: int, saliency: bool, wait: float) -> dict[str, Any]:
        """The state as JSON, once it is newer than version `after` or `wait` seconds are up."""
        with self._changed:
            self._changed.wait_for(lambda: self._version != after, wait)
            state, tracked = self._state | {"name": self.name}, self._tracked
            state["version"] = self._version
        if tracked is None or state["version"] == after:
            return state
        frame, image = tracked.tag, tracked.tag.image
        height, width = image.shape[:2]
        if (zoom := _LONGEST_SIDE / max(height, width)) < 1:
            image = Pyramid(image).scaled(min(1 / zoom, height, width))
        return state | {
            "frame": frame.number,
            "time": frame.time,
            "skipped": frame.skipped,
            "width": width,
            "height": height,
            "faces": [asdict(face) for face in tracked.faces],
            "targets": tracked.targets.rows[:_MOST_TARGETS, :3].round(1).tolist(),
            "picture": _jpeg(image),
            "saliency": _jpeg(self._heat_map(frame.image)) if saliency else None,
        }

    def _set(self, state: dict[str, Any], tracked: TrackedFrame[VideoFrame] | None) -> None:
        with self._changed:
            self._state, self._tracked = state, tracked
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


def _jpeg(image: Image) -> str:
    encoded = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 85))[1]
    return base64.b64encode(encoded.tobytes()).decode()
