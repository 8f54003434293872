"""Read a camera or a network stream, always at its newest frame."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import av
import cv2
from av.container import InputContainer

from facecue.video.addresses import public_name
from facecue.video.decoding import Decoder, Footage, Sound, VideoFrame
from facecue.video.files import every_frame
from facecue_common.errors import InputError

#: Seconds without a picture after which a connection counts as lost.
STALL = 5.0
#: Seconds before a new try; the wait doubles from the first to the second.
_RETRY = (0.25, 2.0)
#: When decoding is this many seconds behind the stream, it jumps to the next key frame.
_BACKLOG = 0.5
#: Pieces of sound kept for a reader that takes no frames: about a minute.
_SOUND_KEPT = 3000
#: Formats without timestamps, for which FFmpeg makes some up.
_UNTIMED = {"mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc"}
_OPTIONS = {"rtsp_flags": "prefer_tcp", "analyzeduration": "500000", "fpsprobesize": "0"}
#: At the first try these mean a wrong address or password; trying on could lock an account.
_HOPELESS = (av.HTTPUnauthorizedError, av.HTTPForbiddenError, av.ProtocolNotFoundError)


@dataclass(frozen=True)
class Outage:
    """The source has stopped giving frames, and is being tried again."""

    message: str


class _NoPictureError(Exception):
    """A camera that does not open, or a stream without video."""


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
        self._started: float | None = None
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
        # A read from a silent source can't be broken off; it ends by itself within `STALL`.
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
                if "://" not in self._location:
                    self._read_camera()
                elif self._read_url():
                    return
            except (av.FFmpegError, _NoPictureError) as error:
                # FFmpeg's full message holds the address, password included.
                cause = error.strerror if isinstance(error, av.FFmpegError) else str(error)
                if isinstance(error, av.ExitError):
                    cause = f"nothing came for {STALL:g} seconds"
                if not self._count and isinstance(error, (*_HOPELESS, _NoPictureError)):
                    raise InputError(f"can't open {self.name}: {cause}") from None
            if not self._down:
                self._offer(Outage(f"{self.name} is down ({cause}); trying again"))
            wait = _RETRY[0] if self._count > count else min(2 * wait, _RETRY[1])
            self._closed.wait(wait)

    def _read_camera(self) -> None:
        camera = cv2.VideoCapture(
            int(self._location) if self._location.isdigit() else self._location
        )
        try:
            if not camera.isOpened():
                raise _NoPictureError("no such camera, or it is in use or not allowed")
            footage = Footage()
            while not self._closed.is_set():
                works, image = camera.read()
                if not works:
                    return
                picture = av.VideoFrame.from_ndarray(image, "bgr24")
                self._arrive(
                    VideoFrame(0, self._elapsed(), float(1 / footage.rate), picture, footage)
                )
        finally:
            camera.release()

    def _read_url(self) -> bool:
        """Read one connection to its end, and say whether that was the end of the source."""
        with av.open(self._location, container_options=_OPTIONS, timeout=STALL) as container:
            if container.duration and container.format.name not in _UNTIMED and not self._count:
                self._read_whole(container)
                return True
            try:
                decoder = Decoder(container, self._threads, self._wants_sound, local=False)
            except InputError as error:
                raise _NoPictureError(error) from None
            untimed, shift = container.format.name in _UNTIMED, None
            for frame in self._keeping_up(container, decoder):
                if shift is None or untimed:
                    shift = self._elapsed() - frame.time
                frame.time += shift
                frame.sound = [sound._replace(time=sound.time + shift) for sound in frame.sound]
                self._arrive(frame)
        return False

    def _read_whole(self, container: InputContainer) -> None:
        for frame in every_frame(container, self.name, self._threads, self._wants_sound, False):
            with self._changed:
                self._waiting.append(frame)
                self._changed.notify_all()
                while self._waiting and not self._closed.is_set():
                    self._changed.wait(0.1)
            if self._closed.is_set():
                return

    def _keeping_up(self, container: InputContainer, decoder: Decoder) -> Iterator[VideoFrame]:
        """Decode a stream, leaving out what the machine is too slow for."""
        backlog, jumping, seen, stamp = 0.0, False, time.monotonic(), None
        for packet in container.demux():
            now = time.monotonic()
            # Sound may go on while the picture has stalled.
            if self._closed.is_set() or now - seen > STALL:
                return
            if packet.stream is decoder.stream:
                seen, before, stamp = now, stamp, packet.dts
                step = float(1 / decoder.footage.rate)
                if before is not None and stamp is not None:
                    step = (stamp - before) * float(packet.time_base)
                backlog = max(backlog - max(step, 0), 0)
                jumping = backlog > _BACKLOG or (jumping and not packet.is_keyframe)
                if jumping:
                    self._count += 1
                    continue
            yield from decoder.decode(packet)
            backlog += time.monotonic() - now

    def _elapsed(self) -> float:
        self._started = self._started or time.monotonic()
        return time.monotonic() - self._started

    def _arrive(self, frame: VideoFrame) -> None:
        frame.number, frame.arrived = self._count, time.time()
        self._count += 1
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
