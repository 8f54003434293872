"""Take one source's frames through the detector and the filters to its sinks."""

from collections.abc import Iterable, Iterator, Sequence

from facecue.face import Face
from facecue.run.config import Filter, filtered
from facecue.run.track_log import TrackLog
from facecue.sinks.base import Searched, Sink
from facecue.sinks.reports import Event, Report, Result
from facecue.source import Source
from facecue.tracking.sequence import TrackedFrame, VideoSearch, as_stored
from facecue_common.media.decoding import VideoFrame


def frame_result(source: Source, frame: VideoFrame, faces: list[Face], skipped: int = 0) -> Result:
    width, height = frame.size
    live = (True, skipped, frame.utc) if source.live else (False, None, None)
    return Result(source.name, width, height, faces, frame.number, round(frame.time, 6), *live)


class Follower:
    """Each method gives the reports that are due: results, and the starts and ends of tracks."""

    def __init__(
        self,
        source: Source,
        tracking: VideoSearch[VideoFrame],
        filters: Sequence[Filter],
        sinks: Sequence[Sink],
    ) -> None:
        self._source, self.search, self._filters, self._sinks = source, tracking, filters, sinks
        self._log = TrackLog()
        #: How many frames have had a result.
        self.searched = 0

    def push(self, frame: VideoFrame) -> Iterator[Report]:
        return self.pass_on(self.search.push(frame, frame))

    def end_tracks(self) -> Iterator[Event]:
        return self._announce(self._log.end(self.search.end_tracks()))

    def pass_on(self, frames: Iterable[TrackedFrame[VideoFrame]]) -> Iterator[Report]:
        for tracked in map(as_stored, frames):
            frame, source = tracked.tag, self._source
            result = frame_result(source, frame, tracked.faces, frame.number - self.searched)
            result = filtered(self._filters, source, result)
            self.searched += 1
            # Before the sinks, so that encoding adds nothing to a result's delay.
            yield result
            searched = Searched(frame, result, tracked.targets)
            for sink in self._sinks:
                sink.frame(searched)
            yield from self._announce(self._log.end(tracked.ended) + self._log.see(result))

    def _announce(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            for sink in self._sinks:
                sink.event(event)
            yield event
