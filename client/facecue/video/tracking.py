"""Following faces through the frames of one source."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from facecue.face import Face
from facecue.inputs import as_image
from facecue.pipeline import Pipeline
from facecue.stats import Stats
from facecue.video.tracker import Tracker
from facecue_common.arrays import Image
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets

Tag = TypeVar("Tag")


@dataclass(slots=True)
class TrackedFrame(Generic[Tag]):
    """What was found in one frame."""

    #: Whatever the caller pushed with the frame.
    tag: Tag
    faces: list[Face]
    #: Where attention pointed.
    targets: Targets
    #: The tracks that this frame ends.
    ended: list[int]


class Tracking(Generic[Tag]):
    """One source's stream to attention and its tracks, for one thread at a time."""

    def __init__(self, pipeline: Pipeline, stats: Stats, live: bool = False) -> None:
        self._pipeline, self._stats = pipeline, stats
        self._stream = pipeline.open(video=True, live=live)
        self._tracker = Tracker()
        self._sent = 0

    def push(self, image: Image, tag: Tag) -> list[TrackedFrame[Tag]]:
        """Take the next frame, and give the results that are due, oldest first."""
        picture = Pyramid(image)
        self._stream.send(picture, self._sent % 100 == 0)
        self._sent += 1
        batches = list(self._stream.receive())
        found = self._pipeline.classify(picture, iter(batches), self._stats)
        faces = self._tracker.update(self._pipeline.faces(picture, found))
        return [TrackedFrame(tag, faces, Targets.join(batches), self._tracker.ended)]

    def flush(self) -> list[TrackedFrame[Tag]]:
        """The results of the frames still in flight."""
        return []

    def end_tracks(self) -> list[int]:
        """End the open tracks and give their numbers. The next frame is looked at afresh."""
        ended = self._tracker.open
        self._tracker._tracks.clear()
        self._sent = 0
        return ended

    def close(self) -> None:
        self._stream.close()

    def __enter__(self) -> "Tracking[Tag]":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def track_frames(
    pipeline: Pipeline, frames: Iterable[object], stats: Stats, live: bool = False
) -> Iterator[list[Face]]:
    """One list of faces for each frame."""
    with Tracking[None](pipeline, stats, live) as tracking:
        for frame in frames:
            for result in tracking.push(as_image(frame), None):
                yield result.faces
        for result in tracking.flush():
            yield result.faces
