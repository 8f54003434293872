"""What `facecue watch` counts, for Prometheus."""

import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    start_http_server,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from facecue.sinks.evidence import Evidence
from facecue.sinks.outlets import Alert, CameraState, Outlet
from facecue.sinks.reports import Result
from facecue.sinks.webhooks import EVENTS
from facecue_common.connection import Endpoint
from facecue_common.errors import SettingError
from facecue_common.listening import cause_of

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)


class Metrics(Outlet, Collector):
    def __init__(
        self,
        endpoint: Endpoint,
        cameras: Iterable[str],
        outlets: Sequence[Outlet],
        evidence: Sequence[Evidence],
    ) -> None:
        self._outlets, self._evidence = outlets, evidence
        registry, by = CollectorRegistry(), ["camera"]
        ProcessCollector(registry=registry)
        registry.register(self)
        self._up = Gauge("facecue_camera_up", "Whether it is searched", by, registry=registry)
        self._faces = Gauge("facecue_camera_faces", "Faces present", by, registry=registry)
        self._frames = Counter("facecue_camera_frames", "Frames searched", by, registry=registry)
        self._skipped = Gauge("facecue_camera_skipped", "Frames skipped", by, registry=registry)
        self._events = Counter("facecue_events", "Events", [*by, "event"], registry=registry)
        self._delay = Histogram(
            "facecue_camera_delay_seconds",
            "From a frame's arrival to its faces",
            by,
            registry=registry,
            buckets=_SECONDS,
        )
        for camera in cameras:
            self.state(camera, CameraState())
            for event in EVENTS:
                self._events.labels(camera, event)
        try:
            self._http, _ = start_http_server(endpoint.port, endpoint.host, registry)
        except OSError as error:
            raise SettingError(f"metrics: can't serve on {endpoint}: {cause_of(error)}") from error

    def alert(self, alert: Alert) -> None:
        self._events.labels(alert["camera"], alert["event"]).inc()

    def state(self, camera: str, state: CameraState) -> None:
        self._up.labels(camera).set(state.up)
        self._faces.labels(camera).set(state.count)

    def searched(self, result: Result) -> None:
        self._frames.labels(result.source).inc()
        if result.utc:
            self._skipped.labels(result.source).set(result.skipped or 0)
            arrived = datetime.fromisoformat(result.utc).timestamp()
            self._delay.labels(result.source).observe(time.time() - arrived)

    def collect(self) -> Iterator[Metric]:
        waiting = GaugeMetricFamily("facecue_events_waiting", "Events queued", labels=["outlet"])
        dropped = CounterMetricFamily("facecue_events_dropped", "Events lost", labels=["outlet"])
        unsaved = CounterMetricFamily("facecue_unsaved", "Files not written", labels=["kind"])
        for outlet in self._outlets:
            waiting.add_metric([outlet.name], outlet.waiting)
            dropped.add_metric([outlet.name], outlet.dropped)
        for evidence in self._evidence:
            unsaved.add_metric([evidence.kind], evidence.unsaved)
        yield from (waiting, dropped, unsaved)

    def close(self, deadline: float) -> None:
        self._http.shutdown()
        self._http.server_close()
