"""Following faces through the frames of one source."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from facecue.face import Face
from facecue.inputs import as_image
from facecue.link.base import StaleFramesError
from facecue.pipeline import Pipeline
from facecue.profiles.base import Detections
from facecue.stats import Stats
from facecue.tracking.tracker import Tracker
from facecue_common.arrays import Image
from facecue_common.following import FEEDBACK_LAG
from facecue_common.pyramid import Pyramid
from facecue_common.targets import NO_TARGETS, Targets

#: Frames from one key frame to the next: the most that a link replays after losing its server.
KEY_EVERY = 100
#: What scores this much is fed back, whatever the user's threshold: that never changes the search.
_WORTH_WATCHING = 0.4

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


@dataclass(slots=True)
class _Sent(Generic[Tag]):
    picture: Pyramid
    tag: Tag
    #: Whether it has nothing to do with the frame before.
    afresh: bool


class VideoSearch(Generic[Tag]):
    """One source's stream to attention, and its tracks. For one thread at a time.

    Unless the source is `live`, a few frames are kept in flight: a server works on them meanwhile,
    and without one, they are classified together. That changes when the results come, but not what
    they are.
    """

    def __init__(self, pipeline: Pipeline, stats: Stats, live: bool = False) -> None:
        self._pipeline, self._stats = pipeline, stats
        self._stream = pipeline.open(video=True, live=live)
        self._ahead = 0 if live else FEEDBACK_LAG - 1
        self._tracker = Tracker(least_new=_least_new(pipeline))
        self._in_flight: deque[_Sent[Tag]] = deque()
        self._feedback: deque[Targets] = deque()
        #: The size of the frames, and how many of that size have been sent.
        self._size, self._sent = (0, 0), 0

    def push(self, image: Image, tag: Tag) -> list[TrackedFrame[Tag]]:
        """Take the next frame, and give the results that are due, oldest first.

        The image must stay as it is until its result has been given. A live frame whose server
        was lost gets no result: by the time the server is back, it is stale.
        """
        picture = Pyramid(image)
        if afresh := (picture.width, picture.height) != self._size:
            self._size, self._sent = (picture.width, picture.height), 0
        due = len(self._feedback) + len(self._in_flight) == FEEDBACK_LAG
        feedback = self._feedback.popleft() if due else NO_TARGETS
        if self._sent < FEEDBACK_LAG:
            feedback = NO_TARGETS
        self._stream.send(picture, self._sent % KEY_EVERY == 0, feedback)
        self._sent += 1
        self._in_flight.append(_Sent(picture, tag, afresh))
        return self._finish(self._ahead)

    def flush(self) -> list[TrackedFrame[Tag]]:
        """The results of the frames still in flight."""
        return self._finish(0)

    def end_tracks(self) -> list[int]:
        """End the open tracks and give their numbers. The next frame is looked at afresh."""
        self._size = (0, 0)
        return self._tracker.end_all()

    def close(self) -> None:
        self._stream.close()

    def __enter__(self) -> "VideoSearch[Tag]":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _finish(self, leave: int) -> list[TrackedFrame[Tag]]:
        results = []
        try:
            while len(self._in_flight) > leave:
                frames = [self._in_flight.popleft() for _ in range(self._stream.ready)]
                pictures = [frame.picture for frame in frames]
                answers = self._pipeline.classify_together(pictures, self._stream, self._stats)
                results += [self._result(f, *own) for f, own in zip(frames, answers, strict=True)]
        except StaleFramesError:
            self._in_flight.clear()
            self._feedback.clear()
            self._sent = 0
        return results

    def _result(self, frame: _Sent[Tag], found: Detections, targets: Targets) -> TrackedFrame[Tag]:
        self._feedback.append(_feedback(found))
        # Places in frames of another size say nothing about this one.
        ended = self._tracker.end_all() if frame.afresh else []
        faces = self._tracker.update(self._pipeline.faces(frame.picture, found))
        return TrackedFrame(frame.tag, faces, targets, ended + self._tracker.ended)


def track_frames(
    pipeline: Pipeline, frames: Iterable[object], stats: Stats
) -> Iterator[list[Face]]:
    """One list of faces for each frame.

    Only a sequence is read ahead. Any other iterable may be a camera that is slow to give its next
    frame, or that writes it over the last.
    """
    stored = isinstance(frames, Sequence | np.ndarray)
    with VideoSearch[None](pipeline, stats) as tracking:
        for frame in frames:
            try:
                image = as_image(frame)
            except Exception:
                yield from (result.faces for result in tracking.flush())
                raise
            results = tracking.push(image, None)
            for result in results if stored else results + tracking.flush():
                yield result.faces
        for result in tracking.flush():
            yield result.faces


def _least_new(pipeline: Pipeline) -> float:
    """A user's own threshold is kept to the letter."""
    if not pipeline.default_threshold:
        return 0
    raised = pipeline.profile.ODDS_TO_START * pipeline.threshold
    return raised / (raised + 1 - pipeline.threshold)


def _feedback(found: Detections) -> Targets:
    # Whole pixels, because the last bits of a box depend on how its targets were batched.
    rows = [
        (round(x + width / 2), round(y + height / 2), round(math.sqrt(width * height)), 0, 0)
        for (x, y, width, height), score in zip(
            found.boxes.tolist(), found.scores.tolist(), strict=True
        )
        if score >= _WORTH_WATCHING
    ]
    return Targets(np.array(rows, np.float32)) if rows else NO_TARGETS
