"""Recall and speed on still pictures, beside every peer: `python benchmarks/stills.py`."""

import time
from typing import NamedTuple

import cv2
from matplotlib.figure import Figure

import peers
from facecue import Detector
from facecue_training.datasets import read_dataset
from facecue_training.scoring import Curve, Judged
from pages import DATA, DOCS, publish, table

#: Detectors that take less than this over a set are timed in several passes, in turn.
QUICK_SECONDS, PASSES = 15, 5
REFERENCE = "YuNet-n"


class Outcome(NamedTuple):
    fddb: float
    mit_cmu: float
    milliseconds: float


class PictureSet:
    def __init__(self, name: str) -> None:
        self.samples = read_dataset(DATA / "test" / name).samples
        self.images = [cv2.imread(str(sample.path)) for sample in self.samples]

    def run(self, detect: peers.Detect) -> tuple[Curve, float]:
        start = time.perf_counter()
        found = [detect(image) for image in self.images]
        seconds = time.perf_counter() - start
        return Curve.of(map(Judged.of, self.samples, found)), seconds


def ours(profile: str = "fast", **settings) -> peers.Detect:
    return Detector(profile, threads=1, threshold=0, **settings).detect


def measure(detectors: dict[str, peers.Detect]) -> dict[str, Outcome]:
    fddb, mit_cmu = PictureSet("fddb"), PictureSet("mit-cmu")
    curves, seconds = {}, {}
    for _ in range(PASSES):
        for name, detect in detectors.items():
            if seconds.get(name, 0) < QUICK_SECONDS:
                curves[name], taken = fddb.run(detect)
                seconds[name] = min(taken, seconds.get(name, taken))
    return {
        name: Outcome(
            curves[name].recall_at(115),
            mit_cmu.run(detect)[0].recall_at(10),
            1000 * seconds[name] / len(fddb.images),
        )
        for name, detect in detectors.items()
    }


def plot(outcomes: dict[str, Outcome]) -> None:
    figure = Figure((7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, outcome in outcomes.items():
        point, colour = (outcome.milliseconds, outcome.fddb), "C0" if "facecue" in name else "C1"
        axes.plot(*point, "o", color=colour)
        below = any(word in name for word in ("min_face", "halved", "dlib"))
        axes.annotate(
            name.replace("`", ""),
            point,
            (5, -11 if below else 5),
            textcoords="offset points",
            color=colour,
            fontsize=9,
        )
    axes.set(xscale="log", xlabel="ms a picture, one thread")
    axes.set(ylabel="recall on FDDB at 115 false positives")
    axes.margins(0.2, 0.1)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    figure.savefig(DOCS / "recall-time.png", dpi=110)


def main() -> None:
    outcomes = measure(
        {
            "facecue": ours(),
            "facecue, `min_face=40`": ours(min_face=40),
            REFERENCE: peers.yunet(),
            "YuNet-n, halved": peers.yunet(halved=True),
            "dlib HOG": peers.dlib_hog(),
            "OpenCV Haar": peers.haar(),
            "facecue `multiview`": ours("multiview"),
            "facecue `thesis`": ours("thesis"),
        }
    )
    reference = outcomes[REFERENCE].milliseconds
    header = ["", "FDDB at 115", "MIT+CMU at 10", "ms an FDDB picture", "speed, YuNet-n = 1"]
    rows = [
        [name, f"{fddb:.3f}", f"{mit_cmu:.3f}", f"{taken:.2f}", f"{reference / taken:.2f}"]
        for name, (fddb, mit_cmu, taken) in outcomes.items()
    ]
    publish("performance.md", "peers", table(header, rows))
    plot(outcomes)


if __name__ == "__main__":
    main()
