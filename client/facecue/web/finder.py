"""Find the faces in the picture files that a server is sent."""

import contextlib
import json
import multiprocessing
import signal
import threading
import traceback
import warnings
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Self

from facecue.detector import Detector
from facecue.pipeline import choose_model
from facecue.sinks.formats import result_record
from facecue.sinks.reports import Result
from facecue_common.errors import FacecueError, ServerError
from facecue_common.media.pictures import open_picture
from facecue_common.model_files import Model, load_model
from facecue_common.picture_calls import FaceQuery, StoppingError

#: How many different queries a worker keeps a detector for.
_DETECTORS = 16


class FaceFinder:
    """A `FindFaces` that gives each calling thread a worker process, started when first needed.

    Processes don't wait for one another's Python as threads do, and a file that crashes its
    decoder fails alone.

    Args:
        model: a model to use in place of the shipped one of its profile, and by default.
    """

    def __init__(self, model: Path | None = None) -> None:
        self._model = load_model(model) if model else None
        self._lock, self._closed = threading.Lock(), False
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []

    def __call__(self, file: bytearray, name: str, query: FaceQuery, most_pixels: int) -> str | int:
        worker = self._take()
        try:
            worker.pipe.send((name, query, most_pixels))
            worker.pipe.send_bytes(file)
            answer: str | int | FacecueError = worker.pipe.recv()
        except (EOFError, OSError):
            with self._lock:
                self._retire(worker)
            raise ServerError(
                "the worker died on this picture, perhaps for want of memory"
            ) from None
        with self._lock:
            self._idle.append(worker)
        if isinstance(answer, FacecueError):
            raise answer
        return answer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
            for worker in self._workers:
                worker.process.kill()
            while self._idle:
                self._retire(self._idle.pop())

    def _take(self) -> "_Worker":
        with self._lock:
            if self._closed:
                raise StoppingError
            while self._idle:
                if (worker := self._idle.pop()).process.is_alive():
                    return worker
                self._retire(worker)
            self._workers.add(worker := _Worker(self._model))
            return worker

    def _retire(self, worker: "_Worker") -> None:
        self._workers.remove(worker)
        worker.process.kill()
        worker.process.join()
        worker.pipe.close()


class _Worker:
    def __init__(self, model: Model | None) -> None:
        # Not forked, which is unsafe once gRPC has threads running.
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        with theirs:
            self.process = context.Process(target=_work, args=(theirs, model), daemon=True)
            self.process.start()


def _work(pipe: Any, own: Model | None) -> None:
    """Answer until the server closes the pipe or dies."""
    # These may reach the whole group, and the server lets the pictures in hand finish first.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    warnings.filterwarnings("ignore", module=r"PIL\.")

    @cache
    def model(profile: str | None) -> Model:
        return own if own and profile in (None, own.profile) else choose_model(profile, None)

    @lru_cache(_DETECTORS)
    def detector(query: FaceQuery) -> Detector:
        return Detector(**asdict(query), model=model(query.profile), threads=1)

    with contextlib.suppress(EOFError, OSError):
        while True:
            name, query, most_pixels = pipe.recv()
            pipe.send(_answer(detector, pipe.recv_bytes(), name, query, most_pixels))


def _answer(
    detector: Callable[[FaceQuery], Detector],
    file: bytes,
    name: str,
    query: FaceQuery,
    most_pixels: int,
) -> str | int | FacecueError:
    try:
        detect = detector(query).detect
        with open_picture(file) as picture:
            if (pixels := picture.size[0] * picture.size[1]) > most_pixels:
                return pixels
            image = picture.decode()
        result = Result(name, image.shape[1], image.shape[0], detect(image))
        return json.dumps(result_record(result)) + "\n"
    except FacecueError as error:
        return error
    except Exception as error:
        traceback.print_exc()
        return ServerError(f"detection failed: {error!r}")
