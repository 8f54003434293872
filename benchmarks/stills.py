"""Accuracy and speed on still pictures, beside the peers.

python benchmarks/stills.py            the neural detectors, and the plot
python benchmarks/stills.py classic    Haar, HOG and the two papers' profiles
"""

import sys
import time
from collections import Counter

from matplotlib.figure import Figure

import peers
from facecue import Detector
from facecue_training.scoring import Curve, Judged
from pages import DOCS, publish, table
from picture_sets import judged, landmark_error, ours, pictures, wider_ap

REFERENCE = "YuNet-n"
#: The detectors take turns of this many pictures, so that all meet the same conditions.
TURN = 50
#: Each peer's own default threshold: OpenCV's for YuNet, and deface's for CenterFace.
THRESHOLDS = {"YuNet-n": 0.6, "YuNet-n, halved": 0.6, "CenterFace": 0.2}


def race(name: str, detectors: dict[str, peers.Detect]) -> tuple[dict[str, list[Judged]], Counter]:
    """What each detector finds in a set, and its CPU milliseconds a picture."""
    every, found, taken = pictures(name), {key: [] for key in detectors}, Counter()
    for start in range(0, len(every), TURN):
        images, samples = zip(*every[start : start + TURN], strict=True)
        for key, detect in detectors.items():
            before = time.process_time()
            faces = list(map(detect, images))
            taken[key] += 1000 * (time.process_time() - before) / len(every)
            found[key] += map(Judged.of, samples, faces)
    return found, taken


def speed(taken: Counter, name: str) -> str:
    return f"{taken[REFERENCE] / taken[name]:.2f} ({taken[name]:.1f} ms)"


def neural() -> None:
    detectors = {
        "`fast`": ours("fast"),
        "`accurate`": ours("accurate"),
        REFERENCE: peers.yunet(threshold=0.1),
        "YuNet-n, halved": peers.yunet(halved=True, threshold=0.1),
        "CenterFace": peers.centerface(),
    }
    # At the low thresholds that curves need, the peers spend time on boxes that no user sees.
    timed = {
        (REFERENCE, "timed"): peers.yunet(threshold=THRESHOLDS[REFERENCE]),
        ("YuNet-n, halved", "timed"): peers.yunet(True, THRESHOLDS[REFERENCE]),
    }
    (wider, wider_ms), (fddb, fddb_ms) = (race(n, detectors | timed) for n in ("wider", "fddb"))
    for taken in (wider_ms, fddb_ms):
        for key in timed:
            taken[key[0]] = taken.pop(key)
    columns, points = [], {}
    for name, detect in detectors.items():
        profile, curve = name.strip("`"), Curve.of(wider[name])
        threshold = THRESHOLDS.get(name) or Detector(profile).pipeline.threshold
        small = wider[name] if name in THRESHOLDS else judged("wider", ours(profile, min_face=10))
        figures = [
            *(wider_ap(wider[name], level) for level in ("easy", "medium")),
            wider_ap(small, "hard"),
            curve.recall_at(40),
            Curve.of(fddb[name]).recall_at(115),
            Curve.of(judged("mit-cmu", detect)).recall_at(10),
            landmark_error(detect),
            curve.recall(threshold),
        ]
        alarms = Curve.of(judged("faceless", detect)).false_positives(threshold)
        cells = [f"{figure:.3f}" for figure in figures]
        columns.append([*cells, alarms, speed(wider_ms, name), speed(fddb_ms, name)])
        points[profile] = wider_ms[name], figures[1]
    names = [
        *("WIDER, AP easy", "WIDER, AP medium", "WIDER, AP hard; facecue with `min_face=10`"),
        *("WIDER, recall at 40", "FDDB, recall at 115", "MIT+CMU, recall at 10", "landmark error"),
        *("default threshold: recall on WIDER", "default threshold: false alarms"),
        *("speed on WIDER, YuNet-n = 1", "speed on FDDB, YuNet-n = 1"),
    ]
    publish("performance.md", "peers", table(["", *detectors], zip(names, *columns, strict=True)))
    plot(points)


def classic() -> None:
    detectors = {
        "dlib HOG": peers.dlib_hog(),
        "OpenCV Haar": peers.haar(),
        "facecue `multiview`": ours("multiview"),
        "facecue `thesis`": ours("thesis"),
    }
    fddb, taken = race("fddb", detectors | {REFERENCE: peers.yunet()})
    rows = [
        [
            name,
            f"{Curve.of(fddb[name]).recall_at(115):.3f}",
            f"{Curve.of(judged('mit-cmu', detect)).recall_at(10):.3f}",
            speed(taken, name),
        ]
        for name, detect in detectors.items()
    ]
    header = ["", "FDDB, recall at 115", "MIT+CMU, recall at 10", "speed on FDDB, YuNet-n = 1"]
    publish("performance.md", "classic", table(header, rows))


def plot(points: dict[str, tuple[float, float]]) -> None:
    figure = Figure((7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, point in points.items():
        colour = "C1" if name in THRESHOLDS else "C0"
        axes.plot(*point, "o", color=colour)
        axes.annotate(name, point, (5, 5), textcoords="offset points", color=colour, fontsize=9)
    axes.set(xscale="log", xlabel="ms a picture, one thread")
    axes.set(ylabel="AP on a part of WIDER val, medium")
    axes.margins(0.2, 0.15)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    figure.savefig(DOCS / "accuracy-time.png", dpi=110)


if __name__ == "__main__":
    classic() if sys.argv[1:] == ["classic"] else neural()
