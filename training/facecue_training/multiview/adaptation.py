"""Adapt a trained model to new data, without the data that it was trained on.

Each view's RBF SVC gets more vectors, weighted to take the new faces over its border and the new
false alarms down to its margin. So that the rest stays as it was, their sum is held near zero on
patterns drawn from Gaussians that the model keeps of its own faces and negatives.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge

from facecue.face import VIEWS
from facecue.profiles.classifiers import RbfKernel
from facecue.profiles.multiview.views import View, Views
from facecue.profiles.multiview.wavelets import describe
from facecue_common.arrays import Array
from facecue_common.errors import InputError
from facecue_common.model_files import Part
from facecue_training.bootstrapping import bootstrap
from facecue_training.datasets import Dataset
from facecue_training.multiview.examples import MIN_FACE, Faces, cut_non_faces, mine, samples_of

#: The patterns drawn from each Gaussian, and the most new faces and negatives that a view takes.
_DRAWN, _MOST = 1500, 4000
_ADDED_VECTORS, _TOLERANCE, _RIDGE, _ROUNDS = 200, 0.1, 0.01, 2
#: A window is mined when some SVC gives it more than this.
_MISTAKE = -0.7
#: A new face is lifted this many times as far as it falls short: unseen ones get only a part.
_OVERSHOOT = 1.4
#: The filters are loosened until they pass this share of the new faces, but by no more than this.
_FACES_PASSING, _LOOSER = 0.75, 1.25


def remember(patterns: list[tuple[Array, Array]]) -> dict[str, Part]:
    """The mean and covariance of each view's projected faces and negatives."""
    return {
        f"{name}_memory": Part(
            arrays={
                "means": np.array([kind.mean(axis=0) for kind in kinds], np.float32),
                "covariances": np.array([np.cov(kind.T) for kind in kinds], np.float32),
            }
        )
        for name, kinds in zip(VIEWS, patterns, strict=True)
    }


def adapt_views(
    parts: Mapping[str, Part],
    sets: Sequence[Dataset],
    faces: Faces,
    rng: np.random.Generator,
    say: Callable[[str], None],
) -> Views:
    before, samples = Views.from_parts(parts), samples_of(sets)
    lessons = []
    for index, (name, view) in enumerate(zip(VIEWS, before.views, strict=True)):
        coefficients = describe(faces.shuffled(index, rng)[:_MOST])
        memory = parts[f"{name}_memory"].arrays
        drawn = [
            rng.multivariate_normal(mean, covariance, _DRAWN, check_valid="ignore")
            for mean, covariance in zip(memory["means"], memory["covariances"], strict=True)
        ]
        anchors = np.vstack(drawn).astype(np.float32)
        lessons.append((_loosened(view, coefficients), view.projection(coefficients), anchors))

    def fit(negatives: Array) -> Views:
        say(f"fitting to {len(faces)} faces and {len(negatives)} negatives")
        coefficients = describe(np.concatenate([negatives, negatives[..., ::-1]]))
        return Views([_corrected(*lesson, coefficients) for lesson in lessons])

    def mine_round(views: Views, number: int) -> Array:
        say(f"mining {len(samples)} pictures, round {number + 1} of {_ROUNDS}")
        return mine(views, samples, _MISTAKE, _MOST)

    given = rng.permutation(cut_non_faces(sets, 2, rng))[: 10 * _MOST]
    views, negatives = bootstrap(given, fit, mine_round, _ROUNDS if samples else 0)
    if not len(faces) and not len(negatives):
        raise InputError(
            f"there is nothing to learn: no face is {MIN_FACE} px or more in height, and nothing "
            "else looks like one"
        )
    return views


def _loosened(view: View, faces: Array) -> View:
    if not len(faces):
        return view
    short = -np.quantile(view.filters(faces).min(axis=1), 1 - _FACES_PASSING)
    bias = view.filters.bias + np.float32(np.clip(short, 0, _LOOSER))
    return view._replace(filters=replace(view.filters, bias=bias))


def _corrected(view: View, faces: Array, anchors: Array, negatives: Array) -> View:
    old, others = view.machine, view.projection(negatives)
    others = others[np.argsort(-old(others))[:_MOST]]
    patterns = np.vstack([faces, others, anchors])
    wanted = np.concatenate(
        [
            _OVERSHOOT * np.maximum(-old(faces), 0),
            np.minimum(-1 - old(others), 0),
            np.zeros(len(anchors)),
        ]
    )
    centres = np.unique(patterns[np.abs(wanted) > _TOLERANCE].round(4), axis=0)
    if not len(centres):
        return view
    if len(centres) > _ADDED_VECTORS:
        clusters = KMeans(_ADDED_VECTORS, n_init=1, max_iter=20, random_state=0)
        centres = clusters.fit(centres).cluster_centers_
    kernel = RbfKernel(centres, old.gamma)(patterns).astype(float)
    added = Ridge(_RIDGE, fit_intercept=False).fit(kernel, wanted).coef_
    coefficients = np.concatenate([old.coefficients, added.astype(np.float32)])
    both = replace(old, vectors=np.vstack([old.vectors, centres]), coefficients=coefficients)
    return view._replace(machine=both)
