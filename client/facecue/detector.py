"""The public entry point."""

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2

from facecue.face import Face
from facecue.inputs import as_file, as_image, check_many, detached, from_rgb
from facecue.link.base import Link, Server, Stream
from facecue.pipeline import Pipeline, choose_model
from facecue.stats import Stats, StatsPool
from facecue_common.arrays import Image
from facecue_common.cores import usable_cores
from facecue_common.errors import InputError, ServerError, SettingError
from facecue_common.frames import Size
from facecue_common.media.pictures import PictureFile, open_picture
from facecue_common.model_files import Model
from facecue_common.polygons import checked_polygons
from facecue_common.pyramid import NO_PIXELS, Pyramid

#: The process that made each open link to a server. A fork inherits these entries.
_connected: dict[Link, int] = {}


class Detector:
    """Finds faces in pictures and video. Threads can share one, and it can be pickled.

    Args:
        profile: `fast` (the default, unless `model` is another's), `accurate`, `thesis` or
            `multiview`.
        attention: `learned`, `itti`, `motion` or `exhaustive`; by default the profile's own.
        server: an attention server's address or connection string. Without one, attention runs in
            this process.
        model: a folder written by `facecue train`, in place of the shipped model.
        threshold: the lowest score reported; by default the model's own.
        min_face: the smallest face wanted, in pixels. By default, faces are sought from 20 px,
            and `fast` and `accurate` keep those from 16 px that they come upon.
        max_face: the largest face wanted, in pixels; by default the whole frame.
        threads: the most compute threads to use. OpenCV and BLAS have only process-wide limits, so
            giving a number sets those too.
        options: settings of the attention method and the profile, by name.
        rotated: look for faces at any roll, and not only within about 45 degrees of upright.
        ignore: polygons in which no face is wanted, as lists of (x, y) in fractions of the frame.
        rgb: arrays hold RGB or RGBA, not OpenCV's BGR or BGRA.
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
        rotated: bool = False,
        ignore: Iterable[Iterable[Sequence[float]]] = (),
        rgb: bool = False,
        stop: threading.Event | None = None,
    ) -> None:
        chosen = choose_model(profile, model)
        settings = {
            "attention": attention,
            "server": Server(server) if isinstance(server, str) else server,
            "threshold": threshold,
            "min_face": min_face,
            "max_face": max_face,
            "threads": threads,
            "options": dict(options or {}),
            "rotated": rotated,
            "ignore": checked_polygons(ignore),
        }
        # A shipped model travels by name. Any other travels whole, as its folder may not last.
        self._set_up(chosen.profile, None if model is None else chosen, rgb, settings, stop)
        try:
            # Opened now, so that a server that can't be reached is an error at the start.
            self._check_usable()
            self._idle.append(self.pipeline.open())
        except BaseException:
            self.close()
            raise

    def detect(self, image: object) -> list[Face]:
        """The faces, best first, in an array, a PIL image, or a file's path, bytes or object."""
        return self._detect(image, self._rgb)

    def detect_page(self, file: PictureFile, decode: Callable[[], Image]) -> list[Face]:
        """The faces on an open file's present page. With a server, `decode` may not be called."""
        with self._stream() as stream:
            if not stream.send_file(file):
                return self._search(stream, decode())
            needed = self.pipeline.needs_pixels
            picture = Pyramid(decode()) if needed else NO_PIXELS
            try:
                return self._faces(stream, picture, Size(*file.size))
            except InputError:
                # If the file is to blame, this says so in the words of a run without a server.
                if not needed:
                    decode()
                raise

    def detect_many(self, items: Iterable[object]) -> Generator[list[Face], None, None]:
        """What `detect` gives for each item, in order, worked out on all cores or on `threads`.

        Only a few items are taken ahead of the results. A bad one raises when its turn comes.
        """
        from facecue_common.parallel import map_in_order

        self._check_usable()
        check_many(items, "detect_many")
        return map_in_order(
            self._detect,
            (detached(item, self._rgb) for item in items),
            self.pipeline.settings.threads or usable_cores(),
        )

    def track(
        self, frames: Iterable[object] | str | os.PathLike[str]
    ) -> Generator[list[Face], None, None]:
        """The faces in each frame of a video, each with a `track` number that follows it.

        Args:
            frames: pictures as `detect` takes them, or a video's path or URL.
        """
        self._check_usable()
        if isinstance(frames, str | os.PathLike):
            return self._track_video(frames)
        check_many(frames, "track")
        return self._track(from_rgb(frames) if self._rgb else frames)

    @property
    def stats(self) -> Stats:
        """The work done so far."""
        return self._stats.total()

    def new_stats(self) -> Stats:
        """Counters for one thread's use, which `stats` includes."""
        return self._stats.take()

    def close(self) -> None:
        """Release the connection to the server, if there is one."""
        self._release()

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[Any, ...]:
        return self._made_from

    def __setstate__(self, made_from: tuple[Any, ...]) -> None:
        # This must not connect: an error here would kill a `Pool`'s worker and hang its `map`.
        self._set_up(*made_from)

    def _set_up(
        self,
        profile: str,
        model: Model | None,
        rgb: bool,
        settings: Mapping[str, Any],
        stop: threading.Event | None = None,
    ) -> None:
        self._made_from = profile, model, rgb, settings
        if settings["threads"] is not None:
            _limit_threads(settings["threads"])
        self.pipeline = Pipeline(choose_model(profile, model), **settings, stop=stop)
        self._rgb, self._remote = rgb, settings["server"] is not None
        self._stats = StatsPool()
        # No lock guards this list, since a fork could catch one held: `pop` and `append` suffice.
        self._idle: list[Stream] = []
        if self._remote:
            _connected[self.pipeline.link] = os.getpid()
        # Nobody closes the copies that a process pool unpickles, so being dropped closes too.
        self._release = weakref.finalize(self, _release, self.pipeline.link, self._idle)
        self._release.atexit = False

    def _detect(self, picture: object, rgb: bool = False) -> list[Face]:
        if (source := as_file(picture)) is not None:
            with open_picture(source) as file:
                return self.detect_page(file, file.decode)
        image = as_image(picture, rgb)
        with self._stream() as stream:
            return self._search(stream, image)

    @contextlib.contextmanager
    def _stream(self) -> Iterator[Stream]:
        self._check_usable()
        stream = _pop(self._idle) or self.pipeline.open()
        try:
            yield stream
        except BaseException:
            stream.close()
            raise
        self._idle.append(stream)

    def _search(self, stream: Stream, image: Image) -> list[Face]:
        stream.send(picture := Pyramid(image))
        return self._faces(stream, picture, Size(picture.width, picture.height))

    def _faces(self, stream: Stream, picture: Pyramid, size: Size) -> list[Face]:
        with self._stats.borrowed() as stats:
            found = self.pipeline.classify(picture, stream.receive(), stats)
        return self.pipeline.faces(size, found)

    def _track(self, frames: Iterable[object]) -> Generator[list[Face], None, None]:
        from facecue.tracking.sequence import track_frames

        with self._stats.borrowed() as stats:
            yield from track_frames(self.pipeline, frames, stats)

    def _track_video(self, source: str | os.PathLike[str]) -> Generator[list[Face], None, None]:
        from facecue.video.searching import track_video

        with self._stats.borrowed() as stats:
            yield from track_video(self.pipeline, source, stats)

    def _check_usable(self) -> None:
        if not self._release.alive:
            raise SettingError("this detector has been closed")
        if self._remote and set(_connected.values()) - {os.getpid()}:
            raise ServerError(
                "this process was forked while a detector with a server was open, and gRPC does "
                'not survive that: start processes with multiprocessing.get_context("spawn"), or '
                "before making the detector"
            )


def _release(link: Link, idle: list[Stream]) -> None:
    # In a fork, the connection is still the parent's.
    if _connected.get(link, os.getpid()) == os.getpid():
        while stream := _pop(idle):
            stream.close()
        link.close()
        _connected.pop(link, None)


def _pop(streams: list[Stream]) -> Stream | None:
    try:
        return streams.pop()
    except IndexError:
        return None


def _limit_threads(threads: int) -> None:
    from threadpoolctl import threadpool_limits

    if threads < 1:
        raise SettingError(f"threads must be at least 1, not {threads}")
    cv2.setNumThreads(threads)
    threadpool_limits(threads, "blas")
