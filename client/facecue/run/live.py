"""Work on a camera or a stream, through its breaks and those of the server."""

import contextlib
import logging
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from facecue.latest import LatestQueue
from facecue.link.base import Server
from facecue.run.context import GRACE, Context
from facecue.run.following import Follower
from facecue.run.videos import failed, follow_file, following, saving
from facecue.sinks.base import PacketSink, Recorder, Sink
from facecue.sinks.reports import Report
from facecue.source import Kind, Source
from facecue.video.live import LiveSource, Outage
from facecue.video.searching import pushed
from facecue.video.taps import Copied
from facecue_common.media.decoding import VideoFrame

#: While the server is lost, tracks last this many seconds: about as long as a hidden face's.
_TRACK_SECONDS = 1

_log = logging.getLogger(__name__)


def read_live(source: Source, context: Context, sinks: Sequence[Sink]) -> Iterator[Report]:
    with _opened(source, context, sinks) as live:
        items, down = iter(live), False
        while isinstance(first := next(items, None), Outage):
            down = True
            yield failed(source, first.message, sinks)
        if first is None:
            return
        if down:
            _log.warning("facecue: %s is up", source.name)
        items = chain([first], items)
        if live.whole:
            frames = (item for item in items if isinstance(item, VideoFrame))
            results = partial(pushed, frames=frames, stop=context.stop)
            yield from follow_file(replace(source, kind=Kind.VIDEO), results, context, sinks)
            return
        with contextlib.ExitStack() as stack:
            sinks = [*sinks, *stack.enter_context(saving(source, context))]
            # Recording starts before the server is dialled, and never waits for the search.
            if recorders := [sink for sink in sinks if isinstance(sink, Recorder)]:
                recorded = LatestQueue[VideoFrame | Outage](context.stop, _newer)
                stack.callback(recorded.close, GRACE)
                stack.callback(live.close)
                recorded.feed(_record(items, recorders), "facecue-record")
                items = recorded.read(GRACE)
            follower = stack.enter_context(following(source, context, sinks))
            try:
                yield from _search(source, items, follower, sinks)
            except Exception:
                yield from follower.end_tracks()
                raise
            yield from follower.end_tracks()


def _opened(source: Source, context: Context, sinks: Sequence[Sink]) -> LiveSource:
    takers = [sink for sink in sinks if isinstance(sink, PacketSink)]

    def tap(packet: Copied) -> None:
        for sink in takers:
            sink.packet(packet)

    def on_arrival() -> None:
        for sink in sinks:
            sink.arrival()

    # From the settings, since asking the detector would wait for its server.
    server = {**context.config.detector, **context.config.detectors.get(source, {})}.get("server")
    relayed = server.compression == "auto" if isinstance(server, Server) else bool(server)
    return LiveSource(
        source.location,
        context.threads,
        bool(context.out),
        context.stop,
        certificate=context.config.certificates.get(source),
        tap=tap if takers else None,
        on_arrival=on_arrival,
        relayed=relayed,
    )


def _search(
    source: Source, items: Iterable[VideoFrame | Outage], follower: Follower, sinks: Sequence[Sink]
) -> Iterator[Report]:
    down, lost, answered = False, False, time.monotonic()
    for item in items:
        if isinstance(item, Outage):
            down = True
            yield from follower.end_tracks()
            yield failed(source, item.message, sinks)
            continue
        if down:
            down = False
            _log.warning("facecue: %s is up", source.name)
        yield from follower.push(item)
        if not follower.search.lost:
            lost, answered = False, time.monotonic()
            continue
        if not lost:
            lost = True
            message = f"{source.name} is not being searched: the attention server is lost"
            yield failed(source, message, sinks)
        if time.monotonic() - answered > _TRACK_SECONDS:
            yield from follower.end_tracks()


def _record(
    items: Iterable[VideoFrame | Outage], recorders: Sequence[Recorder]
) -> Generator[VideoFrame | Outage, None, None]:
    try:
        for item in items:
            if isinstance(item, Outage):
                yield item
                for recorder in recorders:
                    recorder.cut()
                continue
            # Converted before the search has it, or both threads might do that.
            _ = item.image
            yield item
            for recorder in recorders:
                recorder.capture(item)
    finally:
        for recorder in recorders:
            recorder.cut()


def _newer(old: VideoFrame | Outage, new: VideoFrame | Outage) -> VideoFrame | Outage | None:
    return new if isinstance(old, VideoFrame) else None
