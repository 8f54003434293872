"""Tracking against YuNet-n on every frame. Writes the figures of docs/tracking.md.

python benchmarks/tracking.py [clips] [entrances] [memory]     by default, all three
python benchmarks/tracking.py validation       on training pictures, for choosing the gate's levels
"""

import sys
import time
from collections import deque
from dataclasses import astuple, dataclass
from functools import cache
from itertools import cycle, islice

import numpy as np
import psutil

import peers
from facecue import Detector, Face
from facecue_common.arrays import Array
from facecue_training.scoring import FALSE, match
from pages import publish, table
from tracking_clips import MOVING_CAMERA, Clip, Composer, recorded

PAGE = "tracking.md"
#: The contenders take turns of this many frames.
TURN = 40


@dataclass
class Tally:
    HEADER = (
        *("frames", "faces found", "false positives", "windows a frame", "ms a frame"),
        *("times as fast as YuNet-n", "and as YuNet-n halved", "frame by frame, as YuNet-n"),
    )

    frames: int = 0
    faces: int = 0
    found: int = 0
    false: int = 0
    windows: int = 0
    seconds: float = 0
    singly_seconds: float = 0
    full_seconds: float = 0
    halved_seconds: float = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def cells(self) -> list[object]:
        return [
            f"{self.frames:,}",
            f"{self.found / self.faces:.1%} of {self.faces:,}",
            self.false,
            f"{self.windows / self.frames:.1f}",
            f"{1000 * self.seconds / self.frames:.2f}",
            f"{self.full_seconds / self.seconds:.1f}",
            f"{self.halved_seconds / self.seconds:.1f}",
            f"{self.full_seconds / self.singly_seconds:.1f}",
        ]


def outcomes(faces: list[Face], labels: Array) -> Array:
    boxes = np.array([face.box for face in faces], float).reshape(-1, 4)
    return match(boxes, labels[:, :4], labels[:, 4] > 0)


def race(detector: Detector, clip: Clip) -> tuple[Tally, list[list[Face]]]:
    """Track a clip, taking turns with the peers so that all meet the same conditions."""
    full, halved = peers.yunet(), peers.yunet(halved=True)
    frames, results = list(clip.frames()), []
    for warmed in (full, halved, detector.detect):
        warmed(frames[0])
    tally, windows = Tally(len(frames)), detector.stats.windows
    contenders = (
        (results.append(faces) for faces in detector.track(frames)),
        detector.track(iter(frames)),
        map(full, frames),
        map(halved, frames),
    )
    for _ in range(0, len(frames), TURN):
        times = [time.thread_time()]
        for contender in contenders:
            deque(islice(contender, TURN), maxlen=0)
            times.append(time.thread_time())
        tally += Tally(0, 0, 0, 0, 0, *np.diff(times))
    tally.windows = (detector.stats.windows - windows) // 2
    for faces, labels in zip(results, clip.labels, strict=True):
        judged = outcomes(faces, labels)
        tally.faces += int((labels[:, 4] == 0).sum())
        tally.found += int((judged >= 0).sum())
        tally.false += int((judged == FALSE).sum())
    return tally, results


def ids_on_faces(results: list[list[Face]], clip: Clip) -> int:
    """How many track numbers the labelled faces were given."""
    return len(
        {
            face.track
            for faces, labels in zip(results, clip.labels, strict=True)
            for face, outcome in zip(faces, outcomes(faces, labels), strict=True)
            if outcome >= 0
        }
    )


def clips(detector: Detector) -> None:
    def row(clip: Clip) -> tuple[Tally, list[object]]:
        tally, results = race(detector, clip)
        height, width = next(clip.frames()).shape[:2]
        name = clip.name + (", moving camera" if clip.name in MOVING_CAMERA else "")
        return tally, [name, f"{width}×{height}", *tally.cells(), ids_on_faces(results, clip)]  # noqa: RUF001

    tallies, rows = map(list, zip(*map(row, recorded()), strict=True))
    rows.append(["**all of `test/video`**", "", *sum(tallies, Tally()).cells(), ""])
    composer, sizes = Composer("test/fddb", seed=0), [30, 45, 70, 100, 140]
    for name, pan in (("composed, 5 people", 0), ("composed, 5 people, panning", 4)):
        rows.append(row(composer.clip(name, (1920, 1080), 100, sizes, pan=pan))[1])
    publish(PAGE, "clips", table(["clip", "size", *Tally.HEADER, "ids"], rows))


def validation(detector: Detector) -> None:
    composer = Composer("train/wider", seed=0)
    scenes = [((352, 288), 0)] * 9 + [((352, 288), 25)] * 3 + [((176, 144), 0), ((176, 144), 5)]
    tallies = [race(detector, composer.interview(size, 110, shake))[0] for size, shake in scenes]
    print(table(Tally.HEADER, [sum(tallies, Tally()).cells()]), end="\n\n")
    print(_entrances(detector, composer))


def entrances(detector: Detector) -> None:
    publish(PAGE, "entrances", _entrances(detector, Composer("test/fddb", seed=1)))


def _entrances(detector: Detector, composer: Composer) -> str:
    """How late faces are reported, from the first three frames in a row that `detect` finds."""
    scenes = {
        "motionless faces": {"speed": 0},
        "moving faces": {},
        "revealed over 10 frames": {"reveal": 10},
        "panning camera": {"pan": 2},
        "noise of 10 grey levels": {"noise": 10},
        "30% of the light": {"gain": 0.3},
    }
    rows = []
    for name, settings in scenes.items():
        delays = []
        for _ in range(20):
            clip = composer.clip(name, (352, 288), 20, [24, 36, 64], **settings)
            delays += _delays(detector, clip)
        counts = np.bincount(delays, minlength=4)
        rows.append([name, len(delays), *counts])
    header = "scene", "faces", "on their first frame", "second", "third", "later"
    return table(header, rows)


def _delays(detector: Detector, clip: Clip) -> list[int]:
    frames, delays = list(clip.frames()), []
    tracked = list(map(outcomes, detector.track(frames), clip.labels))
    detected = cache(lambda now: outcomes(detector.detect(frames[now]), clip.labels[now]))
    for face in range(len(clip.labels[-1])):
        there = [now for now, labels in enumerate(clip.labels) if not labels[face, 4]]
        runs = (range(now, now + 3) for now in there[:-2])
        if first := next((run for run in runs if all(face in detected(now) for now in run)), None):
            delays.append([*(face in tracked[now] for now in first), True].index(True))
    return delays


def memory(detector: Detector) -> None:
    """Resident memory while the smallest clips, with cuts between them, play in a loop."""
    frames = [
        f for clip in recorded() if clip.name in ("carphone", "trevor") for f in clip.frames()
    ]
    marks, sizes = (1_000, 10_000, 30_000, 50_000), []
    for count, _ in enumerate(detector.track(islice(cycle(frames), marks[-1])), 1):
        if count in marks:
            sizes.append(f"{psutil.Process().memory_info().rss / 1e6:.1f}")
    header = ["frames", *(f"{mark:,}" for mark in marks)]
    publish(PAGE, "memory", table(header, [["resident memory, MB", *sizes]]))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (memory, clips, entrances, validation)}
    with Detector(threads=1) as one_thread:
        for name in sys.argv[1:] or list(parts)[:3]:
            parts[name](one_thread)
