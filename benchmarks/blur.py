"""How many labelled faces `--blur` covers, and how much else: `blur.py pictures` or `video`."""

import json
import sys
import threading
import time

import numpy as np

from facecue import Detector
from facecue.blur.hiding import patches
from facecue.blur.search import for_blurring
from facecue.blur.videos import covered_frames
from facecue_common.media.pictures import read_picture
from facecue_training.datasets import read_dataset
from pages import DATA, publish, table

#: A face is covered if this share of its labelled box, as far as it is in the picture, is hidden.
COVERED = 0.9
#: Hidden pixels within this share of a labelled face's size count as part of its cover.
SURROUNDINGS = 0.3


class Tally:
    def __init__(self) -> None:
        self.shares, self.elsewhere, self._start = [], [], time.process_time()

    def add(self, shape, boxes, faces, ignored) -> None:
        hidden = self._mask(boxes, shape)
        for x, y, width, height in faces[~ignored].round().astype(int):
            self.shares.append(hidden[max(y, 0) : y + height, max(x, 0) : x + width].mean())
        grown = faces + SURROUNDINGS * np.hstack([-faces[:, 2:], 2 * faces[:, 2:]])
        self.elsewhere.append((hidden & ~self._mask(grown, shape)).mean())

    def row(self) -> list[str]:
        shares, seconds = np.array(self.shares), time.process_time() - self._start
        counts = [(shares >= least).sum() for least in (COVERED, 1)]
        return [
            f"{len(shares):,}",
            *(f"{n:,} ({n / len(shares):.1%})" if len(shares) else "-" for n in counts),
            f"{np.mean(self.elsewhere):.1%}",
            f"{seconds / len(self.elsewhere) * 1e3:.0f}",
        ]

    @staticmethod
    def _mask(boxes, shape):
        mask = np.zeros(shape[:2], bool)
        for area in patches(boxes, shape[1], shape[0]):
            mask[area] = True
        return mask


COLUMNS = ["faces", "covered", "to the last pixel", "hidden elsewhere", "CPU ms each"]


def pictures(detector: Detector) -> None:
    tally = Tally()
    for sample in read_dataset(DATA / "test" / "fddb").samples:
        image = read_picture(sample.path)
        boxes = [face.box for face in detector.detect(image)]
        tally.add(image.shape, boxes, sample.boxes, sample.ignored)
    publish("blur.md", "pictures", table(["pictures", *COLUMNS], [["FDDB", *tally.row()]]))


def video(detector: Detector) -> None:
    folder, rows = DATA / "test" / "video", []
    for name, labels in json.loads((folder / "faces.json").read_bytes()).items():
        tally, frames = Tally(), covered_frames(detector, str(folder / name), threading.Event())
        for (frame, _, boxes), labelled in zip(frames, labels, strict=True):
            faces = np.array(labelled, float).reshape(-1, 5)
            tally.add(frame.image.shape, boxes, faces[:, :4], faces[:, 4] > 0)
        rows.append([name.removeprefix("sign_").replace(".", "_").split("_")[0], *tally.row()])
    publish("blur.md", "video", table(["clip", *COLUMNS], rows))


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in ("pictures", "video"):
        sys.exit(__doc__)
    with Detector(**for_blurring({"threads": 1})) as blurring:
        {"pictures": pictures, "video": video}[sys.argv[1]](blurring)
