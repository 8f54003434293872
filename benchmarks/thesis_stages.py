"""Figures 5.5, 5.7 and 5.10: the two stages against each of them alone."""

import math
import time
from dataclasses import replace

import numpy as np

from facecue.pipeline import Pipeline
from facecue.profiles.thesis.classifier import WindowClassifier
from facecue.stats import Stats
from facecue_common.arrays import Array
from facecue_common.media.pictures import read_picture
from facecue_common.model_files import SHIPPED, Model, load_model
from facecue_common.pyramid import Pyramid
from facecue_training.datasets import read_dataset
from facecue_training.scoring import Curve
from facecue_training.thesis.examples import face_windows, whole_crops
from facecue_training.thesis.features import fit_features
from facecue_training.thesis.scenery import Scenery
from facecue_training.thesis.selection import Parameters
from facecue_training.thesis.stages import FINE, ROUGH, Kept, Patterns
from pages import DATA, publish, table
from thesis_attention import targets_in
from thesis_runs import FALSE_POSITIVES, PAGE, chart, cmu, run

FALSE_RATE, NON_FACES = 0.05, 10_000
#: Where the lone SVM's mistakes are mined, and how often.
SCENERY, ROUNDS = ("wider", "backgrounds"), 2
MODEL = load_model(SHIPPED / "thesis")
SUPPORT, CLASSIFIER = MODEL.parts["support"], WindowClassifier.from_parts(MODEL.parts)
VECTORS = CLASSIFIER.stages.second.vectors
PARAMETERS = Parameters(SUPPORT.settings["c"], CLASSIFIER.stages.second.gamma, VECTORS.shape[1])


def stages() -> None:
    alone = _svm_alone()
    classifiers = {
        "two stages": CLASSIFIER,
        "SVM alone": alone,
        "FLD alone": CLASSIFIER.with_band(-math.inf, -math.inf),
    }
    on_crops = _crops(classifiers)
    models = {
        "two stages": MODEL,
        "SVM alone": replace(MODEL, parts=MODEL.parts | alone.to_parts()),
    }
    runs = {
        (name, method): run(method, model)
        for method in ("learned", "itti")
        for name, model in models.items()
    }
    with chart("thesis-5.10", "false positives in MIT+CMU", "faces found") as axes:
        for index, ((name, method), result) in enumerate(runs.items()):
            recalls = [result.curve.recall_at(count) for count in range(201)]
            style = f"C{index // 2}{'--' if index % 2 else '-'}"
            axes.plot(recalls, style, label=f"{name}, {method}")
        axes.plot(FALSE_POSITIVES, 0.806, "k*", label="thesis, Itti")
        axes.set(xlim=(0, 200), ylim=(0.3, 1))

    costs = _window_costs(models)
    rows = [["thesis, two stages", "85%", "80.6%", "", "", "284"]]
    rows.append(["thesis, SVM alone", "", "", "", "", "800 to 2,500"])
    support = f"{SUPPORT.settings['vectors']:,}, as {len(VECTORS)} free ones"
    for name, count in ("two stages", support), ("SVM alone", f"{len(VECTORS)} free ones"):
        itti, learned = runs[name, "itti"], runs[name, "learned"]
        shares = (f"{share:.1%}" for share in (on_crops[name], itti.recall, learned.recall))
        each = f"{costs[name] * 1e6:.2f}"
        rows.append([name, *shares, each, count])
    by_fld = run("learned", options={"ta": 0, "tb": 0}).recall
    rows.append(["FLD alone", f"{on_crops['FLD alone']:.1%}", "", f"{by_fld:.1%}", "", ""])
    header = ["classifier", "CBCL at 5% false", "MIT+CMU, `itti`", "MIT+CMU, `learned`"]
    publish(PAGE, "stages", table([*header, "µs a window", "support vectors"], rows))

    (low, high), (c, gamma, k) = CLASSIFIER.band, PARAMETERS
    seen = (f"{SUPPORT.settings[kind]:,}" for kind in ("faces", "non_faces"))
    rows = [
        ["thesis", 2000, 0.42, 32, 0.015, 0.015, 324, 808],
        ["shipped", f"{c:.3g}", f"{gamma:.3g}", k, f"{-low:.2f}", f"{high:.2f}", *seen],
    ]
    header = ["model", "C", "gamma", "k", "Ta", "Tb", "the SVM's faces", "its non-faces"]
    publish(PAGE, "model", table(header, rows))


