"""Faces lost in awkward video: `python benchmarks/files.py`."""

import sys
import tempfile
import threading
from pathlib import Path

import cv2
import numpy as np

from blur_measures import Tally, changed
from facecue import Detector
from facecue.blur.covers import Covers
from facecue.blur.looks import Look
from facecue.blur.plan import Original
from facecue.blur.search import Planner, for_blurring, search_video
from facecue_common.boxes import iou
from facecue_common.media.pictures import read_picture
from facecue_training.datasets import read_dataset
from pages import DATA, publish, table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import kinds
from footage import detect, write_clip

#: Pictures that become clips, frames in each, and the pixels that the camera pans a field.
PICTURES, FRAMES, PAN = 100, 5, 8


def _fine(_, stream) -> None:
    stream.cctx.options = kinds.FINE


def clips(work: Path) -> None:
    forms = {
        "progressive, square pixels": lambda path, f: write_clip(path, f[::2], prepare=_fine),
        "interlaced": lambda path, f: kinds.interlaced(path, f, "libx264"),
        "half width, 2:1 pixels": lambda path, f: kinds.squeezed(path, f[::2]),
    }
    samples = read_dataset(DATA / "test" / "fddb").samples
    samples, rows = samples[:: len(samples) // PICTURES][:PICTURES], []
    for name, write in forms.items():
        paths = [write(work / f"{n}.mp4", _pan(s)) for n, s in enumerate(samples)]
        across = 0.5 if "half" in name else 1
        labels = [
            (sample.boxes[~sample.ignored] + np.array([2 * PAN * n, 0, 0, 0])) * ([across, 1] * 2)
            for sample in samples
            for n in range(FRAMES)
        ]
        found = 0
        for line, faces in zip(detect("--threads", 1, *paths)[1], labels, strict=True):
            boxes = np.array([face["box"] for face in line["faces"]], float).reshape(-1, 4)
            found += int((iou(faces, boxes) >= 0.5).any(axis=1).sum())
        tally = Tally()
        with Detector(**for_blurring({"threads": 1})) as detector:
            masks = (mask for path in paths for mask in _blurred(detector, str(path)))
            for mask, faces in zip(masks, labels, strict=True):
                tally.add(mask, faces, faces)
        rows.append([name, tally.faces, found, tally.covered])
    header = ["clips", "faces on all frames", "found by `detect`", "covered by `--blur`"]
    publish("video.md", "awkward", table(header, rows))


def _blurred(detector: Detector, path: str) -> list[np.ndarray]:
    """The pixels that change on each frame."""
    planner = Planner()
    images = [frame.image for frame, _ in search_video(detector, path, planner, threading.Event())]
    covers = Covers(planner.plan(Original.at(path), Look(), video=True))
    return [changed(image, covers.paint(number, image)) for number, image in enumerate(images)]


def _pan(sample) -> list[np.ndarray]:
    """Each field of a pan over a picture, which always stays whole."""
    image, span = read_picture(sample.path), 2 * FRAMES * PAN
    image = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    height, width = image.shape[:2]
    return [
        np.pad(image, ((0, -height % 4), (left, span - left + -width % 4), (0, 0)), "edge")
        for left in range(0, span, PAN)
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        clips(Path(folder))
