"""What the `fast` and `accurate` models find and miss: `python benchmarks/accuracy.py`."""

from dataclasses import replace

import cv2
import numpy as np

import peers
from facecue import Detector
from facecue.profiles.classifiers import Linear, TwoStage
from facecue_common.arrays import Image
from facecue_common.model_files import NETWORK_PROFILES, SHIPPED, Part, load_model
from facecue_training.datasets import Sample
from facecue_training.evaluation import Evaluation
from facecue_training.scoring import Curve, Judged
from pages import publish, table
from picture_sets import judged, ours, pictures, turned, wider_ap

MODELS = {name: load_model(SHIPPED / name) for name in NETWORK_PROFILES}
NAMES = [f"`{name}`" for name in MODELS]
#: OpenCV's default for YuNet.
YUNET_THRESHOLD = 0.6


def dimmed(image: Image, sample: Sample) -> tuple[Image, Sample]:
    noise = np.random.default_rng(0).standard_normal(image.shape, np.float32)
    return (image * np.float32(0.25) + 2 * noise).clip(0, 255).astype(np.uint8), sample


def blurred(image: Image, sample: Sample) -> tuple[Image, Sample]:
    return cv2.GaussianBlur(image, (0, 0), 2), sample


def swapped(image: Image, sample: Sample) -> tuple[Image, Sample]:
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB), sample


def at(found: list[Judged], threshold: float) -> str:
    curve = Curve.of(found)
    return f"{curve.recall(threshold):.3f} ({curve.false_positives(threshold) / len(found):.2f})"


def conditions() -> None:
    cases = {
        "FDDB": ("fddb", None),
        "FDDB, rolled 30° left": ("fddb", turned(lambda _: 30)),
        "FDDB, rolled 30° right": ("fddb", turned(lambda _: -30)),
        "FDDB, a quarter as bright, with noise": ("fddb", dimmed),
        "FDDB, Gaussian blur of 2 px": ("fddb", blurred),
        "MIT+CMU": ("mit-cmu", None),
        "WIDER": ("wider", None),
        "WIDER, red and blue swapped": ("wider", swapped),
    }
    detectors = [(ours(name), model.threshold) for name, model in MODELS.items()]
    detectors.append((peers.yunet(threshold=YUNET_THRESHOLD), YUNET_THRESHOLD))
    rows = [
        [case, *(at(judged(name, detect, change), least) for detect, least in detectors)]
        for case, (name, change) in cases.items()
    ]
    anyhow = turned(
        lambda sample: np.random.default_rng(list(sample.path.name.encode())).uniform(0, 360)
    )
    rotated = [
        at(judged("fddb", ours(name, rotated=True), anyhow), model.threshold)
        for name, model in MODELS.items()
    ]
    rows.append(["FDDB at random rolls, with `rotated=True`", *rotated, ""])
    frames, samples = zip(*pictures("doorway"), strict=True)
    tracked = [map(Judged.of, samples, Detector(name, threads=1).track(frames)) for name in MODELS]
    rows.append(["a doorway's camera, with `track`", *(at(list(own), 0) for own in tracked), ""])
    publish("model-card.md", "conditions", table(["", *NAMES, "YuNet-n at 0.6"], rows))


def groups_and_views() -> None:
    for block, name in (("groups", "fairface"), ("views", "pointing04")):
        tables = [
            each.rows
            for profile, model in MODELS.items()
            for each in Evaluation(name, judged(name, ours(profile)), model.threshold).tables()
            if each.rows[0][0] == block[:-1]
        ]
        rows = [
            [*first[:2], *map(", ".join, zip(first[2:], second[2:], strict=True))]
            for first, second in zip(*(rows[1:] for rows in tables), strict=True)
        ]
        publish("model-card.md", block, table(tables[0][0], rows))


def scored_by(gains: tuple[float, float, float], svm: bool) -> peers.Detect:
    """`fast` with other gains for its margin, its saliency and its box's quality."""
    model = MODELS["fast"]
    classifier = TwoStage.from_parts(model.parts, "classifier")
    classifier = classifier if svm else classifier.with_band(-np.inf, -np.inf)
    # Strong saliencies would tie at a cap.
    score = Part({"full_saliency": np.inf}, Linear(np.array(gains), np.asarray(0)).to_part().arrays)
    parts = {**model.parts, **classifier.to_parts("classifier"), "score": score}
    return Detector(model=replace(model, parts=parts), threads=1, threshold=0).detect


def stages() -> None:
    default = Detector(threads=1, threshold=0)
    variants = {
        "the saliency alone": scored_by((0, 1, 0), svm=False),
        "the FLD alone": scored_by((1, 0, 0), svm=False),
        "the FLD, then the SVM": scored_by((1, 0, 0), svm=True),
        "those, with the saliency and the box's quality: the default": default.detect,
    }
    rows = []
    for name, detect in variants.items():
        wider, fddb = judged("wider", detect), Curve.of(judged("fddb", detect))
        figures = wider_ap(wider, "medium"), Curve.of(wider).recall_at(40), fddb.recall_at(115)
        rows.append([name, *(f"{figure:.3f}" for figure in figures)])
    header = ["faces ranked by", "WIDER, AP medium", "WIDER, recall at 40", "FDDB, recall at 115"]
    share = default.stats.second_stage_windows / default.stats.windows
    note = f"The FLD leaves {share:.0%} of the described targets to the SVM."
    publish("performance.md", "stages", f"{table(header, rows)}\n\n{note}")


if __name__ == "__main__":
    conditions()
    groups_and_views()
    stages()
