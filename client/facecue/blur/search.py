"""Search a file for faces that are small, doubtful or at any roll, and plan what to hide."""

import contextlib
import math
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from facecue.blur.doubts import NOTABLE
from facecue.blur.levels import FLOOR, LEVELS, SURE, Levels
from facecue.blur.looks import Look
from facecue.blur.ovals import oval_of
from facecue.blur.paths import extension_at, is_sure, reach_at
from facecue.blur.plan import CHANCE, FRAME, Original, Plan, Track
from facecue.detector import Detector
from facecue.face import Face
from facecue.tracking.tracker import Tracker
from facecue_common.arrays import Image
from facecue_common.cores import usable_cores
from facecue_common.frames import DEFAULT_MIN_FACE, SMALLEST_MIN_FACE

if TYPE_CHECKING:
    from facecue_common.media.decoding import VideoFrame

#: More searches at once than this would mostly hold memory.
_MOST_WORKERS = 8
#: At a cut, a thumbnail changes by this many levels, and by this many times its change before.
_CUT, _SUDDEN = 20, 3
#: Seconds between frames from which a face may well be on only one of them.
_SLOW = 0.2


def for_blurring(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`Detector` arguments that find the near misses too. A threshold is the `Planner`'s to use."""
    given = {name: value for name, value in arguments.items() if value is not None}
    # Few faces are both tiny and far from upright, and seeking them would double the time.
    options = {
        "min_turned_face": given.get("min_face", DEFAULT_MIN_FACE),
        **given.get("options", {}),
    }
    if "model" not in given:
        given.setdefault("profile", "accurate")
    # One that is out of range is passed on, to be refused.
    if FLOOR < given.setdefault("threshold", FLOOR) <= 1:
        given["threshold"] = FLOOR
    return {"min_face": SMALLEST_MIN_FACE} | given | {"rotated": True, "options": options}


class Planner:
    """Takes the faces of one file's pages or frames, in order.

    Args:
        threshold: hide whatever scores this much, in place of what the levels would hide.
    """

    def __init__(self, threshold: float | None = None, levels: Levels = LEVELS) -> None:
        self._threshold, self._levels = threshold, levels
        self._shots: list[list[int]] = []
        self._times: list[float] = []
        self._tracks: dict[object, list[list[float]]] = {}
        #: Frames that are unlike their neighbours, as in a slide show, and so get no support.
        self._alone: set[int] = set()
        self._tracker: Tracker | None = None
        self._thumbnail, self._change = np.zeros(0, np.uint8), 0.0

    def add_page(self, faces: list[Face], size: tuple[int, int]) -> list[Face]:
        """Gives those of a still picture's faces that will be hidden."""
        self._shots.append([page := len(self._shots), *size])
        hidden = []
        for number, (face, seen) in enumerate(self._sightings(page, faces)):
            self._tracks[page, number] = [seen]
            hidden += [face] * (seen[CHANCE] >= self._needed(Track(False, [seen]), size))
        return hidden

    def add_frame(self, faces: list[Face], image: Image, time: float, rate: float) -> list[Face]:
        """Gives the faces, with their tracks, that this frame alone is reason to hide."""
        frame, size = len(self._times), [image.shape[1], image.shape[0]]
        self._tracker = self._tracker or Tracker(patience=2 * reach_at(rate), smooth=False)
        # A person who is left showing must not hand that on to whoever the next shot puts there.
        if self._is_cut(image) or self._shots[-1][1:] != size:
            self._shots.append([frame, *size])
            self._tracker.end_all()
        if self._change > _CUT or (frame and time - self._times[-1] > _SLOW):
            self._alone |= {frame - 1, frame}
        self._times.append(round(time, 6))
        hidden = []
        for face, seen in self._sightings(frame, self._tracker.update(faces)):
            self._tracks.setdefault(face.track, []).append(seen)
            hidden += [face] * (seen[CHANCE] >= self._needed(Track(False, [seen]), size))
        return hidden

    def plan(self, original: Original, look: Look, video: bool, whole: bool = True) -> Plan:
        plan = Plan(original, look, video, self._shots, [], self._levels.margin, self._times, whole)
        found = (Track(False, sightings) for sightings in self._tracks.values())
        return replace(plan, tracks=[part for track in found for part in self._judged(track, plan)])

    def _judged(self, track: Track, plan: Plan) -> list[Track]:
        """The part of a track that is hidden, and the part that is left showing."""
        shot, size = plan.shot_of(track.first), plan.size_of(track.first)
        needed = self._needed(track, size)
        if len(shot) == 1:
            return [Track(track.sightings[0][CHANCE] >= needed, track.sightings)]
        frames, chances = track.rows[:, FRAME], track.rows[:, CHANCE]
        if self._threshold is None:
            alone = np.array([int(frame) in self._alone for frame in frames])
            hidden = chances >= np.where(alone, needed, SURE)
            hidden |= track.support(shot) >= needed
        else:
            hidden = chances >= needed
        if hidden.any() and is_sure(track, shot):
            # Next to good sightings, faint ones still tell where the face is.
            good, near = frames[hidden], extension_at(plan.rate)
            hidden = good.searchsorted(frames - near) < good.searchsorted(frames + near + 1)
        parts = [
            Track(hide, [track.sightings[n] for n in (hidden == hide).nonzero()[0]])
            for hide in (True, False)
        ]
        # Faint flickers come every few frames, and would make a long video's plan slow to use.
        return [p for p in parts if p.sightings and (p.hidden or plan.chance_of(p) >= NOTABLE)]

    def _sightings(self, frame: int, faces: list[Face]) -> Iterator[tuple[Face, list[float]]]:
        chances = self._levels.chances(faces)
        for face, chance in zip(faces, chances, strict=True):
            oval = oval_of(face, *self._shots[-1][1:])
            chance = chance if self._threshold is None else face.score
            yield face, [frame, *(round(value, 1) for value in oval[:5]), round(chance, 6)]

    def _needed(self, track: Track, size: Sequence[int]) -> float:
        if self._threshold is not None:
            return self._threshold
        return self._levels.needed(track.size, math.prod(size))

    def _is_cut(self, image: Image) -> bool:
        small = cv2.resize(cv2.resize(image, (128, 96)), (16, 12), interpolation=cv2.INTER_AREA)
        before, self._thumbnail = self._thumbnail, np.atleast_3d(small).mean(axis=2)
        if not before.size:
            return True
        earlier, self._change = self._change, float(np.abs(self._thumbnail - before).mean())
        return self._change > max(_CUT, _SUDDEN * earlier)


def search_video(
    detector: Detector, path: str, planner: Planner, stop: threading.Event
) -> Generator[tuple["VideoFrame", list[Face]], None, None]:
    """Give the planner every frame until `stop`, and yield each with the faces that it answers."""
    # Imported here because PyAV takes long to load, and pictures have no use for it.
    from facecue.video.files import open_video
    from facecue_common.parallel import map_in_order

    threads = detector.pipeline.settings.threads
    workers = min(threads or usable_cores(), _MOST_WORKERS)
    with open_video(path, threads, quiet=True) as frames:
        shown = ((frame, frame.shown) for frame in frames)
        found = map_in_order(lambda each: (each[0], detector.detect(each[1])), shown, workers)
        with contextlib.closing(found):
            for frame, faces in takewhile(lambda _: not stop.is_set(), found):
                rate, squeeze = float(frame.footage.rate), frame.squeeze
                faces = planner.add_frame(faces, frame.shown, frame.time, rate)
                yield frame, faces if squeeze == (1, 1) else [f.scaled(*squeeze) for f in faces]
