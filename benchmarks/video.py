"""`facecue detect` on video, end to end: `video.py speed`, `delay` or `memory`."""

import itertools
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import psutil

from pages import DATA, publish, table
from processes import FACECUE

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from cameras import Publisher, RtspServer, Running
from facecue import Detector
from facecue.video.live import LiveSource
from footage import number_in, scene, write_clip

#: The usual way: OpenCV reads, and a detector looks at every frame.
PEER = """
import sys, cv2, peers
cv2.setNumThreads(1)
detect = peers.yunet()
video = cv2.VideoCapture(sys.argv[1], cv2.CAP_ANY, [cv2.CAP_PROP_N_THREADS, 1])
while (read := video.read())[0]:
    print(detect(read[1]))
"""
SHAPE = (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_COUNT)
SECONDS_OF_EACH_READER = 10
LONG_RUN, MEASURED_AT = 51_000, (1_000, 5_000, 10_000, 25_000, 50_000)


def speed(folder: Path) -> None:
    def cpu_seconds(*command: object) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        here = Path(__file__).parent
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, cwd=here)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    rows = []
    for name in ("paris_cif.mp4", "foreman_cif.mp4", "vtc1nw_422_ntsc.mp4"):
        clip = DATA / "test" / "video" / name
        video = cv2.VideoCapture(str(clip))
        width, height, frames = (int(video.get(wanted)) for wanted in SHAPE)
        ours = (*FACECUE, "detect", clip, "--threads", 1, "--format", "jsonl")
        peer = cpu_seconds(sys.executable, "-c", PEER, clip)
        times = [cpu_seconds(*ours), cpu_seconds(*ours, "--out", folder)]
        cells = [f"{seconds:.2f} s ({seconds / peer:.2f})" for seconds in times]
        rows.append(
            [name.split("_")[0], f"{frames:,} of {width} x {height}", f"{peer:.2f} s", *cells]
        )
    header = ["clip", "frames", "OpenCV and YuNet-n", "`facecue detect`", "with `--out`"]
    publish("video.md", "speed", table(header, rows))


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
    parts = {"speed": speed, "delay": delay, "memory": memory}
    if len(sys.argv) != 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        parts[sys.argv[1]](Path(scratch))