def _window_costs(models: dict[str, Model]) -> dict[str, float]:
    """Seconds for a window around Itti's targets, with the models taking turns on each picture."""
    images = [read_picture(sample.path) for sample in cmu()[::4]]
    pipelines = {name: Pipeline(model) for name, model in models.items()}
    seconds, stats = dict.fromkeys(models, 0.0), {name: Stats() for name in models}
    for image, targets in zip(images, targets_in("itti", images), strict=True):
        for name, pipeline in pipelines.items():
            start = time.process_time()
            pipeline.classify(Pyramid(image), iter([targets]), stats[name])
            seconds[name] += time.process_time() - start
    return {name: seconds[name] / stats[name].windows for name in models}


def support_vectors() -> None:
    """Figure 5.5, on the first training set."""
    (faces, non_faces), rng = _first_set(), np.random.default_rng(0)
    features = fit_features(faces, non_faces, 64)
    known = [features(part) for part in (faces, non_faces, non_faces[:0])]
    widths = np.linspace(0, 0.6, 5)
    with chart("thesis-5.5", "T, for a band from -T to T", "support vectors") as axes:
        for k in 8, 16, 32, 64:
            bands = (Patterns(features, *known, {"ta": t, "tb": t}) for t in widths)
            fits = (band.fit(Parameters(2000, 0.42, k), 0, 0, rng).stages.second for band in bands)
            axes.plot(widths, [len(svm.vectors) for svm in fits], "o-", label=f"k = {k}")
        axes.axhline(284, color="k", linestyle=":", label="thesis's final SVM")


def _first_set() -> tuple[Array, Array]:
    """Step 1 of table 5.4: 9,716 faces and 10,000 non-faces."""
    rng, cbcl = np.random.default_rng(0), read_dataset(DATA / "train" / "cbcl.npz")
    scenery = Scenery([read_dataset(DATA / "train" / "backgrounds").samples], rng)
    crops = whole_crops(cbcl.crops.non_faces)
    non_faces = np.concatenate([crops, scenery.random(NON_FACES - len(crops))])
    return face_windows([cbcl], 0, 4, rng), rng.permutation(non_faces)


def _svm_alone() -> WindowClassifier:
    """The shipped SVM, refitted with no FLD before it to the windows that the FLD kept from it."""
    rng, features = np.random.default_rng(0), CLASSIFIER.features
    scenery = Scenery([read_dataset(DATA / "train" / name).samples for name in SCENERY], rng)
    others = features(_first_set()[1])
    kept = Kept(CLASSIFIER.stages, SUPPORT.arrays["vectors"].astype(np.float32))
    band = {"ta": math.inf, "tb": math.inf}
    patterns = Patterns(features, others[:0], others, others[:0], band, kept)
    for _ in range(ROUNDS):
        found = patterns.mine(patterns.fit(PARAMETERS, 0, ROUGH, rng), scenery, 2e6)
        patterns.mistakes = np.concatenate([patterns.mistakes, found])
    return patterns.fit(PARAMETERS, 0, FINE, rng)


def _crops(classifiers: dict[str, WindowClassifier]) -> dict[str, float]:
    """Draw figure 5.7, and give each classifier's recall at its point."""
    crops = read_dataset(DATA / "test" / "cbcl.npz").crops
    windows, recalls = (whole_crops(crops.faces), whole_crops(crops.non_faces)), {}
    with chart("thesis-5.7", "share of CBCL's non-faces accepted", "faces accepted") as axes:
        for name, classifier in classifiers.items():
            hits, false = (np.sort(classifier(part))[::-1].astype(float) for part in windows)
            curve, rates = Curve(hits, false, len(hits), 1), np.linspace(0, 0.2, 201)
            axes.plot(rates, [curve.recall_at(int(r * len(false))) for r in rates], label=name)
            recalls[name] = curve.recall_at(int(FALSE_RATE * len(false)))
        axes.plot(FALSE_RATE, 0.85, "k*", label="thesis, two stages")
        axes.set(xlim=(0, 0.2), ylim=(0.3, 1))
    return recalls
