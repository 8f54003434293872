"""What all the sources of a run share."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from facecue.detector import Detector
from facecue.run.config import RunConfig
from facecue.sinks.outputs import OutputFolder
from facecue.sinks.retention import Retention
from facecue.source import Source

#: Seconds that a thread gets to close its files after a stop: a dead link is found within 8.
GRACE = 10


@dataclass(frozen=True)
class Context:
    config: RunConfig
    stop: threading.Event
    #: Gives the run's one detector, once its server has been reached.
    detector: Callable[[], Detector]
    #: The most threads for decoding or encoding one source.
    threads: int | None
    out: OutputFolder | None
    crops: OutputFolder | None
    retention: Retention
    #: The sources whose blurred copies have kept their sound.
    with_sound: list[Source] = field(default_factory=list)
