"""Save the best picture of each track."""

from facecue.sinks.base import Searched, Sink
from facecue.sinks.outputs import OutputFolder, live_name, output_name
from facecue.sinks.pictures import encode_picture
from facecue.sinks.quality import BestCrop
from facecue.sinks.reports import Event
from facecue.sinks.retention import Retention
from facecue.source import Source


class TrackCrops(Sink):
    def __init__(self, folder: OutputFolder, source: Source, retention: Retention) -> None:
        self._folder, self._source, self._retention = folder, source, retention
        self._best: dict[int | None, BestCrop] = {}
        self._taken_at: dict[int | None, str | None] = {}

    def frame(self, searched: Searched) -> None:
        for face in searched.result.faces:
            best = self._best.setdefault(face.track, BestCrop())
            wider, higher = searched.frame.squeeze
            if best.offer(face.scaled(1 / wider, 1 / higher), lambda: searched.frame.shown):
                self._taken_at[face.track] = searched.result.utc

    def event(self, event: Event) -> None:
        if event.kind != "end" or not (best := self._best.pop(event.face.track, None)):
            return
        assert best.image is not None
        source, tag = self._source, f"-track{event.face.track}"
        utc = self._taken_at.pop(event.face.track)
        if source.live:
            name = live_name(source, utc, f"{tag}.jpg")
        else:
            name = output_name(source, ".jpg", tag)
        name = self._folder.save(source, name, encode_picture(name, best.image))
        if source.live:
            self._retention.add(self._folder, name)
