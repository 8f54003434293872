"""A call that brings a whole picture file and gets its faces, over HTTP or gRPC.

The server admits and queues such calls, but finding faces and speaking HTTP are the client
package's work. This is what the two agree on.
"""

from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from facecue_common.errors import InputError, ServerError

PICTURE_BYTES = 32 << 20


@dataclass(frozen=True)
class FaceQuery:
    """The arguments of `Detector` that a caller may set."""

    profile: str | None = None
    threshold: float | None = None
    min_face: float | None = None
    max_face: float | None = None
    rotated: bool = False


class FindFaces(Protocol):
    def __call__(self, file: bytearray, name: str, query: FaceQuery, most_pixels: int) -> str | int:
        """A picture's line of `--format jsonl`. Several threads may call at once.

        A picture of more than `most_pixels` is not decoded, and gives its number of pixels.
        """


class BusyError(ServerError):
    """The server can't take the call now, and the same call may succeed later."""


class StoppingError(BusyError):
    def __init__(self) -> None:
        super().__init__("the server is stopping")


class TooManyBytesError(InputError):
    def __init__(self) -> None:
        super().__init__(f"a picture file may have at most {PICTURE_BYTES >> 20} MiB")


class PictureCall(Protocol):
    def add(self, chunk: bytes) -> None:
        """Take the file's next part."""

    def submit(self, name: str, query: FaceQuery) -> Future[str]:
        """Queue the file, which is now whole, for `FindFaces`."""


class PictureCalls(Protocol):
    stopping: bool

    def admit(self) -> AbstractContextManager[PictureCall]:
        """A place for one call. Leaving it drops the picture if that is still queued."""

    def report(self, peer: str, transport: str, code: str, message: str = "") -> None:
        """Count a call's end, and log the `message` of one that failed."""
