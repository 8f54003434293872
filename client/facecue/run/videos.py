"""Work through one video file or live source, and save what is wanted of it."""

import contextlib
import logging
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, takewhile

from facecue.blur.hiding import hide
from facecue.blur.videos import covered_frames
from facecue.detector import Detector
from facecue.drawing import annotate
from facecue.face import Face
from facecue.run.saving import Saving
from facecue.run.sources import Kind, Source
from facecue.sinks.events import Event
from facecue.sinks.outputs import write_picture
from facecue.sinks.recordings import Record, live_recording, recording
from facecue.sinks.result import Result
from facecue.sinks.shelf import Shelf, live_path
from facecue.sinks.track_log import TrackLog
from facecue.tracking.sequence import TrackedFrame, Tracking
from facecue.video.files import open_video
from facecue.video.live import LiveSource, Outage
from facecue.web.screens import Screen
from facecue_common.arrays import Image
from facecue_common.errors import InputError
from facecue_common.media.decoding import VideoFrame

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VideoJob:
    """One source's work. It ends early, with its files closed, once `stop` is set."""

    source: Source
    name: str
    detector: Detector
    saving: Saving
    shelf: Shelf
    stop: threading.Event
    screen: Screen | None = None

    def reports(self) -> Generator[Result, None, None]:
        """A result for each frame, outage or failure, and the start and end of each track."""
        status = ("ended", "")
        if self.screen:
            self.screen.name = self.name
            self.screen.say("waiting")
        try:
            if self.source.kind is Kind.LIVE:
                yield from self._live()
            else:
                yield from self._blurred() if self.saving.blur else self._file()
        except InputError as error:
            message = str(error) if self.source.name in str(error) else f"{self.name}: {error}"
            status = ("down", message)
            yield Result(self.name, error=message)
        if self.screen:
            self.screen.say(*status)

    @property
    def _threads(self) -> int | None:
        return self.detector.pipeline.settings.threads

    def _file(self) -> Iterator[Result]:
        with (
            open_video(self.source.location, self._threads, bool(self.saving.out)) as frames,
            Tracking[VideoFrame](self.detector.pipeline, self.detector.new_stats()) as tracking,
        ):
            yield from self._follow(takewhile(lambda _: not self.stop.is_set(), frames), tracking)

    def _live(self) -> Iterator[Result]:
        pipeline, stats = self.detector.pipeline, self.detector.new_stats()
        with (
            LiveSource(
                self.source.location, self._threads, bool(self.saving.out), self.stop
            ) as live,
            Tracking[VideoFrame](pipeline, stats, live=True) as tracking,
        ):
            items, outages = iter(live), list[Outage]()

            def until_outage() -> Iterator[VideoFrame]:
                for item in items:
                    if isinstance(item, Outage):
                        outages.append(item)
                        return
                    yield item

            yield from self._follow(until_outage(), tracking)
            while outages:
                message = outages.pop().message
                if self.screen:
                    self.screen.say("down", message)
                yield Result(self.name, error=message)
                frames = until_outage()
                if first := next(frames, None):
                    _log.warning("facecue: %s is up", self.name)
                    yield from self._follow(chain([first], frames), tracking)

    def _follow(
        self, frames: Iterable[VideoFrame], tracking: Tracking[VideoFrame]
    ) -> Iterator[Result]:
        """Report an unbroken run of frames; its tracks and its recording end with it."""
        log = TrackLog(self._save_crop if self.saving.crops else None)
        record, started = None, None
        with contextlib.ExitStack() as outputs:
            try:
                for tracked in _tracked(frames, tracking):
                    frame = tracked.tag
                    if self.screen:
                        started = started or time.monotonic() - frame.time
                        if frame.arrived is None:
                            time.sleep(min(max(started + frame.time - time.monotonic(), 0), 1))
                        self.screen.show(tracked)
                    yield (result := self._result(frame, tracked.faces))
                    yield from log.end(tracked.ended) + log.see(result, frame.image)
                    if self.saving.out:
                        record = record or outputs.enter_context(self._recording(frame))
                        record(frame, annotate(frame.image, tracked.faces))
            except Exception:
                yield from log.end(tracking.end_tracks())
                raise
            yield from log.end(tracking.end_tracks())

    def _blurred(self) -> Iterator[Result]:
        with contextlib.ExitStack() as outputs:
            covered = covered_frames(self.detector, self.source.location, self.stop)
            record = None
            for frame, faces, boxes in outputs.enter_context(contextlib.closing(covered)):
                record = record or outputs.enter_context(self._recording(frame))
                record(frame, hide(frame.image, boxes))
                yield self._result(frame, faces)

    def _recording(self, first: VideoFrame) -> contextlib.AbstractContextManager[Record]:
        if first.arrived is not None and self.saving.out:
            return live_recording(self.saving.out, self.source, self.shelf, self._threads)
        return recording(self.saving.copy_of(self.source), first, self._threads, self.saving.blur)

    def _save_crop(self, best: Event, image: Image) -> None:
        assert self.saving.crops
        tag = f"-track{best.faces[0].track}"
        if best.utc:
            path = live_path(self.saving.crops, self.source, best.utc, f"{tag}.jpg")
            write_picture(path, image)
            self.shelf.add(path)
        else:
            write_picture(self.saving.crops.path_for(self.source, ".jpg", tag), image)

    def _result(self, frame: VideoFrame, faces: list[Face]) -> Result:
        height, width = frame.image.shape[:2]
        where = (frame.number, round(frame.time, 6))
        return Result(self.name, width, height, faces, *where, skipped=frame.skipped, utc=frame.utc)


def _tracked(
    frames: Iterable[VideoFrame], tracking: Tracking[VideoFrame]
) -> Iterator[TrackedFrame[VideoFrame]]:
    """Each frame's result, those in flight too if the file then turns out to be damaged."""
    remaining = iter(frames)
    while True:
        try:
            frame = next(remaining, None)
        except InputError:
            yield from tracking.flush()
            raise
        if frame is None:
            break
        yield from tracking.push(frame.image, frame)
    yield from tracking.flush()
