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

COUNTS = (5_000, 20_000)


def cpu_seconds(count: int) -> float:
    tiny = cv2.imencode(".jpg", np.full((16, 16, 3), 128, np.uint8))[1].tobytes()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").mkdir()
        for number in range(count):
            Path(folder, "in", f"{number:05}.jpg").write_bytes(tiny)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [sys.executable, "-m", "facecue_cli", "detect", "in", "--blur", "--out=out"],
            cwd=folder,
            env=os.environ | {"XDG_STATE_HOME": folder},
            capture_output=True,
            check=True,
        )
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        assert len(list(Path(folder, "out").iterdir())) == count
    return seconds


if __name__ == "__main__":
    times = list(map(cpu_seconds, COUNTS))
    rows = [
        [f"{count:,}", f"{seconds:.1f} s", f"{seconds / times[0]:.2f}"]
        for count, seconds in zip(COUNTS, times, strict=True)
    ]
    publish("blur.md", "many", table(["files", "CPU time", "ratio"], rows))
