"""`facecue detect` on video, end to end: `video.py delay` or `memory`."""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from pages import publish, table

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from cameras import Publisher, RtspServer, Running
from facecue import Detector
from facecue.video.live import LiveSource
from footage import number_in, scene, write_clip

SECONDS_OF_EACH_READER = 10
LONG_RUN, MEASURED_AT = 51_000, (1_000, 5_000, 10_000, 25_000, 50_000)


def delay(folder: Path) -> None:
    pictures = [scene((100 + 4 * abs(n - 25), 200), size=(1280, 720)) for n in range(50)]

    def picture(number: int) -> np.ndarray:
        image = pictures[number % 50]
        image[:8, :128] = scene(size=(128, 8), number=number)
        return image

    def row(reader: str, pause: float, next_frame) -> list[str]:
        """`next_frame` waits for a result, and gives the camera's number for its frame."""
        delays, start = [], time.monotonic()
        while (elapsed := time.monotonic() - start) < SECONDS_OF_EACH_READER + 2:
            taken = camera.taken[next_frame()]
            delays += [time.time() - taken] * (elapsed > 2)
            time.sleep(pause)
        figures = np.percentile(delays, [50, 95, 100]) * 1e3
        return [reader, f"{pause * 1e3:.0f} ms", *(f"{ms:.0f} ms" for ms in figures)]

    with RtspServer(folder) as server:
        with Publisher(server.url, picture) as camera:
            with Detector() as detector, LiveSource(server.url) as source:
                frames, shown = itertools.tee(frame.image for frame in source)
                numbers = (number_in(i) for _, i in zip(detector.track(frames), shown, strict=True))
                next(numbers)
                rows = [row("Python", pause, numbers.__next__) for pause in (0, 0.5)]
            with Running(server.url, lazy=True) as run:
                # The command's frame 0 is a key frame, and its first result is a fresh one.
                first, key = run.next()["frame"], camera.KEY_EVERY
                offset = (len(camera.taken) - 1 - first) // key * key
                rows += [
                    row("a pipe from the command", pause, lambda: offset + run.next()["frame"])
                    for pause in (0, 0.1, 0.5)
                ]
        header = ["reader", "its time for each result", "median", "95th percentile", "longest"]
        publish("video.md", "delay", table(header, rows))
        publish("video.md", "recovery", _recovery(server, picture))


def _recovery(server: RtspServer, picture) -> str:
    seconds = []
    with Running(server.url) as run:
        for _ in range(3):
            run.next(lambda line: "error" in line)
            time.sleep(3)
            with Publisher(server.url, picture) as camera:
                run.next(lambda line: line.get("faces"))
                seconds.append(f"{time.time() - camera.taken[0]:.1f}")
    return f"Faces were reported again {', '.join(seconds)} s after three restarts of the stream."


def memory(folder: Path) -> None:
    """Someone walks through, again and again."""
    visit = [scene((2 * n, 10), size=(192, 120)) for n in range(40)] + [scene(size=(192, 120))] * 60
    clip = folder / "long.ts"
    clip.write_bytes(write_clip(folder / "visit.ts", visit).read_bytes() * (LONG_RUN // len(visit)))
    saving = ("--out", folder / "out", "--crops", folder / "out")
    with Running(clip, *saving, lazy=True) as run:
        process, sizes = psutil.Process(run.process.pid), []
        for frame in range(1, LONG_RUN + 1):
            run.next()
            run.lines.clear()
            if frame in MEASURED_AT:
                sizes.append(f"{process.memory_info().rss / 2**20:.1f}")
        if run.process.wait():
            sys.exit(run.process.stderr.read())
    header = ["frame", *(f"{frame:,}" for frame in MEASURED_AT)]
    publish("video.md", "memory", table(header, [["resident MB", *sizes]]))


if __name__ == "__main__":
    parts = {"delay": delay, "memory": memory}
    if len(sys.argv) != 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        parts[sys.argv[1]](Path(scratch))
