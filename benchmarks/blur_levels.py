"""Fit blur's levels to the `accurate` model on held-out training pictures, and save them.

Run this after the model has changed, and `blur.py` after it. It takes about a minute.
"""

import json
import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from blur_measures import away_from, counted, covered
from facecue import Detector, Face
from facecue.blur import levels as shipped
from facecue.blur.doubts import expected_showing, signs_of_unseen
from facecue.blur.hiding import SOFT_EDGE
from facecue.blur.levels import LIKELY, Levels, signs
from facecue.blur.looks import Look
from facecue.blur.ovals import Oval, oval_of
from facecue.blur.plan import Original
from facecue.blur.search import Planner, for_blurring
from facecue_common.arrays import Array
from facecue_common.boxes import iou, sizes_of
from facecue_common.media.pictures import read_picture
from facecue_training.datasets import read_dataset
from pages import FULL, publish, table

#: The mean share of a picture that may change away from faces: 0.2%, less room for denser crowds.
ELSEWHERE = 0.0015
#: A cover must hide this share of the oval in the labelled box, for this share of the faces.
WHOLE, MOST = 0.95, 0.95
#: A detection is on a face from this IoU, since a cover is larger than its box.
ON_FACE = 0.2
PRICES, MARGINS = np.geomspace(2000, 2, 61), (1, 1.5)
FACELESS = 300


class Picture(NamedTuple):
    shape: tuple[int, int]
    boxes: Array
    faces: list[Face]

    @property
    def overlaps(self) -> Array:
        return iou(np.array([face.box for face in self.faces], float).reshape(-1, 4), self.boxes)

    @property
    def ovals(self) -> list[Oval]:
        return [oval_of(face, *self.shape[::-1]) for face in self.faces]


def searched(name: str, detector: Detector, most: int | None = None) -> list[Picture]:
    samples = read_dataset(FULL / "train" / name).part(held_out=True).samples
    samples = samples[:: max(len(samples) // most, 1)] if most else samples
    images = (read_picture(sample.path) for sample in samples)
    return [
        Picture(image.shape[:2], sample.boxes, detector.detect(image))
        for sample, image in zip(samples, images, strict=True)
    ]


def fit_weights(pictures: list[Picture]) -> list[float]:
    pictures = [picture for picture in pictures if picture.faces]
    read = np.vstack([signs(picture.faces) for picture in pictures])
    real = np.concatenate([p.overlaps.max(axis=1, initial=0) >= ON_FACE for p in pictures])
    return LogisticRegression(fit_intercept=False).fit(read, real).coef_[0].round(3).tolist()


def fit_margin(pictures: list[Picture]) -> float:
    """The least that hides nearly all of nearly every face that is found, and large enough."""
    across, down = np.mgrid[-1:1:21j, -1:1:21j]
    disc, needed = (across + 1j * down)[np.hypot(across, down) <= 1], []
    for picture in (picture for picture in pictures if picture.faces):
        ovals, sizes = picture.ovals, sizes_of(picture.boxes)
        for (x, y, w, h), size, own in zip(picture.boxes, sizes, picture.overlaps.T, strict=True):
            if size >= 32 and own.max() >= 0.3 and picture.faces[own.argmax()].score >= LIKELY:
                oval = ovals[own.argmax()]
                points = x + w * (disc.real + 1) / 2 + 1j * (y + h * (disc.imag + 1) / 2)
                points = (points - complex(oval.x, oval.y)) * np.exp(-1j * math.radians(oval.roll))
                reach = np.hypot(points.real / oval.across, points.imag / oval.down)
                needed.append(np.quantile(reach, WHOLE))
    return round(float(np.clip(np.quantile(needed, MOST), *MARGINS)), 2)


def outcomes(picture: Picture, levels: Levels) -> Array:
    """(prices, 2): the faces left showing, and the share of the picture changed elsewhere."""
    mask, away = np.zeros(picture.shape, np.uint8), away_from(picture.boxes, picture.shape)
    waiting = list(zip(picture.ovals, levels.chances(picture.faces), strict=True))
    wanted, rows = counted(picture.boxes), []
    for price in PRICES:
        at, before = replace(levels, price=price), len(waiting)
        for oval, chance in list(waiting):
            if chance >= at.needed(2 * math.sqrt(oval.across * oval.down), mask.size):
                waiting.remove((oval, chance))
                # The last of the soft edge changes nothing.
                x, y, across, down, roll, _ = oval.grown(levels.margin * (SOFT_EDGE - 0.04))
                cv2.ellipse(mask, ((x - 0.5, y - 0.5), (2 * across, 2 * down), roll), 1, -1)
        if rows and len(waiting) == before:
            rows.append(rows[-1])
        else:
            rows.append([(~covered(mask, wanted)).sum(), np.count_nonzero(mask & away) / mask.size])
    return np.array(rows)


def fit_unseen(pictures: list[Picture], shows: Array, levels: Levels) -> tuple[list[float], Array]:
    """The weights that best foretell which pictures show a face, and the chances that result."""
    seen, read, blind = [], [], replace(levels, unseen=[0, 0, 0, 0])
    for picture in pictures:
        (planner := Planner(levels=levels)).add_page(picture.faces, picture.shape[::-1])
        plan = planner.plan(Original("", "", 0, 0), Look(), video=False)
        seen.append(expected_showing(plan, blind)), read.append(signs_of_unseen(plan))

    def chances(weights: Array) -> Array:
        return 1 - np.exp(-(seen + np.array(read) @ weights))

    def loss(weights: Array) -> float:
        return -np.log(np.where(shows, chances(weights), 1 - chances(weights)) + 1e-9).sum()

    weights = minimize(loss, [0.1] * 4, bounds=[(0.01, 1), (0, 1), (0, 1), (0.1, 2)]).x.round(3)
    return weights.tolist(), chances(weights)


def fit(crowds: list[Picture], faceless: list[Picture]) -> None:
    levels = Levels(fit_weights(crowds + faceless), 0, fit_margin(crowds), [])
    results = np.array([outcomes(picture, levels) for picture in crowds])
    chosen = max(int((results[..., 1].mean(axis=0) <= ELSEWHERE).sum()) - 1, 0)
    levels = replace(levels, price=round(float(PRICES[chosen]), 1))
    shows = results[:, chosen, 0] > 0
    unseen, chances = fit_unseen(crowds, shows, levels)
    text = json.dumps(asdict(replace(levels, unseen=unseen)))
    Path(shipped.__file__).with_suffix(".json").write_text(text + "\n")
    faces = sum(len(counted(picture.boxes)) for picture in crowds)
    print(text, "\nprice, covered, changed elsewhere:")
    for price, (showing, changed) in list(zip(PRICES, results.sum(axis=0), strict=True))[::5]:
        print(f"{price:7.1f} {1 - showing / faces:.1%} {changed / len(crowds):.2%}")
    print(f"chosen: {1 - results[:, chosen, 0].sum() / faces:.1%} covered")
    print(f"the order's area under the ROC curve: {roc_auc_score(shows, chances):.2f}")
    quarters = np.array_split(np.argsort(-chances), 4)
    rows = [
        [name, f"{chances[part].mean():.0%}", f"{shows[part].mean():.0%}"]
        for name, part in zip(("first", "second", "third", "last"), quarters, strict=True)
    ]
    publish("blur.md", "order", table(["quarter of the list", "chance given", "show a face"], rows))


if __name__ == "__main__":
    with Detector(**for_blurring({"threads": 1})) as blurring:
        fit(searched("wider", blurring), searched("faceless", blurring, FACELESS))
