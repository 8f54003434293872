"""The figures of docs/multiview.md: `python benchmarks/multiview.py [accuracy | speed]`."""

import sys
import time

import numpy as np

import peers
from facecue import Detector
from facecue.face import VIEWS
from facecue.profiles.classifiers import RbfMachine
from facecue.profiles.multiview.ensemble import FLOOR, NON_FACE, VIEW_TARGETS
from facecue.profiles.multiview.scanning import face_boxes, search_of, sift
from facecue.profiles.multiview.views import Views
from facecue.stats import Stats
from facecue_common.boxes import iou
from facecue_common.media.pictures import read_picture
from facecue_common.model_files import SHIPPED, load_model
from facecue_common.pyramid import Pyramid
from facecue_training.datasets import read_dataset
from facecue_training.evaluation import Evaluation, judge
from facecue_training.multiview.ensemble import Outputs, outputs_on
from facecue_training.multiview.examples import (
    EVERYWHERE,
    MIN_FACE,
    cut_faces,
    read_grey,
    samples_of,
)
from facecue_training.multiview.recipe import with_yaws
from facecue_training.multiview.thirds import Third
from pages import DATA, publish, table

PAGE = "multiview.md"
MODEL = load_model(SHIPPED / "multiview")
CLASSIFIERS = Views.from_parts(MODEL.parts)


def linear_stage(samples, outputs: Outputs) -> None:
    """On as many pictures as the report takes. Here a face counts if any window on it passes."""
    rates, kept = [], []
    for sample in samples[:: len(samples) // 210][:210]:
        stats, search = Stats(), search_of(read_grey(sample), MIN_FACE, np.inf)
        faces = sample.boxes[~sample.ignored & (sample.boxes[:, 3] >= MIN_FACE)]
        passed = np.zeros(len(faces), bool)
        for level, some in sift(CLASSIFIERS, search, EVERYWHERE, stats):
            boxes = face_boxes(level.boxes(some.rows, some.columns))
            passed |= (iou(faces, boxes) >= 0.6).any(axis=1)
        rates.append((stats.second_stage_windows, stats.windows))
        kept += passed.tolist()
    passing, seen = np.array(rates).T
    low, high = np.quantile(1 - passing / seen, (0.1, 0.9))
    single = np.isfinite(outputs.margins[outputs.targets != NON_FACE]).any(axis=1).mean()
    rate = f"{1 - passing.sum() / seen.sum():.1%} (four in five pictures: {low:.1%}-{high:.1%})"
    rows = [
        ["filter rate", rate, "96-99.5%"],
        ["recall, one window a face", f"{single:.1%}", "over 98.1%"],
        ["recall, any window with IoU of 0.6", f"{np.mean(kept):.1%}", ""],
    ]
    publish(PAGE, "linear", table(["", "ours", "the report"], rows))


def ensemble(outputs: Outputs) -> None:
    targets, margins, raw = outputs
    classes = [targets == target for target in (*VIEW_TARGETS, NON_FACE)]
    is_face = ~classes[-1]
    values = RbfMachine.from_part(MODEL.parts["ensemble"])(raw)
    by_svr = (margins.max(axis=1) > FLOOR) & (values > 0)

    def row(name, accepted):
        right = [np.count_nonzero((accepted == is_face) & members) for members in classes]
        return [name, *right, f"{accepted[is_face].mean():.2%}", f"{accepted[~is_face].mean():.2%}"]

    by_view = np.column_stack([margins[:, 0], np.maximum(margins[:, 1:3], margins[:, 3:])])
    _, second, first = np.sort(by_view, axis=1).T
    rows = [["ours: windows", *map(np.count_nonzero, classes), "", ""], row("SVR", by_svr)]
    for name, votes in (("any view", first), ("two views", second)):
        cut = np.sort(votes[~is_face])[-1 - np.count_nonzero(by_svr & ~is_face)]
        rows += [row(f"vote of {name}", votes > 0), row("… at the SVR's false alarms", votes > cut)]
    rows += [
        ["the report: windows", 1815, 1176, 1176, 29910, "", ""],
        ["SVR", 1774, 1063, 989, 29709, "91.82%", "0.67%"],
        ["vote", 1721, 983, 936, 29583, "87.35%", "1.09%"],
    ]
    publish(PAGE, "ensemble", table(["", *VIEWS, "non-face", "detection", "false alarms"], rows))


def whole_pictures() -> None:
    detector = Detector("multiview", threads=1, threshold=0)
    pointing, fddb = (
        Evaluation(name, list(judge(detector, samples_in(name))), MODEL.threshold)
        for name in ("pointing04", "fddb")
    )

    def row(name, faces, false=""):
        found = [face for face in faces if face.score >= MODEL.threshold]
        cells = [name, len(faces), f"{len(found) / len(faces):.1%}", false]
        if not faces[0].view:
            return [*cells, "", ""]
        right = np.mean([face.hit.view == face.view for face in found])
        error = np.mean([abs(face.hit.yaw - face.yaw) for face in found])
        return [*cells, f"{right:.1%}", f"{error:.0f}°"]

    def false(result):
        return f"{result.curve.false_positives(MODEL.threshold) / len(result.judged):.2f}"

    rows = [
        row("Pointing'04, people 11-15", pointing.labelled, false(pointing)),
        *(row(f"… {view}", faces) for view, faces in pointing.by_view.items()),
        row("FDDB, folds 1-4", fddb.labelled, false(fddb)),
        ["… at 115 false positives", "", f"{fddb.curve.recall_at(115):.1%}", "0.10", "", ""],
        ["the report's 50 pictures", 146, "88.4%, with the right view", "0.34", "", ""],
    ]
    header = ["", "faces", "found", "false positives a picture", "right view", "yaw error"]
    publish(PAGE, "pictures", table(header, rows))


def samples_in(name: str):
    return read_dataset(DATA / "test" / name).samples


def accuracy() -> None:
    rng = np.random.default_rng(0)
    sets = Third.TEST.of(with_yaws(read_dataset(DATA / "train" / s["name"])) for s in MODEL.data)
    outputs = outputs_on(CLASSIFIERS, sets, cut_faces(sets, 1, rng), rng)
    linear_stage(samples_of(sets), outputs)
    ensemble(outputs)
    whole_pictures()


def speed() -> None:
    detectors = {
        "`multiview`": Detector("multiview", threads=1).detect,
        "… with `--attention learned`": Detector("multiview", "learned", threads=1).detect,
        "Haar": peers.haar(),
    }
    columns = []
    for name in ("pointing04", "fddb"):
        pictures = (Pyramid(read_picture(sample.path)) for sample in samples_in(name)[::15])
        images = [picture.in_colour(True).image for picture in pictures]
        seconds = np.zeros((len(images), len(detectors)))
        # The first picture comes twice, so that loading is not timed.
        for number in (0, *range(len(images))):
            for index, detect in enumerate(detectors.values()):
                start = time.process_time()
                detect(images[number])
                seconds[number, index] = time.process_time() - start
        means = seconds.mean(axis=0)
        columns.append([f"{mean * 1000:.1f} ms ({mean / means[-1]:.2f})" for mean in means])
    rows = zip(detectors, *columns, strict=True)
    publish(PAGE, "speed", table(["", "Pointing'04", "FDDB"], rows))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("speed", "accuracy"):
        {"speed": speed, "accuracy": accuracy}[part]()
