"""Take a video's frames through a search, wherever they are decoded."""

import contextlib
import logging
import os
import threading
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from facecue.face import Face
from facecue.pipeline import Pipeline
from facecue.stats import Stats
from facecue.tracking.sequence import TrackedFrame, VideoSearch, as_stored
from facecue.video.addresses import check_address
from facecue.video.files import open_video
from facecue.video.live import LiveSource, Outage
from facecue_common.errors import InputError
from facecue_common.media.decoding import VideoFrame

Results: TypeAlias = Iterator[TrackedFrame[VideoFrame]]

_log = logging.getLogger(__name__)


class FileSearch(contextlib.ExitStack):
    """Keeps a file open, since its frames and sound need that for as long as they are used.

    Args:
        pixels: whether the caller will ask the frames for theirs.
        sound: as for `open_video`.
    """

    def __init__(self, path: str | Path, threads: int | None, pixels: bool, sound: bool) -> None:
        super().__init__()
        self._path, self._threads, self._pixels, self._sound = path, threads, pixels, sound

    def results(self, search: VideoSearch[VideoFrame], stop: threading.Event) -> Results:
        """Those of every frame until the stop. If the file is damaged, the error follows them."""
        file = None
        if search.pipeline.relays:
            # Imported here because protobuf is of no use without a server.
            from facecue.video.relayed import RelayedFile

            with contextlib.suppress(InputError):
                file = self.enter_context(contextlib.closing(RelayedFile(self._path)))
        if not (file and (relay := search.relay(file))):
            return pushed(search, self._decoded(), stop)
        decoded = self._decoded() if self._pixels or search.pipeline.needs_pixels else None
        return file.results(search, relay, decoded, stop)

    def _decoded(self) -> Iterator[VideoFrame]:
        return self.enter_context(open_video(self._path, self._threads, self._sound))


def pushed(
    search: VideoSearch[VideoFrame], frames: Iterable[VideoFrame], stop: threading.Event
) -> Results:
    """The results of frames that are decoded here. An error in reading them follows the results."""
    remaining = iter(frames)
    while not stop.is_set():
        try:
            frame = next(remaining, None)
        except InputError:
            yield from search.flush()
            raise
        if frame is None:
            break
        yield from search.push(frame, frame)
    yield from search.flush()


def track_video(
    pipeline: Pipeline, source: str | os.PathLike[str], stats: Stats
) -> Iterator[list[Face]]:
    """The faces in every frame of a file, or always in the newest of a live stream."""
    check_address(os.fspath(source))
    threads, never = pipeline.settings.threads, threading.Event()
    with contextlib.ExitStack() as stack:
        if isinstance(source, str) and "://" in source:
            live = stack.enter_context(LiveSource(source, threads, relayed=pipeline.relays))
            frames = _without_outages(live)
            first = next(frames)
            search = stack.enter_context(VideoSearch[VideoFrame](pipeline, stats, not live.whole))
            results = pushed(search, chain([first], frames), never)
        else:
            file = stack.enter_context(FileSearch(Path(source), threads, False, False))
            search = stack.enter_context(VideoSearch[VideoFrame](pipeline, stats))
            results = file.results(search, never)
        for result in results:
            yield as_stored(result).faces


def _without_outages(items: Iterable[VideoFrame | Outage]) -> Iterator[VideoFrame]:
    for item in items:
        if isinstance(item, Outage):
            _log.warning("facecue: %s", item.message)
        else:
            yield item
