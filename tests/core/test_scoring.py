from pathlib import Path

import numpy as np

from facecue import Face
from facecue_training.datasets import Sample
from facecue_training.scoring import DROPPED, FALSE, Curve, Judged

BOXES = np.array([(0, 0, 10, 10), (50, 0, 10, 10), (100, 0, 10, 10), (150, 0, 10, 10)], float)
IGNORED = np.array([False, False, True, False])
SAMPLE = Sample(Path("a.jpg"), BOXES, IGNORED, np.zeros(4), np.zeros(4, bool), np.full(4, ""))


def judged(*lefts):
    return Judged.of(SAMPLE, [Face((x, 0, 10, 10), 0.9 - 0.1 * i) for i, x in enumerate(lefts)])


def test_each_face_is_hit_once_and_ignored_faces_count_for_nothing():
    assert judged(1, 0, 100, 101, 55, 156).outcomes.tolist() == [
        0,
        FALSE,
        DROPPED,
        DROPPED,
        1,
        FALSE,
    ]


def test_recall_is_read_just_before_the_next_false_positive():
    curve = Curve.of([judged(0, 300, 50, 300, 150)])
    assert [curve.recall_at(count) for count in range(4)] == [1 / 3, 2 / 3, 1, 1]
    assert curve.false_positives(curve.threshold_at(1)) == 1
