"""Following faces through the frames of one source."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from facecue.face import Face
from facecue.inputs import as_image
from facecue.link.base import Answer, FileRelay, PacketFile, StaleFramesError
from facecue.pipeline import Pipeline
from facecue.profiles.base import Detections
from facecue.stats import Stats
from facecue.tracking.tracker import Tracker
from facecue_common.arrays import Image
from facecue_common.following import FEEDBACK_LAG
from facecue_common.frames import Look, Size
from facecue_common.pyramid import NO_PIXELS, Pyramid
from facecue_common.targets import NO_TARGETS, Targets

if TYPE_CHECKING:
    from facecue_common.media.footage import VideoFrame
    from facecue_common.v1.attention_pb2 import SourceFrame

#: Frames from one key frame to the next: the most that a link replays after losing its server.
KEY_EVERY = 100
#: What scores this much is fed back, whatever the user's threshold: that never changes the search.
_WORTH_WATCHING = 0.4
#: A server is asked for this many of a file's frames in a message, which is most of what a frame
#: costs the client. More would leave the server idle while it waits for their feedback.
_TOGETHER = FEEDBACK_LAG // 2
_NO_SIZE = Size(0, 0)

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


class VideoSearch(Generic[Tag]):
    """One source's stream to attention, and its tracks. For one thread at a time.

    Unless the source is `live`, a few frames are kept in flight: a server works on them meanwhile,
    and without one, they are classified together. That changes when the results come, but not what
    they are.
    """

    def __init__(self, pipeline: Pipeline, stats: Stats, live: bool = False) -> None:
        self.pipeline, self._stats = pipeline, stats
        self._stream = pipeline.open(video=True, live=live)
        self._ahead = 0 if live else FEEDBACK_LAG - 1
        self._tracker = Tracker(least_new=_least_new(pipeline))
        self._in_flight: deque[tuple[Pyramid, Tag]] = deque()
        #: For each of the next frames: the faces of an earlier one, and that frame's size.
        self._feedback = deque([(NO_TARGETS, _NO_SIZE)] * FEEDBACK_LAG)
        #: Frames since the search began afresh, and the sizes of the last sent and last answered.
        self._sent, self._size, self._tracked_size = 0, _NO_SIZE, _NO_SIZE
        #: Whether the latest live frame got no result because the server is lost.
        self.lost = False

    def push(self, image: Image, tag: Tag) -> list[TrackedFrame[Tag]]:
        """Take the next frame, and give the results that are due, oldest first.

        The image must stay as it is until its result has been given. A live frame whose server
        was lost gets no result: by the time the server is back, it is stale.
        """
        picture = Pyramid(image)
        size = Size(picture.width, picture.height)
        self._stream.send(picture, *self._look().at(size, self._size))
        self._size = size
        self._note_sent()
        self._in_flight.append((picture, tag))
        return self._finish(self._ahead)

    def push_frame(
        self: "VideoSearch[VideoFrame]", frame: "VideoFrame"
    ) -> list[TrackedFrame["VideoFrame"]]:
        """`push`, for a frame that may be left to the server to decode. See `as_stored`."""
        if not frame.packet:
            return self.push(frame.shown, frame)
        from facecue_common.media.history import NoPictureError
        from facecue_common.media.relaying import complete

        try:
            start = time.perf_counter()
            answers = self._stream.relay_newest(frame.packet, self._look())
            self._stats.attention_seconds += time.perf_counter() - start
            if answers is None:
                return self.push(frame.shown, frame)
            self.lost = False
            if not answers:
                return []
            results = self._answered([complete(frame, answers[0].frame)], answers)
            self._note_sent()
            return results
        except StaleFramesError:
            self._drop_stale()
        except NoPictureError:
            pass
        return []

    def relay(self, file: PacketFile) -> FileRelay | None:
        """None unless a server will decode the file. This takes the place of any pushing."""
        return self._stream.relay_file(file)

    def relayed(
        self: "VideoSearch[VideoFrame]",
        relay: FileRelay,
        frame_for: Callable[["SourceFrame"], "VideoFrame"],
    ) -> Iterator[TrackedFrame["VideoFrame"]]:
        """The results of all of a relayed file's frames."""
        results: list[TrackedFrame[VideoFrame]] = []
        while True:
            while len(self._feedback) >= _TOGETHER:
                looks = []
                for _ in range(_TOGETHER):
                    looks.append(self._look())
                    self._note_sent()
                relay.ask(looks)
            yield from results
            start = time.perf_counter()
            answers = relay.answers()
            self._stats.attention_seconds += time.perf_counter() - start
            if not answers:
                return
            results = self._answered([frame_for(answer.frame) for answer in answers], answers)

    def flush(self) -> list[TrackedFrame[Tag]]:
        """The results of the frames still in flight."""
        return self._finish(0)

    def end_tracks(self) -> list[int]:
        """End the open tracks and give their numbers. The next frame is looked at afresh."""
        self._sent = 0
        return self._tracker.end_all()

    def close(self) -> None:
        self._stream.close()

    def __enter__(self) -> "VideoSearch[Tag]":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _look(self) -> Look:
        if self._sent < FEEDBACK_LAG:
            return Look(key=not self._sent)
        return Look(self._sent % KEY_EVERY == 0, *self._feedback[0])

    def _note_sent(self) -> None:
        self._feedback.popleft()
        self._sent += 1

    def _drop_stale(self) -> None:
        self._in_flight.clear()
        self._feedback = deque([(NO_TARGETS, _NO_SIZE)] * FEEDBACK_LAG)
        self._sent, self.lost = 0, True

    def _finish(self, leave: int) -> list[TrackedFrame[Tag]]:
        results = []
        try:
            while len(self._in_flight) > leave:
                frames = [self._in_flight.popleft() for _ in range(self._stream.ready)]
                pictures = [picture for picture, _ in frames]
                answers = self.pipeline.classify_together(pictures, self._stream, self._stats)
                results += [
                    self._result(Size(picture.width, picture.height), tag, *own)
                    for (picture, tag), own in zip(frames, answers, strict=True)
                ]
                self.lost = False
        except StaleFramesError:
            self._drop_stale()
        return results

    def _answered(
        self: "VideoSearch[VideoFrame]", frames: list["VideoFrame"], answers: list[Answer]
    ) -> list[TrackedFrame["VideoFrame"]]:
        needed = self.pipeline.needs_pixels
        pictures = [Pyramid(frame.shown) if needed else NO_PIXELS for frame in frames]
        targets = [answer.targets for answer in answers]
        found = self.pipeline.classify_answered(pictures, targets, self._stats)
        return [
            self._result(Size(*frame.shown_size), frame, *own)
            for frame, own in zip(frames, found, strict=True)
        ]

    def _result(self, size: Size, tag: Tag, found: Detections, own: Targets) -> TrackedFrame[Tag]:
        self._feedback.append((_feedback(found), size))
        # Places in frames of another size say nothing about this one.
        ended = self._tracker.end_all() if size != self._tracked_size else []
        self._tracked_size = size
        faces = self._tracker.update(self.pipeline.faces(size, found))
        return TrackedFrame(tag, faces, own, ended + self._tracker.ended)


def as_stored(tracked: TrackedFrame["VideoFrame"]) -> TrackedFrame["VideoFrame"]:
    """A frame is searched as it is `shown`. This takes what was found to the frame's `image`."""
    if tracked.tag.pixel_shape == 1 or (squeeze := tracked.tag.squeeze) == (1, 1):
        return tracked
    targets = replace(tracked.targets, rows=tracked.targets.rows.copy())
    targets.rows[:, :2] *= squeeze
    return replace(tracked, faces=[f.scaled(*squeeze) for f in tracked.faces], targets=targets)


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
