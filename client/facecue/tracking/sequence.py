"""Following faces through the frames of one source."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

import numpy as np

from facecue.face import Face
from facecue.inputs import as_image
from facecue.link.base import FileRelay, PacketFile, StaleFramesError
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
Answered = TypeVar("Answered")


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


class _Sent(NamedTuple, Generic[Tag]):
    picture: Pyramid
    size: Size
    tag: Tag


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
        self._in_flight: deque[_Sent[Tag]] = deque()
        #: For each of the next frames: the faces of an earlier one, and that frame's size.
        self._feedback = deque([(NO_TARGETS, _NO_SIZE)] * FEEDBACK_LAG)
        #: Frames since the search began afresh, and the sizes of the last sent and last answered.
        self._sent, self._size, self._tracked_size = 0, _NO_SIZE, _NO_SIZE
        #: Whether the latest live frame got no result because the server is lost.
        self.lost = False

    def push(self, frame: "Image | VideoFrame", tag: Tag) -> list[TrackedFrame[Tag]]:
        """Take the next frame, and give the results that are due, oldest first.

        An image must stay as it is until its result has been given. For a `VideoFrame`, see
        `as_stored`. A live frame whose server was lost gets no result: by the time the server is
        back, it is stale.
        """
        if isinstance(frame, np.ndarray):
            picture = Pyramid(frame)
        elif (results := self._relay_newest(frame, tag)) is not None:
            return results
        else:
            picture = frame.pyramid
        size = Size(picture.width, picture.height)
        self._stream.send(picture, *self._look().at(size, self._size))
        self._size = size
        self._note_sent()
        self._in_flight.append(_Sent(picture, size, tag))
        return self._finish(self._ahead)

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
            if not (answers := self._awaited(relay.answers)):
                return
            frames = [frame_for(answer.frame) for answer in answers]
            sent = [self._decoded_elsewhere(frame, frame) for frame in frames]
            results = self._results(sent, [answer.targets for answer in answers])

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

    def _awaited(self, answer: Callable[[], Answered]) -> Answered:
        start = time.perf_counter()
        answered = answer()
        self._stats.attention_seconds += time.perf_counter() - start
        return answered

    def _relay_newest(self, frame: "VideoFrame", tag: Tag) -> list[TrackedFrame[Tag]] | None:
        """None unless a server decodes this live frame."""
        if not (packet := frame.packet):
            return None
        from facecue_common.media.history import NoPictureError
        from facecue_common.media.relaying import complete

        try:
            answers = self._awaited(lambda: self._stream.relay_newest(packet, self._look()))
            if answers is None:
                return None
            self.lost = False
            for described, targets in answers:
                sent = self._decoded_elsewhere(complete(frame, described), tag)
                self._note_sent()
                return self._results([sent], [targets])
        except StaleFramesError:
            self._drop_stale()
        except NoPictureError:
            pass
        return []

    def _decoded_elsewhere(self, frame: "VideoFrame", tag: Tag) -> _Sent[Tag]:
        picture = frame.pyramid if self.pipeline.needs_pixels else NO_PIXELS
        return _Sent(picture, Size(*frame.shown_size), tag)

    def _finish(self, leave: int) -> list[TrackedFrame[Tag]]:
        results = []
        try:
            while len(self._in_flight) > leave:
                targets = self._awaited(self._stream.receive_whole)
                results += self._results([self._in_flight.popleft() for _ in targets], targets)
                self.lost = False
        except StaleFramesError:
            self._drop_stale()
        return results

    def _results(self, sent: list[_Sent[Tag]], targets: list[Targets]) -> list[TrackedFrame[Tag]]:
        """Every frame ends here, however it reached attention."""
        pipeline, tracker, results = self.pipeline, self._tracker, []
        detections = pipeline.classify_together([s.picture for s in sent], targets, self._stats)
        for (_, size, tag), own, found in zip(sent, targets, detections, strict=True):
            self._feedback.append((_feedback(found), size))
            # Places in frames of another size say nothing about this one.
            ended = tracker.end_all() if size != self._tracked_size else []
            self._tracked_size = size
            faces = tracker.update(pipeline.faces(size, found))
            results.append(TrackedFrame(tag, faces, own, ended + tracker.ended))
        return results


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
