"""Read a camera or a network stream, always at its newest frame."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass

from facecue.video.addresses import public_name
from facecue.video.connections import BrokenConnectionError, Connection, open_camera, open_url
from facecue_common.errors import InputError
from facecue_common.media.decoding import Sound, VideoFrame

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
    """

    def __init__(
        self,
        location: str,
        threads: int | None = None,
        sound: bool = False,
        stop: threading.Event | None = None,
    ) -> None:
        self.name = public_name(location)
        self._location, self._threads, self._wants_sound = location, threads, sound
        self._stop, self._closed = stop or threading.Event(), threading.Event()
        self._changed = threading.Condition()
        self._waiting: deque[VideoFrame | Outage] = deque()
        self._sound: deque[Sound] = deque(maxlen=_SOUND_KEPT)
        self._ended = self._down = False
        self._failure: BaseException | None = None
        self._count = self._taken = 0
        self._started = self._time = 0.0
        self._thread = threading.Thread(target=self._run, name="facecue-live", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[VideoFrame | Outage]:
        while not (self._stop.is_set() or self._closed.is_set()):
            with self._changed:
                if not self._changed.wait_for(lambda: self._waiting or self._ended, 0.1):
                    continue
                if not self._waiting:
                    if self._failure:
                        raise self._failure
                    return
                item = self._waiting.popleft()
                self._changed.notify_all()
                if isinstance(item, VideoFrame) and item.arrived is not None:
                    item.skipped, item.sound = item.number - self._taken, list(self._sound)
                    self._taken += 1
                    self._sound.clear()
            yield item

    def close(self) -> None:
        self._closed.set()
        # A read from a silent source can't be broken off; it ends by itself, as a stall.
        self._thread.join(0.5)

    def __enter__(self) -> "LiveSource":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self) -> None:
        try:
            self._keep_connected()
        except BaseException as error:
            self._failure = error
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _keep_connected(self) -> None:
        wait = _RETRY[0]
        while not self._closed.is_set():
            count, cause = self._count, "the stream ended"
            try:
                with self._connect() as connection:
                    if connection.whole and not self._count:
                        self._pass_on_all(connection.frames)
                        return
                    self._pass_on_newest(connection)
            except InputError as error:
                if not self._count:
                    raise
                cause = str(error)
            except BrokenConnectionError as error:
                if error.hopeless and not self._count:
                    raise InputError(f"can't open {self.name}: {error}") from None
                cause = str(error)
            if not self._down:
                self._offer(Outage(f"{self.name} is down ({cause}); trying again"))
            wait = _RETRY[0] if self._count > count else min(2 * wait, _RETRY[1])
            self._closed.wait(wait)

    def _connect(self) -> AbstractContextManager[Connection]:
        if "://" not in self._location:
            return open_camera(self._location)
        return open_url(self._location, self._threads, self._wants_sound, self._closed)

    def _pass_on_all(self, frames: Iterator[VideoFrame]) -> None:
        for frame in frames:
            with self._changed:
                self._waiting.append(frame)
                self._changed.notify_all()
                while self._waiting and not self._closed.is_set():
                    self._changed.wait(0.1)
            if self._closed.is_set():
                return

    def _pass_on_newest(self, connection: Connection) -> None:
        """Numbers and times go on rising from one connection to the next."""
        first, shift = self._count, None
        for frame in connection.frames:
            if self._closed.is_set():
                return
            now = time.monotonic()
            self._started = self._started or now
            if shift is None or not connection.timed:
                shift = max(now - self._started, self._time) - frame.time
            frame.number, frame.time = first + frame.number, frame.time + shift
            frame.sound = [sound._replace(time=sound.time + shift) for sound in frame.sound]
            frame.arrived, self._count, self._time = time.time(), frame.number + 1, frame.time
            self._offer(frame)

    def _offer(self, item: VideoFrame | Outage) -> None:
        """Put an item in place of the frame that is still waiting, if one is."""
        with self._changed:
            if self._waiting and isinstance(self._waiting[-1], VideoFrame):
                self._waiting.pop()
            self._down = isinstance(item, Outage)
            if isinstance(item, Outage):
                self._waiting.clear()
                self._sound.clear()
            else:
                self._sound += item.sound
            self._waiting.append(item)
            self._changed.notify_all()
