"""The start and end of each track, and the best picture of it."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from facecue.sinks.crops import crop, quality
from facecue.sinks.events import Event
from facecue.sinks.result import Result
from facecue_common.arrays import Image


class TrackLog:
    """Follows one source's open tracks. `keep` is given the best crop of each that ends."""

    def __init__(self, keep: Callable[[Event, Image], None] | None = None) -> None:
        self._keep = keep
        self._last: dict[int | None, Event] = {}
        self._best: dict[int | None, tuple[float, Event, Image]] = {}

    def see(self, seen: Result, image: Image) -> list[Event]:
        """Note a frame's faces, and give the starts among them."""
        starts = []
        for face in seen.faces:
            where = (seen.source, seen.width, seen.height, [face], seen.frame, seen.time)
            sighting = Event(*where, utc=seen.utc)
            if face.track not in self._last:
                starts.append(sighting)
            self._last[face.track] = sighting
            if self._keep:
                worth = quality(image, face)
                if face.track not in self._best or worth > self._best[face.track][0]:
                    self._best[face.track] = (worth, sighting, crop(image, face).copy())
        return starts

    def end(self, tracks: Iterable[int]) -> list[Event]:
        ended = [track for track in tracks if track in self._last]
        if self._keep:
            for track in ended:
                self._keep(*self._best.pop(track)[1:])
        return [replace(self._last.pop(track), event="end") for track in ended]
