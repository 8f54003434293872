"""Join a camera's tracks into visits, each of which lasts until nobody has been seen for a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from facecue.face import Face
from facecue.tracking.stillness import Stillness
from facecue.tracking.zones import zones_of
from facecue_common.polygons import Polygon

#: A face that is missed for up to this many seconds is still present.
_BLINK = 1
#: A face must be found in this share of the frames during its least duration.
_STEADY = 0.5
#: If someone is present when the frames break off, the visit waits this many seconds for them.
HOLD = 60


@dataclass(frozen=True)
class VisitRules:
    """Times are in seconds."""

    min_duration: float = 1
    cooldown: float = 10
    still_after: float = 60
    zones: Mapping[str, Polygon] = field(default_factory=dict)
    #: If there are any, only faces in one of these zones count.
    required_zones: Sequence[str] = ()


@dataclass
class Visit:
    #: When a face was first and last seen.
    first: float
    last: float
    most_faces: int = 0
    #: The zones entered so far, in that order.
    zones: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Sighting:
    first: float
    last: float
    zones: list[str]
    found: int = 0
    frames: int = 0
    present: bool = False


class Visits:
    """After each `see`, `visit` is the open visit, if any."""

    def __init__(self, rules: VisitRules) -> None:
        self._rules, self._stillness = rules, Stillness(rules.still_after)
        self._sightings: dict[int | None, _Sighting] = {}
        self._time = self._quiet_since = 0.0
        self._held = False
        self.visit: Visit | None = None

    @property
    def present(self) -> list[list[str]]:
        """For each face that is present, its zones."""
        return [sighting.zones for sighting in self._sightings.values() if sighting.present]

    @property
    def may_start(self) -> bool:
        """Whether a face is waiting out the least duration."""
        return bool(self._sightings) and not self.visit

    def see(self, time: float, faces: Sequence[Face], width: int, height: int) -> list[Face]:
        """Take a frame's faces, and give those that are visitors."""
        self._time = time
        if self._held:
            self._held, self._quiet_since = False, time
        visitors = self._sight(time, faces, width, height)
        # A face that came within the cooldown belongs to the visit, though it counts only later.
        due = self._quiet_since + self._rules.cooldown
        if time > due and not any(sighting.first <= due for sighting in self._sightings.values()):
            self.visit = None
        if visitors:
            first = min(self._sightings[face.track].first for face in visitors)
            visit = self.visit = self.visit or Visit(first, time)
            visit.last = self._quiet_since = time
            visit.most_faces = max(visit.most_faces, len(visitors))
            entered = (zone for zones in self.present for zone in zones)
            visit.zones = list(dict.fromkeys([*visit.zones, *entered]))
        return visitors

    def break_off(self) -> float:
        """The frames have stopped. Gives the seconds after which to `end` if none has come."""
        self._held = bool(self.present)
        self._sightings.clear()
        left = self._quiet_since + self._rules.cooldown - self._time
        return max(left, HOLD if self._held else 0)

    def end(self) -> None:
        self.visit, self._held = None, False
        self._sightings.clear()

    def _sight(self, time: float, faces: Sequence[Face], width: int, height: int) -> list[Face]:
        rules, sightings, found = self._rules, self._sightings, []
        for face in self._stillness.alive(time, faces):
            zones = zones_of(rules.zones, face, width, height)
            if not rules.required_zones or set(zones) & set(rules.required_zones):
                sighting = sightings.setdefault(face.track, _Sighting(time, time, zones))
                sighting.last, sighting.zones, sighting.found = time, zones, sighting.found + 1
                found.append(face)
        # Or a rounded timestamp could make an alert a frame late.
        least = rules.min_duration - 0.002
        for track, sighting in list(sightings.items()):
            sighting.frames += 1
            if time - sighting.last > _BLINK:
                del sightings[track]
            elif not sighting.present and sighting.last - sighting.first >= least:
                sighting.present = sighting.found >= _STEADY * sighting.frames
                if not sighting.present:
                    del sightings[track]
        return [face for face in found if face.track in sightings and sightings[face.track].present]
