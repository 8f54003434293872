"""Find what to hide on every frame of a video file."""

import contextlib
import threading
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, takewhile

from facecue.blur.bridging import bridged
from facecue.blur.hiding import Box
from facecue.blur.search import search
from facecue.detector import Detector
from facecue.face import Face
from facecue.video.files import open_video
from facecue_common.arrays import Image
from facecue_common.cores import usable_cores
from facecue_common.media.decoding import VideoFrame

#: More searches at once than this would mostly hold memory.
_MOST_WORKERS = 8


def covered_frames(
    detector: Detector, path: str, stop: threading.Event
) -> Generator[tuple[VideoFrame, list[Face], list[Box]], None, None]:
    """Each frame with its sound, the faces found on it, and the boxes to hide, until `stop`."""
    threads = detector.pipeline.settings.threads
    workers = min(threads or usable_cores(), _MOST_WORKERS)
    # The search runs seconds ahead. Decoding twice costs less than keeping those frames.
    with (
        open_video(path, threads, quiet=True) as ahead,
        open_video(path, threads, sound=True) as frames,
        contextlib.closing(_searched(detector, ahead, workers)) as found,
    ):
        first = next(frames)
        covers = bridged(takewhile(lambda _: not stop.is_set(), found), float(first.footage.rate))
        for (faces, boxes), frame in zip(covers, chain([first], frames), strict=False):
            # After a stop, the frames that remain lack the search's look ahead.
            if stop.is_set():
                return
            yield frame, faces, boxes


def _searched(
    detector: Detector, frames: Iterable[VideoFrame], workers: int
) -> Generator[list[Face], None, None]:
    running: deque[Future[list[Face]]] = deque()
    with ThreadPoolExecutor(workers, "facecue-blur") as pool:
        for frame in frames:
            running.append(pool.submit(_search, detector, frame.shown, frame.squeeze))
            if len(running) >= workers:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def _search(detector: Detector, shown: Image, squeeze: tuple[float, float]) -> list[Face]:
    faces = search(detector, shown)
    return faces if squeeze == (1, 1) else [face.scaled(*squeeze) for face in faces]
