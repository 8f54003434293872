"""Put a config file's cameras, evidence and outlets together as one run."""

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any, Self

from facecue.run.config import RunConfig
from facecue.run.run import Run
from facecue.sinks.base import Sink, SinkMaker
from facecue.sinks.clips import Clips
from facecue.sinks.evidence import Evidence
from facecue.sinks.mqtt import Mqtt
from facecue.sinks.outlets import Outlet
from facecue.sinks.reports import Failure
from facecue.sinks.webhooks import Webhook
from facecue.source import Source
from facecue.watch.camera import CameraWatch
from facecue.watch.config import WatchConfig

#: Seconds for the events that still wait: after a stop, which Docker enforces in 10, and otherwise.
_HURRIED, _AT_LEISURE = 4, 60


def run_config(config: WatchConfig, sinks: Sequence[SinkMaker] = ()) -> RunConfig:
    cameras = config.cameras
    return RunConfig(
        [camera.source for camera in cameras],
        {"server": config.server, "threads": config.threads},
        detectors={camera.source: camera.detector for camera in cameras},
        certificates={each.source: each.certificate for each in cameras if each.certificate},
        sinks=sinks,
        events=True,
    )


class Watch:
    """A context manager. It closes the `outlets` that it is given, beside those of the config."""

    def __init__(
        self,
        config: WatchConfig,
        stop: threading.Event,
        outlets: Sequence[Outlet] = (),
        sinks: Sequence[SinkMaker] = (),
    ) -> None:
        self._config, self._stop, self._sinks = config, stop, sinks
        self._outlets, self._grace = list(outlets), _HURRIED
        self._cameras = {camera.source: camera for camera in config.cameras}
        self._watches: list[CameraWatch] = []

    def __enter__(self) -> Self:
        config, outlets = self._config, self._outlets
        names = [camera.name for camera in config.cameras]
        self._snapshots = Evidence(config.folder, names, "snapshots", config.snapshot_limits)
        self._clips = Evidence(config.folder, names, "clips", config.clip_limits)
        with contextlib.ExitStack() as stack:
            stack.callback(self._close_outlets)
            if config.broker:
                zones = {camera.name: list(camera.rules.zones) for camera in config.cameras}
                outlets.append(Mqtt(config.broker, zones))
            outlets += [Webhook(hook, number) for number, hook in enumerate(config.hooks, 1)]
            if config.metrics:
                from facecue.sinks.metrics import Metrics

                queued = [outlet for outlet in outlets if outlet.name]
                outlets.append(
                    Metrics(config.metrics, names, queued, [self._snapshots, self._clips])
                )
            stack.enter_context(self._snapshots)
            stack.enter_context(self._clips)
            work = run_config(config, [self._sink_for, *self._sinks])
            self._run = stack.enter_context(Run(work, self._stop))
            self._opened = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._opened.__exit__(*failure)

    def failures(self) -> Iterator[Failure]:
        """Watch until the stop, or until every source has ended."""
        yield from (report for report in self._run.reports() if isinstance(report, Failure))
        if not self._stop.is_set():
            self._grace = _AT_LEISURE

    @property
    def any_down(self) -> bool:
        return any(watch.down for watch in self._watches)

    def _sink_for(self, source: Source) -> Sink:
        camera, rules = self._cameras[source], self._config.clips
        clips = Clips(self._clips, camera.name, rules, camera.rules.min_duration) if rules else None
        self._watches.append(watch := CameraWatch(camera, self._snapshots, clips, self._outlets))
        return watch

    def _close_outlets(self) -> None:
        deadline = time.monotonic() + self._grace
        # Side by side, so that one that hangs takes no time from the others.
        closing = [
            threading.Thread(target=o.close, args=(deadline,), daemon=True) for o in self._outlets
        ]
        for thread in closing:
            thread.start()
        for thread in closing:
            thread.join()
