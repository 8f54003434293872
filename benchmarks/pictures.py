"""Folders on one core and on two, and the memory that large pictures take. For Linux.

python benchmarks/pictures.py folders
python benchmarks/pictures.py growth
python benchmarks/pictures.py large [--slow]
"""

import argparse
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pillow_heif

from pages import DATA, publish, table
from processes import FACECUE, measured

PHOTOS = sorted((DATA / "test" / "fddb" / "images").iterdir())
DETECT = [*FACECUE, "detect", "--format", "jsonl"]
CORES = sorted(os.sched_getaffinity(0))[:2]


def on_cores(cores, command):
    return measured(["taskset", "-c", ",".join(map(str, cores)), *command])


def linked(folder: Path, photos, count: int) -> Path:
    for number in range(count):
        link = folder / f"{number // 1000}" / f"{number:05}.jpg"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(photos[number % len(photos)])
    return folder


def folders(work: Path) -> None:
    larger = [work / f"{number}.jpg" for number in range(50)]
    for photo, path in zip(PHOTOS, larger, strict=False):
        cv2.imwrite(str(path), cv2.resize(cv2.imread(str(photo)), (1280, 960)))
    rows = []
    for name, photos, repeats in ("FDDB, about 0.15 MP", PHOTOS, 3), ("1.2 MP", larger, 1):
        whole, half = (linked(work / f"{name} {n}", photos, n) for n in (1000, 500))
        runs = [_one_two_and_halves(whole, half) for _ in range(repeats)]
        one, two, halves = np.min(runs, axis=0)
        rows.append(
            [name, f"{one:.2f} s", f"{two:.2f} s", f"{one / two:.2f}", f"{one / halves:.2f}"]
        )
    header = ["1,000 photos", "one core", "two cores", "speed-up", "of two separate runs"]
    publish("pictures.md", "folders", table(header, rows))


def growth(work: Path) -> None:
    rows = []
    for count in 1000, 10_000:
        run = on_cores(CORES, [*DETECT, linked(work / str(count), PHOTOS[:1000], count)])
        rows.append([f"{count:,}", f"{run.megabytes:.0f} MB"])
    publish("pictures.md", "growth", table(["FDDB photos", "peak memory"], rows))


def _one_two_and_halves(whole: Path, half: Path) -> list[float]:
    one, two = (on_cores(CORES[:count], [*DETECT, whole]) for count in (1, 2))
    assert one.output == two.output
    with ThreadPoolExecutor(2) as pool:
        halves = pool.map(lambda core: on_cores([core], [*DETECT, half]).seconds, CORES)
    return [one.seconds, two.seconds, max(halves)]


def large(work: Path, slow: bool) -> None:
    cells = np.array([cv2.resize(cv2.imread(str(photo)), (1000, 1000)) for photo in PHOTOS[:100]])
    mosaic = cells.reshape(10, 10, 1000, 1000, 3).swapaxes(1, 2).reshape(10_000, 10_000, 3)
    turned = PIL.Image.Exif()
    turned[0x0112] = 6

    def with_opencv(pixels):
        return lambda path: cv2.imwrite(str(path), pixels())

    def jpeg(path):
        PIL.Image.fromarray(np.rot90(mosaic[..., ::-1])).save(path, exif=turned, quality=92)

    def heic(path):
        picture = pillow_heif.from_bytes("BGR", (10_000, 10_000), mosaic.tobytes())
        picture.save(path, quality=40, tile_size=512, enc_params={"preset": "ultrafast"})

    plain, deep = with_opencv(lambda: mosaic), with_opencv(lambda: mosaic * np.uint16(257))
    forms = {"JPEG, turned by EXIF": ("a.jpg", jpeg), "PNG": ("a.png", plain)}
    if slow:
        forms = {"16-bit TIFF": ("a.tif", deep), "BMP": ("a.bmp", plain), "HEIC": ("a.heic", heic)}
    runs = []
    for name, (file, save) in forms.items():
        save(work / file)
        runs.append((name, [work / file]))
    if not slow:
        runs.append(("JPEG, with `--out`", [work / "a.jpg", "--out", work / "out"]))
    rows = []
    for name, arguments in runs:
        run = on_cores(CORES, [*DETECT, *arguments])
        faces = json.loads(run.output.splitlines()[0])["faces"]
        rows.append([name, len(faces), f"{run.seconds:.1f} s", f"{run.megabytes:.0f} MB"])
    if not slow:
        run = measured([sys.executable, "-c", f"import cv2; cv2.imread({str(work / 'a.jpg')!r})"])
        name = "`cv2.imread` of the JPEG alone"
        rows.append([name, "", f"{run.seconds:.1f} s", f"{run.megabytes:.0f} MB"])
    header = ["100 megapixels", "faces", "time", "peak memory"]
    publish("pictures.md", "large-slow" if slow else "large", table(header, rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["folders", "growth", "large"])
    parser.add_argument("--slow", action="store_true", help="formats that take long to write")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        parts = {"folders": folders, "growth": growth, "large": partial(large, slow=args.slow)}
        parts[args.part](Path(name))
