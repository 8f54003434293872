"""Save the best picture of each track."""

from typing import NamedTuple

from facecue.sinks.base import Searched, Sink
from facecue.sinks.crops import crop, quality
from facecue.sinks.outputs import OutputFolder, live_name, output_name
from facecue.sinks.pictures import encode_picture
from facecue.sinks.reports import Event
from facecue.sinks.retention import Retention
from facecue.source import Source
from facecue_common.arrays import Image


class _Best(NamedTuple):
    quality: float
    image: Image
    utc: str | None


class TrackCrops(Sink):
    def __init__(self, folder: OutputFolder, source: Source, retention: Retention) -> None:
        self._folder, self._source, self._retention = folder, source, retention
        self._best: dict[int | None, _Best] = {}

    def frame(self, searched: Searched) -> None:
        for face in searched.result.faces:
            image, best = searched.frame.image, self._best.get(face.track)
            worth = quality(image, face)
            if not best or worth > best.quality:
                self._best[face.track] = _Best(worth, crop(image, face).copy(), searched.result.utc)

    def event(self, event: Event) -> None:
        if event.kind != "end" or not (best := self._best.pop(event.face.track, None)):
            return
        source, tag = self._source, f"-track{event.face.track}"
        if source.live:
            name = live_name(source, best.utc, f"{tag}.jpg")
        else:
            name = output_name(source, ".jpg", tag)
        name = self._folder.save(source, name, encode_picture(name, best.image))
        if source.live:
            self._retention.add(self._folder, name)
