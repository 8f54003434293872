"""How the time of `--blur` grows with the number of files."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from pages import publish, table

COUNTS = (1_200, 4_800)


def cpu_seconds(count: int, folder: Path) -> float:
    tiny = cv2.imencode(".jpg", np.full((16, 16, 3), 128, np.uint8))[1].tobytes()
    (folder / "in").mkdir(parents=True)
    for number in range(count):
        (folder / "in" / f"{number:05}.jpg").write_bytes(tiny)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [sys.executable, "-m", "facecue_cli", "detect", "in", "--blur", "--out=out"],
        cwd=folder,
        env=os.environ | {"XDG_STATE_HOME": str(folder)},
        capture_output=True,
        check=True,
    )
    assert len(list((folder / "out").iterdir())) == count
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


if __name__ == "__main__":
    # Nothing is deleted until the end: ext4 makes files more slowly just after a mass deletion.
    with tempfile.TemporaryDirectory() as root:
        times = [cpu_seconds(count, Path(root, str(count))) for count in COUNTS]
    rows = [
        [f"{count:,}", f"{seconds:.1f} s", f"{seconds / times[0]:.2f}"]
        for count, seconds in zip(COUNTS, times, strict=True)
    ]
    publish("blur.md", "many", table(["files", "CPU time", "ratio"], rows))
