"""Whole commands beside bare decoding and the fastest peer: `python benchmarks/whole_job.py`."""

import statistics
import sys
import tempfile
from pathlib import Path

import cv2

from inputs import looped, photos, write_full_hd
from pages import DATA, FULL, publish, table
from processes import FACECUE, measured

FRAMES, PHOTOS = 1200, 48
#: Nobody is in sight in the doorway's first frames.
EMPTY = 50
DECODE_VIDEO = """
import sys, av
with av.open(sys.argv[1]) as file:
    file.streams.video[0].cctx.thread_count = 1
    for frame in file.decode(video=0):
        pass
"""
DECODE_PHOTOS = """
import sys, pathlib, cv2
cv2.setNumThreads(1)
for path in pathlib.Path(sys.argv[1]).iterdir():
    cv2.imread(str(path))
"""
#: The usual way: OpenCV reads, and a detector looks at everything.
PEER = f"""
import sys, pathlib, cv2
sys.path.append({str(Path(__file__).parent)!r})
import peers
cv2.setNumThreads(1)
detect, source = peers.yunet(halved=True, threshold=0.6), pathlib.Path(sys.argv[1])
if source.is_dir():
    for path in source.iterdir():
        print(detect(cv2.imread(str(path))))
else:
    video = cv2.VideoCapture(str(source), cv2.CAP_ANY, [cv2.CAP_PROP_N_THREADS, 1])
    while (read := video.read())[0]:
        print(detect(read[1]))
"""


def jobs(work: Path) -> dict[str, Path]:
    doorway = [str(path) for path in sorted((FULL / "test" / "doorway" / "images").iterdir())]
    busy = write_full_hd(work / "busy.mp4", map(cv2.imread, doorway))
    idle = write_full_hd(work / "idle.mp4", map(cv2.imread, doorway[:EMPTY] + doorway[EMPTY:0:-1]))
    return {
        "12 MP photos": photos(work, PHOTOS),
        "1080p, people walking through": looped(busy, FRAMES),
        "1080p, idle": looped(idle, FRAMES),
        "352 x 288, two people talking": DATA / "test" / "video" / "paris_cif.mp4",
    }


def row(source: Path, out: Path) -> list[str]:
    def python(program: str) -> float:
        return measured([sys.executable, "-c", program, source]).cpu_seconds

    decode = DECODE_PHOTOS if source.is_dir() else DECODE_VIDEO
    detect = [*FACECUE, "detect", source, "--threads", 1, "--format", "jsonl"]
    # Before and after, because the machine's speed drifts.
    before, ours, after = python(decode), measured(detect).cpu_seconds, python(decode)
    bare, peer = statistics.mean([before, after]), python(PEER)
    saving = measured([*detect, "--out", out]).cpu_seconds
    seconds = [f"{taken:.2f} s" for taken in (bare, ours, saving, peer)]
    return [*seconds, f"{ours / bare:.2f}", f"{peer / ours:.1f}"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        every = jobs(Path(scratch)).items()
        rows = [[name, *row(source, Path(scratch, "out"))] for name, source in every]
    header = ["", "decoding alone", "`facecue detect`", "with `--out`", "YuNet-n, halved"]
    ratios = ["times the decoding", "times as fast as the peer"]
    publish("performance.md", "whole-job", table([*header, *ratios], rows))
