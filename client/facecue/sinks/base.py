"""What a run asks of the things that save, show or send a video's frames."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

from facecue.sinks.reports import Event, Failure, Result
from facecue.source import Source
from facecue.video.taps import Copied
from facecue_common.media.decoding import VideoFrame
from facecue_common.targets import Targets


@dataclass(frozen=True, slots=True)
class Searched:
    """A frame with what was found in it. Its pixels are converted only if a sink asks for them."""

    frame: VideoFrame
    result: Result
    #: Where attention pointed.
    targets: Targets


class Sink:
    """Serves one video or live source, on the thread that searches it. The run closes it."""

    def frame(self, searched: Searched) -> None:
        """A frame has been searched."""

    def event(self, event: Event) -> None:
        """A track has started or ended. This follows the frame, and precedes the event's report."""

    def failure(self, failure: Failure) -> None:
        """The source has failed or, if it is live, has a break."""

    def arrival(self) -> None:
        """A live frame has come, to be searched or not. This is on the thread that reads it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        pass


class Recorder(Sink):
    """A sink that also gets a live source's frames as they come, whatever the search is doing.

    These two methods are called on a thread of their own.
    """

    def capture(self, frame: VideoFrame) -> None:
        """A frame has come. It may be searched later, or never."""

    def cut(self) -> None:
        """The source is down, or the run is ending."""


class PacketSink(Sink):
    """A sink that also gets a live source's video as it was coded."""

    def packet(self, packet: Copied) -> None:
        """A packet has come. This is on the thread that reads the source, so it must be quick."""


SinkMaker: TypeAlias = Callable[[Source], Sink]
