"""Read a camera or a network stream, always at its newest frame."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from facecue.latest import LatestQueue
from facecue.video.addresses import check_address, public_name
from facecue.video.feeds import BrokenFeedError, Feed, open_camera, open_url
from facecue.video.taps import Tap
from facecue_common.errors import InputError
from facecue_common.media.decoding import VideoFrame

#: Seconds before a new try; the wait doubles from the first to the second.
_RETRY = (0.25, 2.0)
#: Pieces of sound kept for a reader that takes no frames: about a minute.
_SOUND_KEPT = 3000


@dataclass(frozen=True)
class Outage:
    """The source has stopped giving frames, and is being tried again."""

    message: str


class LiveSource:
    """Iterates over the newest frames of a URL, camera index or device, with an `Outage` for each
    break. A URL of a whole video file is read in full instead, and ends.

    Iteration also ends once `stop` is set.

    Args:
        certificate: a PEM file with the camera's own certificate or its authority's, to trust in
            place of the system's authorities.
        tap: is given every video packet, even of frames that are skipped.
        on_arrival: is called as each frame comes. Both run on the thread that reads the source.
        relayed: a server may decode the frames. They then come with their packets and, unless they
            are to be recorded with their `sound`, are decoded here only when asked for pixels.
    """

    def __init__(
        self,
        location: str,
        threads: int | None = None,
        sound: bool = False,
        stop: threading.Event | None = None,
        *,
        certificate: Path | None = None,
        tap: Tap | None = None,
        on_arrival: Callable[[], None] = lambda: None,
        relayed: bool = False,
    ) -> None:
        check_address(location)
        self.name = public_name(location)
        #: Whether the URL has turned out to be a whole file; known once a frame has come.
        self.whole = False
        self._location, self._threads, self._wants_sound = location, threads, sound
        self._certificate, self._tap, self._on_arrival = certificate, tap, on_arrival
        self._down, self._relayed = False, relayed
        self._count = self._taken = 0
        self._started = self._time = 0.0
        self._waiting = LatestQueue[VideoFrame | Outage](stop or threading.Event(), self._merged)
        self._closed = self._waiting.closed
        self._waiting.feed(self._items(), "facecue-live")

    def __iter__(self) -> Iterator[VideoFrame | Outage]:
        for item in self._waiting.read():
            if isinstance(item, VideoFrame) and not self.whole:
                item.skipped = item.number - self._taken
                self._taken += 1
            yield item

    def close(self) -> None:
        # A read from a silent source can't be broken off; it ends by itself, as a stall.
        self._waiting.close(wait=0.5)

    def __enter__(self) -> "LiveSource":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _items(self) -> Generator[VideoFrame | Outage, None, None]:
        wait, began = _RETRY[0], time.monotonic()
        while not self._closed.is_set():
            count, cause = self._count, "the stream ended"
            try:
                with self._connect() as feed:
                    if feed.whole and not self._count:
                        self.whole, self._waiting.capacity = True, 1
                        yield from feed.frames
                        return
                    yield from self._continued(feed)
            except InputError as error:
                if not self._count:
                    raise
                cause = str(error)
            except BrokenFeedError as error:
                hopeless = error.hopeless and time.monotonic() - began >= error.patience
                if (hopeless or self.whole) and not self._count:
                    raise InputError(f"can't open {self.name}: {error}") from None
                cause = str(error)
            if not self._down:
                self._down = True
                yield Outage(f"{self.name} is down ({cause}); trying again")
            wait = _RETRY[0] if self._count > count else min(2 * wait, _RETRY[1])
            self._closed.wait(wait)

    def _connect(self) -> AbstractContextManager[Feed]:
        if "://" not in self._location:
            return open_camera(self._location, self._tap)
        return open_url(
            self._location,
            self._threads,
            self._wants_sound,
            self._closed,
            self._certificate,
            self._tap,
            self._relayed,
        )

    def _continued(self, feed: Feed) -> Iterator[VideoFrame]:
        """Numbers and times go on rising from one connection to the next."""
        first, shift = self._count, None
        for frame in feed.frames:
            now = time.monotonic()
            self._started = self._started or now
            if shift is None or not feed.timed:
                shift = max(now - self._started, self._time) - frame.time
            frame.number, frame.time = first + frame.number, frame.time + shift
            frame.sound = [sound._replace(time=sound.time + shift) for sound in frame.sound]
            frame.arrived, self._count, self._time = time.time(), frame.number + 1, frame.time
            self._down = False
            self._on_arrival()
            yield frame

    def _merged(
        self, old: VideoFrame | Outage, new: VideoFrame | Outage
    ) -> VideoFrame | Outage | None:
        """A live frame that is still waiting gives way to what comes next, but for its sound."""
        if self.whole or isinstance(old, Outage):
            return None
        if isinstance(new, VideoFrame):
            new.sound = (old.sound + new.sound)[-_SOUND_KEPT:]
        return new
