"""Work through a video file, and put together the sinks that any video has."""

import contextlib
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

from facecue.run.context import Context
from facecue.run.faults import FAULTS, describe_fault
from facecue.run.following import Follower
from facecue.sinks.base import Sink
from facecue.sinks.recordings import AnnotatedCopy, LiveRecording, VideoCopy
from facecue.sinks.reports import Failure, Report
from facecue.sinks.track_crops import TrackCrops
from facecue.source import Source
from facecue.tracking.sequence import TrackedFrame, VideoSearch
from facecue.video.searching import FileSearch
from facecue_common.media.decoding import VideoFrame

#: Reads a source of one kind to its end or until the stop, with the sinks that the run was handed.
Reader: TypeAlias = Callable[[Source, Context, Sequence[Sink]], Iterator[Report]]


def source_reports(source: Source, context: Context, read: Reader) -> Generator[Report, None, None]:
    """A source's reports. If it can't be read, the last is a failure, and the run goes on."""
    with contextlib.ExitStack() as stack:
        sinks = [stack.enter_context(make(source)) for make in context.config.sinks]
        try:
            yield from read(source, context, sinks)
        except FAULTS as error:
            yield failed(source, describe_fault(source, error), sinks)


def failed(source: Source, message: str, sinks: Iterable[Sink]) -> Failure:
    failure = Failure(source.name, message)
    for sink in sinks:
        sink.failure(failure)
    return failure


def read_file(source: Source, context: Context, sinks: Sequence[Sink]) -> Iterator[Report]:
    pixels, sound = bool(sinks or context.out or context.crops), bool(context.out)
    with FileSearch(source.location, context.threads, pixels, sound) as file:
        yield from follow_file(source, partial(file.results, stop=context.stop), context, sinks)


def follow_file(
    source: Source,
    results: Callable[[VideoSearch[VideoFrame]], Iterable[TrackedFrame[VideoFrame]]],
    context: Context,
    sinks: Sequence[Sink],
) -> Iterator[Report]:
    """Report on every frame; if the file turns out to be damaged, on those before the damage."""
    with saving(source, context) as own, following(source, context, [*sinks, *own]) as follower:
        try:
            yield from follower.pass_on(results(follower.search))
        except Exception:
            yield from follower.end_tracks()
            raise
        yield from follower.end_tracks()


@contextlib.contextmanager
def saving(source: Source, context: Context) -> Iterator[list[Sink]]:
    """The sinks that the run's output folders ask for."""
    out, sinks = context.out, list[Sink]()
    if context.crops:
        sinks.append(TrackCrops(context.crops, source, context.retention))
    if out and source.live:
        sinks.append(LiveRecording(out, source, context.retention, context.threads))
    elif out:
        sinks.append(AnnotatedCopy(VideoCopy(out, source, context.threads), context.stop))
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(sink) for sink in sinks]


@contextlib.contextmanager
def following(source: Source, context: Context, sinks: Sequence[Sink]) -> Iterator[Follower]:
    detector = context.detector()
    with VideoSearch[VideoFrame](detector.pipeline, detector.new_stats(), source.live) as tracking:
        yield Follower(source, tracking, context.config.filters, sinks)
