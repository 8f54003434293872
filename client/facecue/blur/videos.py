"""Find what to hide on every frame of a video file."""

import contextlib
import threading
from collections.abc import Generator, Iterable
from itertools import chain, takewhile

from facecue.blur.bridging import bridged
from facecue.blur.hiding import Box
from facecue.detector import Detector
from facecue.face import Face
from facecue.video.files import open_video
from facecue_common.arrays import Image
from facecue_common.cores import usable_cores
from facecue_common.media.decoding import VideoFrame
from facecue_common.parallel import map_in_order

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
    ):
        first = next(frames)
        # Tracks are bridged at the first frame's size, so that they survive a change of size.
        with contextlib.closing(_searched(detector, ahead, first.size, workers)) as found:
            wanted = takewhile(lambda _: not stop.is_set(), found)
            covers = bridged(wanted, float(first.footage.rate))
            for (faces, boxes), frame in zip(covers, chain([first], frames), strict=False):
                # After a stop, the frames that remain lack the search's look ahead.
                if stop.is_set():
                    return
                if frame.size != first.size:
                    wider, higher = _ratios(frame.size, first.size)
                    faces = [face.scaled(wider, higher) for face in faces]
                    boxes = [(x * wider, y * higher, w * wider, h * higher) for x, y, w, h in boxes]
                yield frame, faces, boxes


def _searched(
    detector: Detector, frames: Iterable[VideoFrame], size: tuple[int, int], workers: int
) -> Generator[list[Face], None, None]:
    shown = ((frame.shown, _ratios(size, frame.shown_size)) for frame in frames)
    return map_in_order(lambda each: _search(detector, *each), shown, workers)


def _search(detector: Detector, shown: Image, ratios: tuple[float, float]) -> list[Face]:
    faces = detector.detect(shown)
    return faces if ratios == (1, 1) else [face.scaled(*ratios) for face in faces]


def _ratios(size: tuple[int, int], other: tuple[int, int]) -> tuple[float, float]:
    return size[0] / other[0], size[1] / other[1]
