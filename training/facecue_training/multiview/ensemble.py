"""Fit the SVR over the views' outputs, and the score of a merged face."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from facecue.profiles.base import SearchSettings
from facecue.profiles.classifiers import Linear, RbfMachine
from facecue.profiles.multiview import MultiviewProfile
from facecue.profiles.multiview.ensemble import FLOOR, NON_FACE, VIEW_TARGETS, facing
from facecue.profiles.multiview.views import Views
from facecue.profiles.multiview.wavelets import describe
from facecue.stats import Stats
from facecue_common.arrays import Array
from facecue_common.boxes import merge
from facecue_common.errors import InputError
from facecue_common.model_files import Model
from facecue_training.datasets import Dataset, Sample
from facecue_training.fitting import fit_calibration, fit_svr
from facecue_training.multiview.examples import (
    EVERYWHERE,
    MIN_FACE,
    Faces,
    cut_non_faces,
    false_windows,
    read_grey,
    samples_of,
)
from facecue_training.scoring import DROPPED, match

#: Non-faces for each face, as in the report, and about how many of them one picture gives.
_NON_FACES, _FROM_A_PICTURE = 7, 250
_C, _GAMMA, _EPSILON = 1.0, 0.5, 0.2
_MOST_EXAMPLES = 12_000
#: Among faces with an output above this, the views weigh alike, as far as the heaviest weight
#: allows. Weights on fainter faces would shift the border between faces and non-faces.
_CLEAR, _HEAVIEST = -0.4, 4
#: Whatever the floor, the SVR sees this many of the worst non-faces.
_FEWEST_NON_FACES = 50
#: The hits, and the false positives, that a calibration needs.
_FEWEST_OUTCOMES = 20


class Outputs(NamedTuple):
    """What the views make of n windows."""

    #: (n,) the SVR's targets.
    targets: Array
    #: (n, 5) by pose; minus infinity where its filter rejects.
    margins: Array
    #: (n, 3) the raw outputs by view.
    raw: Array


def outputs_on(
    views: Views, sets: Sequence[Dataset], faces: Faces, rng: np.random.Generator
) -> Outputs:
    """For the faces, the non-face crops, and pictures' non-faces that pass a filter."""
    samples, copies = samples_of(sets), faces.windows.shape[1]
    windows, wanted = [faces.windows[:, copy] for copy in range(copies)], _NON_FACES * len(faces)
    windows.append(cut_non_faces(sets, copies, rng))
    for index in rng.permutation(len(samples)):
        if wanted <= 0:
            break
        passed, _ = false_windows(views, samples[index], -np.inf)
        windows.append(rng.permutation(passed)[: min(_FROM_A_PICTURE, wanted)].copy())
        wanted -= len(windows[-1])
    stack = np.concatenate(windows)
    targets = np.full(len(stack), NON_FACE)
    targets[: copies * len(faces)] = np.tile(np.take(VIEW_TARGETS, faces.views), copies)
    margins, raw = [], []
    for block in np.array_split(stack, len(stack) // 4096 + 1):
        coefficients = describe(block)
        margins.append(views.margins(coefficients))
        raw.append(facing(views.raw_outputs(coefficients))[0])
    return Outputs(targets, np.concatenate(margins), np.concatenate(raw))


def fit_ensemble(outputs: Outputs, rng: np.random.Generator) -> RbfMachine:
    """The SVR, on the windows that would reach it."""
    best, others = outputs.margins.max(axis=1), np.flatnonzero(outputs.targets == NON_FACE)
    reached = best > FLOOR
    reached[others[np.argsort(-best[others])[:_FEWEST_NON_FACES]]] = True
    some = rng.permutation(np.flatnonzero(reached))[:_MOST_EXAMPLES]
    targets, weights = outputs.targets[some], np.ones(len(some))
    is_face = targets != NON_FACE
    if is_face.all() or not is_face.any():
        raise InputError(
            "the third of the data that trains the SVR has no faces that the SVCs find, or nothing "
            "else: add data, or refit the shipped model"
        )
    clear = is_face & (best[some] > _CLEAR)
    alike = np.bincount(targets[clear])[targets[clear]]
    weights[clear] = np.minimum(clear.sum() / len(VIEW_TARGETS) / alike, _HEAVIEST)
    return fit_svr(outputs.raw[some], targets, _C, _GAMMA, _EPSILON, weights)


def fit_score(model: Model, samples: Iterable[Sample]) -> Linear | None:
    """Calibrate on whole pictures; `None` if they give too few hits or too few false positives."""
    profile = MultiviewProfile(model, SearchSettings("exhaustive", MIN_FACE))
    evidence, outcomes = [np.empty((0, 2))], [np.empty(0, int)]
    for sample in samples:
        if groups := profile.groups(read_grey(sample), EVERYWHERE, Stats()):
            kept = merge(groups.boxes, groups.evidence[:, 1])
            evidence.append(groups.evidence[kept])
            outcomes.append(match(groups.boxes[kept], sample.boxes, sample.ignored))
    outcome = np.concatenate(outcomes)
    is_face = outcome[outcome != DROPPED] >= 0
    if min(is_face.sum(), (~is_face).sum()) < _FEWEST_OUTCOMES:
        return None
    return fit_calibration(np.concatenate(evidence)[outcome != DROPPED], is_face)
