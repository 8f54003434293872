"""The video files that a run writes."""

import contextlib
import threading
from collections import deque
from typing import NamedTuple

from facecue.drawing import annotate
from facecue.face import Face
from facecue.sinks.base import Recorder, Searched, Sink
from facecue.sinks.outputs import OutputFolder, copy_name, live_name
from facecue.sinks.reports import Failure
from facecue.sinks.retention import Retention
from facecue.source import Source
from facecue_common.arrays import Image
from facecue_common.atomic import OutputError, writing
from facecue_common.media.decoding import VideoFrame
from facecue_common.media.encoding import Encoder

#: Seconds in one file of a live recording.
PIECE = 60
#: A live frame waits for its own boxes for at most this many seconds, and frames.
_WAIT_SECONDS, _WAIT_FRAMES = 0.5, 30
#: Boxes are drawn on later frames that were not searched, for at most this many seconds.
_BOX_SECONDS = 3


class VideoCopy:
    """A file's copy, which stays a draft unless it is kept."""

    def __init__(self, folder: OutputFolder, source: Source, threads: int | None) -> None:
        self._folder, self._source, self._threads = folder, source, threads
        self._name = copy_name(source, folder.blurred)
        self._draft = folder.drafts.path(self._name)
        self._file: Encoder | None = None

    def write(self, frame: VideoFrame, image: Image) -> None:
        """Write an image in a frame's place."""
        with writing(self._folder.folder / self._name):
            self._file = self._file or Encoder(self._draft, frame, self._threads)
            self._file.write(frame, image)

    def keep(self, whole: bool) -> None:
        if self._file and self._file.frames:
            file, self._file = self._file, None
            with writing(self._folder.folder / self._name):
                file.close()
            self._folder.keep(self._source, self._name, whole=whole)

    def close(self) -> None:
        if self._file:
            # The file is being thrown away because of an error that matters more.
            with contextlib.suppress(Exception):
                self._file.close()
        self._draft.unlink(missing_ok=True)


class AnnotatedCopy(Sink):
    """What there is of the copy is kept if the run is stopped or the input is damaged."""

    def __init__(self, copy: VideoCopy, stop: threading.Event) -> None:
        self._copy, self._stop = copy, stop

    def frame(self, searched: Searched) -> None:
        self._copy.write(searched.frame, annotate(searched.frame.image, searched.result.faces))

    def __exit__(self, *failure: object) -> None:
        with contextlib.closing(self._copy):
            if not isinstance(failure[1], OutputError):
                self._copy.keep(whole=failure[1] is None and not self._stop.is_set())


class _Found(NamedTuple):
    number: int
    time: float
    faces: list[Face]


class LiveRecording(Recorder):
    """Annotated files of about a minute, each named by the time of its start."""

    def __init__(
        self, folder: OutputFolder, source: Source, retention: Retention, threads: int | None
    ) -> None:
        self._folder, self._source = folder, source
        self._retention, self._threads = retention, threads
        self._waiting: deque[VideoFrame] = deque()
        #: Filled by the search's thread.
        self._found: deque[_Found] = deque()
        self._searched, self._drawn = -1, _Found(-1, 0, [])
        self._file: Encoder | None = None
        self._name, self._started = "", 0.0

    def frame(self, searched: Searched) -> None:
        frame = searched.frame
        self._found.append(_Found(frame.number, frame.time, searched.result.faces))
        self._searched = frame.number

    def failure(self, failure: Failure) -> None:
        self._found.append(_Found(self._searched + 1, 0, []))

    def capture(self, frame: VideoFrame) -> None:
        waiting = self._waiting
        waiting.append(frame)
        while waiting and (
            waiting[0].number <= self._searched
            or frame.time - waiting[0].time > _WAIT_SECONDS
            or len(waiting) > _WAIT_FRAMES
        ):
            self._write(waiting.popleft())

    def cut(self) -> None:
        try:
            while self._waiting:
                self._write(self._waiting.popleft())
        finally:
            self._end_piece()

    def _write(self, frame: VideoFrame) -> None:
        file = self._file
        if file and (
            frame.time - self._started >= PIECE
            or file.size >= self._retention.piece_bytes
            or not file.holds(frame)
        ):
            self._end_piece()
        if not self._name:
            self._retention.make_room()
            self._name = self._folder.begin(
                self._source, live_name(self._source, frame.utc, ".mp4")
            )
            self._started = frame.time
        with writing(path := self._folder.folder / self._name):
            self._file = self._file or Encoder(path, frame, self._threads, live=True)
            self._file.write(frame, annotate(frame.image, self._faces_for(frame)))

    def _faces_for(self, frame: VideoFrame) -> list[Face]:
        """Those of the latest frame searched, up to this one."""
        while self._found and self._found[0].number <= frame.number:
            self._drawn = self._found.popleft()
        return self._drawn.faces if frame.time - self._drawn.time <= _BOX_SECONDS else []

    def _end_piece(self) -> None:
        file, name, self._file, self._name = self._file, self._name, None, ""
        try:
            if file:
                with writing(self._folder.folder / name):
                    file.close()
        finally:
            if name:
                self._folder.finish(self._source, name)
                self._retention.add(self._folder, name)
