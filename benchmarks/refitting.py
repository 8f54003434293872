"""Refit on a site's faceless pictures, as docs/training.md says, and see what changed."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2

from pages import DATA, publish, table
from processes import FACECUE, measured

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from sites import most_misleading, write_cartoons, write_views


def at_threshold(site: Path, *options) -> tuple[str, str, str]:
    """False alarms on the site, and FDDB's recall and false positives."""
    command = [*FACECUE, "evaluate", site, DATA / "test" / "fddb", "--no-report", *options]
    printed = subprocess.check_output(command, text=True)
    (_, alarms), on_fddb = re.findall(r"at the threshold +(\S+) +(\d+)", printed)
    return alarms, *on_fddb


def main(work: Path) -> None:
    files = sorted((DATA / "train" / "backgrounds" / "images").iterdir())
    scenes = [cv2.imread(str(file)) for file in files]
    watched = most_misleading(scenes, 8)
    sites = {
        "fixed cameras": (write_views, watched, watched),
        "cartoon faces": (write_cartoons, scenes[::2], scenes[1::2]),
    }
    rows = []
    for name, (write, seen, unseen) in sites.items():
        own, other = write(work / name / "a", seen, 40, 0), write(work / name / "b", unseen, 100, 1)
        model = work / name / "model"
        refit = measured([*FACECUE, "train", own, "--out", model, "--trust-labels"])
        changes = zip(at_threshold(other), at_threshold(other, "--model", model), strict=True)
        rows.append([name, *map(" → ".join, changes), f"{refit.seconds:.0f} s"])
    header = ["site", "false alarms", "FDDB recall", "FDDB false positives", "refit"]
    publish("training.md", "refit", table(header, rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
