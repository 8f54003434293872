"""Turn one camera's frames into events, each with its evidence."""

import math
import threading
from collections.abc import Generator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from facecue.face import Face
from facecue.sinks.base import PacketSink, Searched
from facecue.sinks.clips import Clips
from facecue.sinks.evidence import Evidence
from facecue.sinks.outlets import CameraState, Outlet
from facecue.sinks.pictures import encode_picture
from facecue.sinks.quality import BestCrop
from facecue.sinks.reports import Failure
from facecue.tracking.visits import Visit, Visits
from facecue.video.copying import stored_packets
from facecue.video.taps import Copied
from facecue.watch.config import Camera

#: A camera that has had no frame searched after this many seconds is reported as down.
_START_SECONDS = 15
#: A better crop is looked for this many seconds apart, because that takes the frame's pixels.
_CROP_SECONDS = 0.3
#: A file's packets are read this many seconds ahead of its frames, which may come in another order.
_READ_AHEAD = 0.5


class CameraWatch(PacketSink):
    """While no frames come, a timer stands in for them; so a lock guards all but the packets."""

    def __init__(
        self, camera: Camera, snapshots: Evidence, clips: Clips | None, outlets: Sequence[Outlet]
    ) -> None:
        self._camera, self._snapshots, self._clips, self._outlets = (
            camera,
            snapshots,
            clips,
            outlets,
        )
        self._visits, self._lock = Visits(camera.rules), threading.Lock()
        self._timer: threading.Timer | None = None
        self._state = CameraState()
        #: Whether the latest of the `down` and `up` events was a `down`.
        self.down = False
        self._heard = False
        self._stored: Generator[Copied, None, None] | None = None
        self._read_until = -math.inf
        # The open visit: its name, its snapshot, its best crop, and when it was last seen.
        self._name, self._named_at = "", datetime.fromtimestamp(0, UTC)
        self._snapshot: str | None = None
        self._best, self._cropped_at = BestCrop(), -math.inf
        self._last_utc: str | None = None

    def __enter__(self) -> Self:
        if self._camera.source.live:
            with self._lock:
                self._set_timer(_START_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._set_timer(None)
            self._end_now()
            self._tell_state(False)
        if self._stored:
            self._stored.close()

    def arrival(self) -> None:
        self._heard = True

    def packet(self, packet: Copied) -> None:
        if self._clips:
            self._clips.add(packet)

    def frame(self, searched: Searched) -> None:
        frame, result = searched.frame, searched.result
        moment = frame.arrived if result.live and frame.arrived else frame.time
        with self._lock:
            self._set_timer(None)
            if self.down:
                self.down = False
                self._tell("up", _iso(datetime.now(UTC)))
            if self._clips and not result.live:
                self._read_file(moment + _READ_AHEAD)
            before = self._visits.visit
            visitors = self._visits.see(frame.time, result.faces, result.width, result.height)
            visit = self._visits.visit
            if before and visit is not before:
                self._end(before)
            if visit and visit is not before:
                self._start(visit, visitors, searched, moment)
            if self._visits.may_start:
                # With a server, frames are decoded here on demand and from their key frame. Doing
                # that now leaves one frame to decode for the snapshot, which the alert waits for.
                _ = frame.picture
            if visitors:
                self._last_utc = result.utc
                self._offer_crops(visitors, searched)
            if visit and self._clips:
                self._clips.extend(moment if visitors else None)
            self._tell_state(True)
        for outlet in self._outlets:
            outlet.searched(result)

    def failure(self, failure: Failure) -> None:
        with self._lock:
            self._go_down(failure.error)

    def _go_down(self, cause: str) -> None:
        if not self.down:
            self.down = True
            self._set_timer(self._visits.break_off())
            self._tell("down", _iso(datetime.now(UTC)), cause=cause)
            self._tell_state(False)

    def _set_timer(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if seconds is None else threading.Timer(seconds, self._time_is_up)
        if self._timer:
            self._timer.daemon = True
            self._timer.start()

    def _time_is_up(self) -> None:
        with self._lock:
            if threading.current_thread() is not self._timer:
                return
            if self.down:
                self._end_now()
                self._tell_state(False)
            elif self._heard:
                self._go_down("its frames come, but the attention server has not been reached")
            else:
                self._go_down("no picture has come yet")

    def _read_file(self, until: float) -> None:
        camera = self._camera
        self._stored = self._stored or stored_packets(camera.source.location, camera.certificate)
        while self._read_until < until and (packet := next(self._stored, None)):
            self._read_until = packet.moment
            self.packet(packet)

    def _start(self, visit: Visit, visitors: list[Face], searched: Searched, moment: float) -> None:
        frame, result, camera = searched.frame, searched.result, self._camera.name
        first_seen = moment - (frame.time - visit.first)
        began = datetime.fromtimestamp(first_seen, UTC) if result.live else datetime.now(UTC)
        # A file's visits may follow one another within a millisecond.
        self._named_at = max(began, self._named_at + timedelta(milliseconds=1))
        self._name = _iso(self._named_at).replace("-", "").replace(":", "")
        jpeg = bytes(encode_picture(".jpg", frame.image))
        self._snapshot = self._snapshots.save(camera, f"{self._name}.jpg", jpeg)
        for outlet in self._outlets:
            outlet.snapshot(camera, jpeg)
        self._tell(
            "start",
            _iso(began) if result.live else None,
            id=f"{camera}-{self._name}",
            time=round(visit.first, 3),
            zones=visit.zones,
            snapshot=self._snapshot,
            width=result.width,
            height=result.height,
            faces=[face.to_record() for face in visitors],
        )
        self._best, self._cropped_at = BestCrop(), -math.inf
        if self._clips:
            self._clips.begin(self._name, first_seen, (result.width, result.height))

    def _offer_crops(self, visitors: list[Face], searched: Searched) -> None:
        if searched.frame.time - self._cropped_at >= _CROP_SECONDS:
            self._cropped_at = searched.frame.time
            for face in visitors:
                self._best.offer(face, lambda: searched.frame.image)

    def _end_now(self) -> None:
        if visit := self._visits.visit:
            self._visits.end()
            self._end(visit)

    def _end(self, visit: Visit) -> None:
        camera, crop = self._camera.name, None
        if self._best.image is not None:
            jpeg = encode_picture(".jpg", self._best.image)
            crop = self._snapshots.save(camera, f"{self._name}-face.jpg", jpeg)
        self._tell(
            "end",
            self._last_utc,
            id=f"{camera}-{self._name}",
            time=round(visit.last, 3),
            duration=round(visit.last - visit.first, 3),
            zones=visit.zones,
            most_faces=visit.most_faces,
            snapshot=self._snapshot,
            crop=crop,
            clip=self._clips.finish() if self._clips else None,
        )

    def _tell(self, event: str, utc: str | None, **fields: Any) -> None:
        alert = {"event": event, "camera": self._camera.name, "utc": utc, **fields}
        for outlet in self._outlets:
            outlet.alert(alert)

    def _tell_state(self, up: bool) -> None:
        present = self._visits.present
        zones = {zone: sum(zone in own for own in present) for zone in self._camera.rules.zones}
        state = CameraState(up, self._visits.visit is not None, len(present), zones)
        if state != self._state:
            self._state = state
            for outlet in self._outlets:
                outlet.state(self._camera.name, state)


def _iso(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
