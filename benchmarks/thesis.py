"""The thesis's tables and figures, beside ours. Writes the figures of docs/thesis.md.

python benchmarks/thesis.py [attention] [detection] [stages] [settings]     by default, all four

`settings` is the only part that learned attention has no row in.
"""

import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

import peers
from facecue.profiles.thesis.framing import PLAN, windows_on
from facecue_common.media.pictures import read_picture
from pages import publish, table
from processes import FACECUE, measured
from thesis_attention import attention, targets_in
from thesis_runs import CMU, FALSE_POSITIVES, PAGE, Run, cmu, run
from thesis_stages import stages, support_vectors

#: The attention method and its options behind each row.
SEARCHES = {
    "`itti`": ("itti", {}),
    "`itti`, `targets=50`": ("itti", {"targets": 50}),
    "`learned`": ("learned", {}),
    "`exhaustive`": ("exhaustive", {}),
}


def detection() -> None:
    """Tables 5.5 and 5.6, each stage's share, and time and memory."""
    haar, haar_seconds = peers.haar(), []

    def take_turn(image) -> None:
        start = time.process_time()
        haar(image)
        haar_seconds.append(time.process_time() - start)

    runs = {
        name: run(method, options=options, beside=None if name != "`itti`" else take_turn)
        for name, (method, options) in SEARCHES.items()
    }
    rows = [["thesis, Itti", "80.6%", "", "", 50, "24,375,000", "44% / 56%", ""]]
    rows += [
        [
            name,
            f"**{result.recall:.1%}**",
            *_coverage(*SEARCHES[name], result),
            f"{result.stats.targets / len(cmu()):.0f}" if name != "`exhaustive`" else "",
            f"{result.stats.windows:,}",
            result.shares,
            f"{result.seconds / sum(haar_seconds):.2f}",
        ]
        for name, result in runs.items()
    ]
    header = ["attention", f"found at {FALSE_POSITIVES} false positives", "faces within reach"]
    header += ["found of those", "targets a picture", "windows", "FLD / SVM", "time ÷ Haar's"]
    publish(PAGE, "detection", table(header, rows))

    rows = [["thesis, Itti", "74.2% to 88.7%", ""]]
    for name, result in runs.items():
        curve, threshold = result.curve, result.threshold
        allowed = int(1e-4 * result.stats.windows)
        rows.append(
            [
                name,
                f"{curve.recall_at(0):.1%} to {curve.recall_at(allowed):.1%}",
                f"{curve.recall(threshold):.1%}, with {curve.false_positives(threshold)} false",
            ]
        )
    header = ["attention", "found at under 1 false positive in 10⁴ windows", "default threshold"]
    publish(PAGE, "operating", table(header, rows))

    command = [*FACECUE, "detect", CMU / "images", "--profile", "thesis", "--threads", 1]
    publish(
        PAGE,
        "cost",
        f"With `itti` the set takes {runs['`itti`'].seconds:.1f} s of one core, and Haar "
        f"{sum(haar_seconds):.1f} s. `facecue detect` peaks at "
        f"{measured(command).megabytes:.0f} MB on it.",
    )


def _coverage(method: str, options: dict[str, float], result: Run) -> list[str]:
    """The share of faces whose own window a target asks for, and how many of those are found."""
    reached = []
    found = targets_in(method, map(_pixels, cmu()), options)
    for sample, targets in zip(cmu(), found, strict=True):
        centres, sides = windows_on(sample.boxes[~sample.ignored])
        usual = np.maximum(PLAN.reach, PLAN.reach_share * sides)
        sizes, reaches = targets.sizes[:, None], targets.reaches[:, None]
        reaches = np.maximum(reaches, np.where(sizes > 0, PLAN.sized_reach_share * sides, usual))
        ratios = np.where(sizes > 0, sizes / PLAN.face_ratio / sides, 1)
        near = abs(targets.centres[:, None] - centres).max(axis=2) <= reaches
        reached += (near & (abs(np.log(ratios)) <= np.log(PLAN.sized_factor))).any(axis=0).tolist()
    least = result.curve.threshold_at(FALSE_POSITIVES)
    hit = np.array([face.score >= least for face in result.evaluation.labelled])
    return [f"{np.mean(reached):.1%}", f"{hit[reached].mean():.1%}"]


def _pixels(sample):
    return read_picture(sample.path)


def settings() -> None:
    """What other readings of the thesis cost, and figure 5.5."""
    readings = {
        "25 px at every size": {"reach_share": 0},
        "that, and a target is the top-left corner": {"reach_share": 0, "anchor": 0},
        "no overlap count": {"hits": 1},
        "the thesis's overlap count": {"hits": 18},
        "that, and its 50 targets": {"hits": 18, "targets": 50},
    }
    rows = []
    for name, options in readings.items():
        result = run("itti", options=options)
        given = " ".join(f"`{option}={value}`" for option, value in options.items())
        rows.append([name, given, f"{result.recall:.1%}", f"{result.stats.windows:,}"])
    header = ["with `itti`", "options", f"found at {FALSE_POSITIVES} false positives", "windows"]
    publish(PAGE, "settings", table(header, rows))
    support_vectors()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (attention, detection, stages, settings)}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    threadpool_limits(1)
    for name in sys.argv[1:] or parts:
        parts[name]()
