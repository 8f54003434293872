from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from facecue import Face
from facecue_training.datasets import Sample
from facecue_training.scoring import (
    DROPPED,
    FALSE,
    Curve,
    Judged,
    average_precision,
    landmark_errors,
)

BOXES = np.array([(0, 0, 10, 10), (50, 0, 10, 10), (100, 0, 10, 10), (150, 0, 10, 10)], float)
IGNORED = np.array([False, False, True, False])
SAMPLE = Sample(Path("a.jpg"), BOXES, IGNORED, np.zeros(4), np.full(4, ""), np.zeros((4, 5, 2)))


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


def test_average_precision_raises_each_precision_to_the_best_at_a_higher_recall():
    # A hit, a false positive and two hits: precisions of 1, 2/3 and 3/4.
    assert average_precision([judged(0, 300, 50, 150)]) == pytest.approx((1 + 3 / 4 + 3 / 4) / 3)
    # An IoU of 0.43 is a hit for recall, and not for AP.
    assert average_precision([judged(4, 50)]) == pytest.approx(1 / 2 / 3)


def test_landmark_error_is_relative_to_the_eyes_and_infinite_for_a_miss():
    points = np.array([(2, 3), (6, 3), (4, 5), (3, 7), (5, 7)], float)
    unknown = np.full((5, 2), np.nan)
    sample = replace(SAMPLE, landmarks=np.stack([points, points + 50, points, unknown]))
    face = Face((0, 0, 10, 10), 0.9, landmarks=[(x + 1, y) for x, y in points])
    assert landmark_errors([Judged.of(sample, [face])]).tolist() == [0.25, np.inf]
