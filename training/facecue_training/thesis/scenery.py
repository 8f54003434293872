"""Windows that show no face, drawn from whole pictures."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from facecue.profiles.search import Level, Search
from facecue.profiles.thesis.classifier import WindowClassifier
from facecue.profiles.thesis.framing import PLAN, face_boxes
from facecue.profiles.thesis.windows import MASK, PIXELS, equalise
from facecue_common.arrays import Array, Image
from facecue_common.boxes import iou
from facecue_common.media.pictures import read_picture
from facecue_training.datasets import Sample
from facecue_training.thesis.examples import grey

#: A window whose face would overlap a labelled one more than this is no negative.
_OVERLAP = 0.15
#: Neighbouring windows teach the same thing, so mining skips more of them than a search does.
_STRIDE = 3
#: The most windows of one level that one visit looks at.
_MOST_WINDOWS = 100_000
#: The most that one picture gives, unless there are few pictures. It may hide unlabelled faces.
_RANDOM_EACH, _MISTAKES_EACH = 100, 200
#: Negatives with a margin above this would become support vectors.
MISTAKEN = -1

#: A level, and the rows and columns of some of its windows.
_Windows = tuple[Level, Array, Array]


class Scenery:
    """Visits the sets in turn, and each set's pictures in a random order, round and round."""

    def __init__(self, sets: Sequence[Sequence[Sample | Image]], rng: np.random.Generator) -> None:
        self._rng, self._count = rng, sum(map(len, sets))
        order = [
            (position / len(pictures) ** 0.5, number, index)
            for number, pictures in enumerate(sets)
            for position, index in enumerate(rng.permutation(len(pictures)))
        ]
        self._pictures = itertools.cycle([sets[n][index] for _, n, index in sorted(order)])

    def random(self, count: int) -> Array:
        """About `count` equalised windows."""
        found, each = [np.empty((0, PIXELS), np.float32)], self._each(count, _RANDOM_EACH)
        for boxes, levels in itertools.islice(self._visits(), -(-count // each)):
            total = sum(len(rows) for _, rows, _ in levels)
            for level, rows, columns in levels:
                some = self._rng.random(len(rows)) < each / total
                found.append(_faceless((level, rows[some], columns[some]), boxes))
        return np.concatenate(found)

    def mistakes(self, classifier: WindowClassifier, count: int, most_windows: float) -> Array:
        """About `count` windows taken for faces, or as many as lie among `most_windows`."""
        found, each = [np.empty((0, PIXELS), np.float32)], self._each(count, _MISTAKES_EACH)
        for boxes, levels in self._visits():
            wrong = [found[0]]
            for level, rows, columns in levels:
                most_windows -= len(rows)
                passed = classifier.may_pass(level.image, rows, columns)
                rows, columns = rows[passed], columns[passed]
                taken = classifier.margins(level.image, rows, columns) > MISTAKEN
                wrong.append(_faceless((level, rows[taken], columns[taken]), boxes))
            found.append(self._rng.permutation(np.concatenate(wrong))[:each])
            count -= len(found[-1])
            if count <= 0 or most_windows <= 0:
                break
        return np.concatenate(found)

    def _each(self, count: int, usual: int) -> int:
        return max(usual, count // max(self._count, 1))

    def _visits(self) -> Iterator[tuple[Array, list[_Windows]]]:
        """Each picture at most once: its labelled boxes, and a grid of windows on each level."""
        for source in itertools.islice(self._pictures, self._count):
            if isinstance(source, Sample):
                image, boxes = read_picture(source.path), source.boxes
            else:
                image, boxes = source, np.empty((0, 4))
            picture = grey(image)
            # Every visit sees other windows.
            zoom = PLAN.growth ** self._rng.random()
            sizes = [size * zoom for size in Search(PLAN, picture).sizes]
            yield boxes, [self._grid(Level(picture, size, PLAN.side, 1)) for size in sizes]

    def _grid(self, level: Level) -> _Windows:
        stride = max(_STRIDE, int(np.sqrt(np.prod(level.shape) / _MOST_WINDOWS)))
        axes = (np.arange(self._rng.integers(stride), length, stride) for length in level.shape)
        rows, columns = np.meshgrid(*axes, indexing="ij")
        return level, rows.ravel(), columns.ravel()


def with_mirrored(windows: Array) -> Array:
    """(n, 339) equalised windows, and then their mirror images, which need no mining."""
    places = MASK.cumsum().reshape(MASK.shape) - 1
    return np.concatenate([windows, windows[:, places[:, ::-1][MASK]]])


def _faceless(windows: _Windows, boxes: Array) -> Array:
    """Those of the windows that are clear of the boxes, equalised."""
    level, rows, columns = windows
    shown = face_boxes(level.centres(rows, columns), np.full(len(rows), level.size))
    clear = ~(iou(shown, boxes) > _OVERLAP).any(axis=1)
    return equalise(level.image, rows[clear], columns[clear])
