"""The start and end of each track."""

from collections.abc import Iterable

from facecue.sinks.reports import Event, Result


class TrackLog:
    """Remembers where each of one source's open tracks was last seen."""

    def __init__(self) -> None:
        self._ends: dict[int | None, Event] = {}

    def see(self, seen: Result) -> list[Event]:
        """Note a frame's faces, and give the starts among them."""
        starts = [Event("start", face, seen) for face in seen.faces if face.track not in self._ends]
        self._ends |= {face.track: Event("end", face, seen) for face in seen.faces}
        return starts

    def end(self, tracks: Iterable[int]) -> list[Event]:
        return [self._ends.pop(track) for track in tracks if track in self._ends]
