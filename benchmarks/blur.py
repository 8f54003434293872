"""`--blur` beside deface, judged by the pixels that they change: `blur.py pictures|video|crowd`.

deface must be on the path, with imageio-ffmpeg. A number after `pictures` takes every nth picture
and publishes nothing.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np

from blur_measures import Tally, changed, counted
from facecue import Detector
from facecue.blur.covers import Covers
from facecue.blur.looks import Look
from facecue.blur.plan import Original, Plan
from facecue.blur.search import Planner, for_blurring
from facecue.video.files import open_video
from facecue_common.media.pictures import read_picture
from facecue_training.datasets import read_dataset
from pages import DATA, FULL, publish, table
from processes import FACECUE

#: Its own command, but on one thread: idle threads spin, which would count against it.
DEFACE = """
import cv2, onnxruntime
from deface.deface import main
options, session = onnxruntime.SessionOptions(), onnxruntime.InferenceSession
options.intra_op_num_threads = 1
onnxruntime.InferenceSession = lambda model, providers: session(model, options, providers)
cv2.setNumThreads(1)
main()
"""
#: deface takes minutes over all the clips, so the time is taken on these.
TIMED = ("foreman_cif.mp4", "news_cif.mp4", "again.mkv")


def cpu_seconds(command: list[object], work: Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    own = {"XDG_STATE_HOME": str(work), "ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}
    ended = subprocess.run([*map(str, command)], env=os.environ | own, capture_output=True)
    if ended.returncode:
        sys.exit(ended.stderr.decode())
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def ours(paths: list[Path], work: Path) -> float:
    options = ["--blur", "--threads", 1, "--out", work / "out"]
    return cpu_seconds([*FACECUE, "detect", *paths, *options], work)


def theirs(paths: list[Path], work: Path) -> float:
    """Its copies land beside the originals."""
    return cpu_seconds([sys.executable, "-c", DEFACE, *paths], work)


def share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.1%})"


def pictures(work: Path, step: int = 1) -> None:
    samples = read_dataset(FULL / "test" / "wider").samples[::step]
    paths = [work / f"{number}.png" for number in range(len(samples))]
    for sample, path in zip(samples, paths, strict=True):
        cv2.imwrite(str(path), read_picture(sample.path))
    runs = {"facecue": (ours, "out/{}.png"), "deface 1.5.0": (theirs, "{}_anonymized.png")}
    rows = []
    for name, (run, copy) in runs.items():
        seconds, every, plain = run(paths, work), Tally(), Tally()
        for sample, path in zip(samples, paths, strict=True):
            mask = changed(cv2.imread(str(path)), cv2.imread(str(work / copy.format(path.stem))))
            every.add(mask, counted(sample.boxes), sample.boxes)
            plain.add(mask, sample.boxes[~sample.ignored], sample.boxes)
        counts = [share(tally.covered, tally.faces) for tally in (every, plain)]
        rows.append([name, *counts, f"{every.elsewhere:.2%}", f"{seconds / len(paths) * 1e3:.0f}"])
        print(*rows[-1], flush=True)
    covered = [
        f"covered, of {every.faces:,} from 20 px",
        f"of {plain.faces:,} not marked to ignore",
    ]
    text = table(["", *covered, "changed elsewhere", "CPU ms a picture"], rows)
    publish("blur.md", "pictures", text) if step == 1 else print(text)


def doorway(path: Path) -> list[np.ndarray]:
    """Make a video of its pictures, and give each frame's labels."""
    samples = sorted(read_dataset(FULL / "test" / "doorway").samples, key=lambda s: s.path.name)
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 30, {"crf": "14", "preset": "ultrafast"})
        stream.cctx.height, stream.cctx.width = read_picture(samples[0].path).shape[:2]
        for sample in samples:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(read_picture(sample.path), "bgr24")))
        file.mux(stream.encode())
    return [np.column_stack([sample.boxes, sample.ignored]) for sample in samples]


def video(work: Path) -> None:
    labels = json.loads((DATA / "test" / "video" / "faces.json").read_bytes())
    for name in labels:
        (work / name).write_bytes((DATA / "test" / "video" / name).read_bytes())
    labels["doorway.mp4"] = doorway(work / "doorway.mp4")
    timed, frames = [work / name for name in TIMED], sum(len(labels[name]) for name in TIMED)
    times = [
        [name, f"{run(timed, work) / frames * 1e3:.0f}"]
        for name, run in {"facecue": ours, "deface 1.5.0": theirs}.items()
    ]
    publish("blur.md", "video-time", table(["", "CPU ms a frame"], times))
    ours([work / name for name in labels if name not in TIMED], work)
    plans = (Plan.from_json(path.read_bytes(), path) for path in work.rglob("plans/*.json"))
    covers, rows = {Path(plan.original.path).name: Covers(plan) for plan in plans}, []
    for name, labelled in labels.items():
        tally = Tally()
        # Before encoding, which changes every pixel a little.
        with open_video(work / name, 1) as decoded:
            for number, (frame, own) in enumerate(zip(decoded, labelled, strict=True)):
                faces = np.array(own, float).reshape(-1, 5)
                mask = changed(frame.image, covers[name].paint(number, frame.image))
                tally.add(mask, faces[faces[:, 4] == 0, :4], faces[:, :4])
        short = name.removeprefix("sign_").replace(".", "_").split("_")[0]
        showing = ", ".join(map(str, tally.showing)) or "none"
        rows.append([short, f"{tally.faces:,}", showing, f"{tally.elsewhere:.1%}"])
    header = ["clip", "faces", "frames on which one shows", "changed elsewhere"]
    publish("blur.md", "video", table(header, rows))


def crowd(work: Path) -> None:
    """One small portrait, tiled."""
    portrait = read_picture(Path(__file__).parents[1] / "samples" / "astronaut.jpg")
    detector, rows = Detector(**for_blurring({"threads": 1})), []
    x, y, width, height = detector.detect(portrait)[0].box
    head = portrait[y - height // 4 : y + height * 5 // 4, x - width // 3 : x + width * 4 // 3]
    head = cv2.resize(head, (36, 40), interpolation=cv2.INTER_AREA)
    for across, down in (80, 50), (160, 100):
        image, start = np.tile(head, (down, across, 1)), time.process_time()
        faces, planner = detector.detect(image), Planner()
        searched = time.process_time()
        hidden = planner.add_page(faces, image.shape[1::-1])
        Covers(planner.plan(Original("", "", 0, 0), Look(), video=False)).paint(0, image)
        rows.append([across * down, len(hidden), searched - start, time.process_time() - searched])
    cells = [
        [f"{n:,}", f"{hid:,}", f"{a:.1f} s", f"{b:.1f} s", f"{(a + b) / sum(rows[0][2:]):.1f}"]
        for n, hid, a, b in rows
    ]
    publish(
        "blur.md", "crowd", table(["faces", "hidden", "search", "plan and paint", "ratio"], cells)
    )


if __name__ == "__main__":
    if not (part := {"pictures": pictures, "video": video, "crowd": crowd}.get([*sys.argv, ""][1])):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        part(Path(folder), *map(int, sys.argv[2:]))
