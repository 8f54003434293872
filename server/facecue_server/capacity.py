"""What a server takes on, and how its streams share it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc

from facecue_common.cores import usable_cores
from facecue_common.errors import SettingError
from facecue_common.media.pixels import MAX_PIXELS

CHUNK_BYTES = 1 << 20
#: A chunk, and room for a header with its feedback.
MESSAGE_BYTES = 2 * CHUNK_BYTES
FRAMES_IN_FLIGHT = 8
#: Frames up to each of these sizes queue apart from larger ones.
SMALL_PIXELS, _MEDIUM_PIXELS = 4_000_000, 36_000_000
#: Any stream may hold a payload of this size, however much the others hold.
_OWN_BYTES = 4 << 20


@dataclass(frozen=True)
class Limits:
    #: The most open streams, and apart from those the most calls that bring a picture.
    streams: int = 256
    pixels: int = MAX_PIXELS
    #: The bytes of payload that all streams together may hold.
    payload_bytes: int = 1_500_000_000
    #: How many seconds a client may take over its Hello, each chunk, and starting the next frame.
    hello_seconds: float = 10
    chunk_seconds: float = 30
    idle_seconds: float = 300
    #: A stream that has kept a full server waiting this long gives its place to a new one.
    yield_seconds: float = 5

    def __post_init__(self) -> None:
        if not 1 <= self.streams <= 10_000:
            raise SettingError(f"the most streams must be from 1 to 10000, not {self.streams}")
        if not 1 <= self.pixels <= MAX_PIXELS:
            raise SettingError(f"the most megapixels must be above 0, up to {MAX_PIXELS // 10**6}")

    @property
    def video_pixels(self) -> int:
        """Lower than for pictures, since a decoder keeps many frames. 8K is within it."""
        return min(self.pixels, _MEDIUM_PIXELS)

    @property
    def streams_a_connection(self) -> int:
        return -(-self.streams // 2)


class RefusalError(Exception):
    """Ends a stream with a status."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class Lanes:
    """Where pictures wait their turn. Large ones have fewer threads, which bounds the memory."""

    def __init__(self, threads: int) -> None:
        self._lanes = [ThreadPoolExecutor(n, "facecue-lane") for n in (threads, min(threads, 4), 1)]

    def __call__(self, pixels: int) -> ThreadPoolExecutor:
        return self._lanes[(pixels > SMALL_PIXELS) + (pixels > _MEDIUM_PIXELS)]

    def close(self) -> None:
        for lane in self._lanes:
            lane.shutdown(wait=False, cancel_futures=True)


class Capacity:
    """The cores and the memory. No client holds a core while the server waits for it."""

    def __init__(self, limits: Limits, threads: int | None) -> None:
        if threads is None:
            threads = usable_cores()
        if threads < 1:
            raise SettingError(f"threads must be at least 1, not {threads}")
        self.limits, self.threads, self.lane = limits, threads, Lanes(threads)
        self._lock, self._held = threading.Lock(), 0

    def hold(self, payload: bytearray, chunk: bytes) -> None:
        """Add to a payload. Only bytes that have come count, so a stalled client reserves none."""
        with self._lock:
            large = len(payload) + len(chunk) > _OWN_BYTES
            if large and self._held + len(chunk) > self.limits.payload_bytes:
                raise RefusalError(
                    grpc.StatusCode.RESOURCE_EXHAUSTED,
                    "the server holds as many large frames as it may: try again",
                )
            self._held += len(chunk)
        payload += chunk

    def release(self, payload: bytearray) -> None:
        with self._lock:
            self._held -= len(payload)

    def close(self) -> None:
        self.lane.close()
