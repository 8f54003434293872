"""The public entry point."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import cv2

from facecue.face import Face
from facecue.inputs import as_image
from facecue.link.base import Server, Stream
from facecue.pipeline import Pipeline, choose_model
from facecue.stats import Stats
from facecue_common.errors import SettingError
from facecue_common.model_files import Model
from facecue_common.pyramid import Pyramid


class Detector:
    """Finds faces in pictures and video. One detector can serve several threads.

    Args:
        profile: `fast`, `thesis` or `multiview`; by default that of `model`, or else `fast`.
        attention: `learned`, `itti`, `motion` or `exhaustive`; by default the profile's own.
        server: an attention server's address or connection string. Without one, attention runs in
            this process.
        model: a folder written by `facecue train`, in place of the shipped model.
        threshold: the lowest score reported; by default the model's own.
        min_face: the smallest face wanted, in pixels; 20 by default.
        max_face: the largest face wanted, in pixels; by default the whole frame.
        threads: the most compute threads to use. OpenCV and BLAS have only process-wide limits, so
            giving a number sets those too.
        options: settings of the attention method and the profile, by name.
        stop: once this is set, a lost server is no longer waited for.
    """

    def __init__(
        self,
        profile: str | None = None,
        attention: str | None = None,
        server: str | Server | None = None,
        model: str | Path | Model | None = None,
        threshold: float | None = None,
        min_face: float | None = None,
        max_face: float | None = None,
        threads: int | None = None,
        *,
        options: Mapping[str, float] | None = None,
        stop: threading.Event | None = None,
    ) -> None:
        if threads is not None:
            _limit_threads(threads)
        server = Server(server) if isinstance(server, str) else server
        self.pipeline = Pipeline(
            choose_model(profile, model),
            attention,
            server,
            threshold,
            min_face,
            max_face,
            threads,
            options,
            stop,
        )
        self._lock = threading.Lock()
        self._closed = False
        self._idle: list[tuple[Stream, Stats]] = []
        self._stats: list[Stats] = []
        try:
            # Opened now, so that a server that can't be reached is an error at the start.
            self._idle.append((self.pipeline.open(), self.new_stats()))
        except BaseException:
            self.close()
            raise

    def detect(self, image: object) -> list[Face]:
        """The faces, best first, in a BGR or grey array, a PIL image or a picture file."""
        picture = Pyramid(as_image(image))
        with self._lock:
            self._check_open()
            idle = self._idle.pop() if self._idle else None
        stream, stats = idle or (self.pipeline.open(), self.new_stats())
        try:
            stream.send(picture)
            found = self.pipeline.classify(picture, stream.receive(), stats)
        except BaseException:
            stream.close()
            raise
        self._idle.append((stream, stats))
        return self.pipeline.faces(picture, found)

    def track(self, frames: Iterable[object]) -> Iterator[list[Face]]:
        """The faces in each frame of a video, each with a `track` number that follows it."""
        from facecue.tracking.sequence import track_frames

        self._check_open()
        return track_frames(self.pipeline, frames, self.new_stats())

    @property
    def stats(self) -> Stats:
        """The work done so far."""
        return sum(self._stats, Stats())

    def new_stats(self) -> Stats:
        """Counters for one thread's use, which `stats` includes."""
        stats = Stats()
        self._stats.append(stats)
        return stats

    def close(self) -> None:
        """Release the connection to the server, if there is one."""
        with self._lock:
            self._closed = True
            idle, self._idle = self._idle, []
        for stream, _ in idle:
            stream.close()
        self.pipeline.link.close()

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._closed:
            raise SettingError("this detector has been closed")


def _limit_threads(threads: int) -> None:
    from threadpoolctl import threadpool_limits

    if threads < 1:
        raise SettingError(f"threads must be at least 1, not {threads}")
    cv2.setNumThreads(threads)
    threadpool_limits(threads, "blas")
