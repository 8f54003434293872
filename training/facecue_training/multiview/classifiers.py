"""Fit the three views' classifiers to their own faces and to the negatives that they share."""

from collections.abc import Callable, Sequence

import numpy as np

from facecue.face import VIEWS
from facecue.profiles.classifiers import Linear
from facecue.profiles.multiview.views import View, Views
from facecue.profiles.multiview.wavelets import COEFFICIENTS, describe
from facecue_common.arrays import Array
from facecue_common.errors import InputError
from facecue_training.bootstrapping import bootstrap
from facecue_training.datasets import Dataset
from facecue_training.fitting import fit_half_whitened_pca, fit_svm
from facecue_training.multiview.examples import (
    MIN_FACE,
    Faces,
    cut_non_faces,
    mine,
    random_non_faces,
    samples_of,
)
from facecue_training.multiview.filters import fit_filters, lowest_outputs
from facecue_training.reduction import Lessons, descend, reduce_machine

_RANDOM_WINDOWS = 350_000
_COMPONENTS, _C, _GAMMA = 192, 2.0, 1.5
_VECTORS = 400
#: The most windows of faces that a view learns from, and that its filters do.
_FACES, _FILTER_FACES = 45_000, 11_000
#: The most faces, and negatives, that the exact solver starts a view off with.
_EXACT = 1500
#: Passes over the patterns after each round but the last, and after that one.
_PASSES, _LAST_PASSES = 3, 10
#: The share of the pictures that has been mined after each round, and the most that a round adds.
_MINED, _ROUND_NEGATIVES = (0.02, 0.1, 0.3, 0.6, 1), 15_000
#: A window is mined when some SVC gives it more than this.
_MISTAKE = -0.8
_FEWEST_FACES, _FEWEST_NON_FACES = 5, 100


class _Lesson:
    """One view in training."""

    def __init__(
        self, filters: Linear, faces: Array, negatives: Array, rng: np.random.Generator
    ) -> None:
        """From shuffled (n, 20, 20) windows."""
        coefficients = describe(faces)
        near = coefficients[filters(coefficients).min(axis=1) >= -0.1]
        some = describe(negatives)
        projection = _fit_projection(np.vstack([near[:_FILTER_FACES], some]), filters)
        self.faces, self.others = projection(near), projection(some)
        faces, others = self.faces[:_EXACT], self.others[:_EXACT]
        patterns = np.vstack([faces, others])
        exact = fit_svm(patterns, np.arange(len(patterns)) < len(faces), _C, _GAMMA)
        machine = reduce_machine(exact, patterns, _VECTORS, 1, rng)
        self.view = View(filters, projection, machine)

    def fit(self, negatives: Array, passes: int, rng: np.random.Generator) -> View:
        """Go on learning, with these (n, 768) negatives."""
        self.others = self.view.projection(negatives)
        lessons = Lessons.of_classes(self.faces, self.others)
        machine = descend(self.view.machine, lessons, passes, rng, _C)
        self.view = self.view._replace(machine=machine)
        return self.view


def fit_views(
    sets: Sequence[Dataset], faces: Faces, rng: np.random.Generator, say: Callable[[str], None]
) -> tuple[Views, list[tuple[Array, Array]]]:
    """The views, and for each the projected faces and negatives that it was fitted to."""
    samples, counts = samples_of(sets), np.bincount(faces.views, minlength=len(VIEWS))
    if counts.max() < _FEWEST_FACES:
        raise InputError(
            f"the third of the data that trains the SVCs has {len(faces)} faces of {MIN_FACE} px "
            f"or more, and needs {_FEWEST_FACES} in one view: add faces, or refit the shipped model"
        )
    pool = [random_non_faces(samples, _RANDOM_WINDOWS, rng), cut_non_faces(sets, 4, rng)]
    non_faces = rng.permutation(np.concatenate(pool))
    if len(non_faces) < _FEWEST_NON_FACES:
        raise InputError(
            f"the third of the data that trains the SVCs has {len(non_faces)} windows without a "
            f"face, and needs {_FEWEST_NON_FACES}: add pictures or crops that show no face"
        )
    filters, windows = [], []
    for index, name in enumerate(VIEWS):
        source = index if counts[index] >= _FEWEST_FACES else int(counts.argmax())
        say(f"fitting the {name} filters to {counts[source]} {VIEWS[source]} faces")
        own = faces.shuffled(source, rng)[:_FACES]
        if name == "frontal":
            flipped = rng.random(len(own)) < 0.5
            own[flipped] = own[flipped, :, ::-1]
        filters.append(fit_filters(describe(own[:_FILTER_FACES]), non_faces))
        windows.append(own)
    likeness = np.max([lowest_outputs(one, non_faces) for one in filters], axis=0)
    first = rng.permutation(non_faces[np.argsort(-likeness)[:_ROUND_NEGATIVES]])
    lessons = [_Lesson(one, own, first, rng) for one, own in zip(filters, windows, strict=True)]

    ends = [int(share * len(samples)) for share in _MINED[:-1]]
    rounds = [some for some in np.split(rng.permutation(len(samples)), ends) if len(some)]
    mined = 0

    def fit(negatives: Array) -> Views:
        say(f"fitting the RBF SVCs, which share {len(negatives)} negatives")
        coefficients = describe(negatives)
        passes = _LAST_PASSES if mined == len(rounds) else _PASSES
        return Views([lesson.fit(coefficients, passes, rng) for lesson in lessons])

    def mine_round(views: Views, number: int) -> Array:
        nonlocal mined
        mined = number + 1
        say(f"mining {len(rounds[number])} pictures, round {mined} of {len(rounds)}")
        some = (samples[index] for index in rounds[number])
        return mine(views, some, _MISTAKE, _ROUND_NEGATIVES)

    views, _ = bootstrap(first, fit, mine_round, len(rounds))
    return views, [(lesson.faces, lesson.others) for lesson in lessons]


def _fit_projection(patterns: Array, filters: Linear) -> Linear:
    """Principal components of the chosen coefficients, as a map from all of them."""
    chosen = np.flatnonzero(filters.weights.any(axis=1))
    pca = fit_half_whitened_pca(patterns[:, chosen], min(_COMPONENTS, len(patterns) // 4))
    weights = np.zeros((COEFFICIENTS, len(pca.bias)), np.float32)
    weights[chosen] = pca.weights
    return Linear(weights, pca.bias)
