"""What the `fast` model finds and misses: `python benchmarks/accuracy.py`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from unittest import mock

import cv2
import numpy as np

import peers
from facecue import Detector
from facecue.profiles.classifiers import Linear, TwoStage
from facecue_common.arrays import Array, Image
from facecue_common.boxes import centred, centres_of, sizes_of
from facecue_common.model_files import SHIPPED, load_model
from facecue_training.datasets import Sample, read_dataset
from facecue_training.evaluation import Evaluation, judge
from facecue_training.scoring import Curve, Judged
from pages import DATA, publish, table

Change = Callable[[Image, Array], tuple[Image, Array]]
MODEL = load_model(SHIPPED / "fast")
#: OpenCV's default for YuNet.
YUNET_THRESHOLD = 0.6


def samples_of(name: str) -> list[Sample]:
    return read_dataset(DATA / "test" / name).samples


def unchanged(image: Image, boxes: Array) -> tuple[Image, Array]:
    return image, boxes


def rolled(degrees: float) -> Change:
    def roll(image: Image, boxes: Array) -> tuple[Image, Array]:
        linear, extent = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2], image.shape[1::-1]
        canvas = np.abs(linear) @ extent
        offset = (canvas - linear @ extent) / 2
        image = cv2.warpAffine(image, np.column_stack([linear, offset]), canvas.astype(int))
        return image, centred(centres_of(boxes) @ linear.T + offset, boxes[:, 2:])

    return roll


def dimmed(image: Image, boxes: Array) -> tuple[Image, Array]:
    noise = np.random.default_rng(0).standard_normal(image.shape, np.float32)
    return (image * np.float32(0.25) + 2 * noise).clip(0, 255).astype(np.uint8), boxes


def blurred(image: Image, boxes: Array) -> tuple[Image, Array]:
    return cv2.GaussianBlur(image, (0, 0), 2), boxes


def curves(samples: Sequence[Sample], change: Change, *detectors: peers.Detect) -> list[Curve]:
    judged = []
    for sample in samples:
        image, boxes = change(cv2.imread(str(sample.path)), sample.boxes)
        changed = replace(sample, boxes=boxes)
        judged.append([Judged.of(changed, detect(image)) for detect in detectors])
    return [Curve.of(column) for column in zip(*judged, strict=True)]


def at(curve: Curve, threshold: float) -> str:
    false = curve.false_positives(threshold) / curve.pictures
    return f"{curve.recall(threshold):.3f} ({false:.2f})"


def conditions() -> None:
    detectors, fddb = (Detector(threads=1, threshold=0).detect, peers.yunet()), samples_of("fddb")
    wider = [
        replace(sample, ignored=sample.ignored | (sizes_of(sample.boxes) < 24))
        for sample in read_dataset(DATA / "train" / "wider").part(held_out=True).samples
    ]
    cases = {
        "FDDB": (fddb, unchanged),
        "FDDB, rolled 30° left": (fddb, rolled(30)),
        "FDDB, rolled 30° right": (fddb, rolled(-30)),
        "FDDB, a quarter as bright, with noise": (fddb, dimmed),
        "FDDB, Gaussian blur of 2 px": (fddb, blurred),
        "MIT+CMU": (samples_of("mit-cmu"), unchanged),
        "held-out training pictures of crowds, faces from 24 px": (wider, unchanged),
    }
    rows = []
    for name, (samples, change) in cases.items():
        own, peer = curves(samples, change, *detectors)
        cells = [at(own, MODEL.threshold), f"{own.recall_at(len(samples) // 10):.3f}"]
        cells += [at(peer, YUNET_THRESHOLD), f"{peer.recall_at(len(samples) // 10):.3f}"]
        # YuNet was trained on those pictures.
        rows.append([name, *([*cells[:2], "", ""] if samples is wider else cells)])
    header = ["", "at the default", "at 0.1 a picture", "YuNet-n at 0.6", "at 0.1 a picture"]
    publish("model-card.md", "conditions", table(header, rows))


def groups_and_views() -> None:
    for block, name in (("groups", "fairface"), ("views", "pointing04")):
        judged = list(judge(Detector(threads=1), samples_of(name)))
        tables = Evaluation(name, judged, MODEL.threshold).tables()
        header, *rows = next(each.rows for each in tables if each.rows[0][0] == block[:-1])
        publish("model-card.md", block, table(header, rows))


def scored_by(margin: float, saliency: float, svm: bool) -> peers.Detect:
    """The shipped model with some of its evidence left out."""
    classifier = TwoStage.from_parts(MODEL.parts, "classifier")
    classifier = classifier if svm else classifier.with_band(-np.inf, -np.inf)
    score = Linear(np.array([margin, saliency]), np.asarray(0)).to_part()
    parts = {**MODEL.parts, **classifier.to_parts("classifier"), "score": score}
    return Detector(model=replace(MODEL, parts=parts), threads=1, threshold=0).detect


def stages() -> None:
    # Logits from -1 up would get a second look, and strong saliencies would tie at their cap.
    plain = mock.patch.multiple("facecue.profiles.fast", _POSSIBLE=np.inf)
    uncapped = mock.patch.multiple("facecue.profiles.fast", FULL_SALIENCY=np.inf)
    default = Detector(threads=1, threshold=0)
    variants = {
        "the attention's saliency alone": plain(uncapped(scored_by(0, 1, svm=False))),
        "the FLD alone": plain(scored_by(1, 0, svm=False)),
        "the FLD, then the SVM": plain(scored_by(1, 0, svm=True)),
        "those, with the saliency": plain(Detector(threads=1, threshold=0).detect),
        "those, with a second look: the default": default.detect,
    }
    fddb = curves(samples_of("fddb"), unchanged, *variants.values())
    work = default.stats
    mit_cmu = curves(samples_of("mit-cmu"), unchanged, *variants.values())
    rows = [
        [name, *(f"{x:.3f}" for x in (one.recall_at(11), one.recall_at(115), other.recall_at(10)))]
        for name, one, other in zip(variants, fddb, mit_cmu, strict=True)
    ]
    publish(
        "performance.md",
        "stages",
        table(["faces ranked by", "FDDB at 11", "FDDB at 115", "MIT+CMU at 10"], rows)
        + f"\n\nAn FDDB picture has {work.targets / work.frames:.1f} targets and "
        f"{work.windows / work.frames:.1f} windows, of which the FLD leaves "
        f"{work.second_stage_windows / work.windows:.0%} to the SVM.",
    )


if __name__ == "__main__":
    conditions()
    groups_and_views()
    stages()
