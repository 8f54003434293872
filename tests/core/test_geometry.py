import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecue_common.boxes import intersections, iou, merge, suppress
from facecue_common.pyramid import Pyramid

box = st.tuples(*[st.integers(0, 40)] * 2, *[st.integers(1, 30)] * 2)
boxes = st.lists(box, min_size=1, max_size=25).map(lambda rows: np.array(rows, float))


@given(box, box)
def test_iou_counts_pixels(first, second):
    masks = np.zeros((2, 70, 70), bool)
    for mask, (x, y, width, height) in zip(masks, (first, second), strict=True):
        mask[y : y + height, x : x + width] = True
    expected = masks.all(axis=0).sum() / masks.any(axis=0).sum()
    assert iou(np.array([first]), np.array([second]))[0, 0] == pytest.approx(expected)


@given(boxes, st.integers(0, 1000))
def test_suppression_matches_the_greedy_rule(boxes, seed):
    scores = np.random.default_rng(seed).normal(size=len(boxes))
    expected = []
    for index in np.argsort(-scores):
        if (iou(boxes[[index]], boxes[expected]) <= 0.3137).all():
            expected.append(index)
    assert suppress(boxes.tolist(), scores.tolist(), 0.3137) == expected


@given(boxes)
def test_merging_keeps_the_best_box_and_none_inside_another(boxes):
    kept = merge(boxes, -np.arange(len(boxes), dtype=float))
    shares = intersections(boxes[kept], boxes[kept]) / boxes[kept, 2:].prod(axis=1)
    assert kept[0] == 0
    assert (shares - np.eye(len(kept)) <= 0.7).all()


def test_merging_has_no_cap():
    corners = np.mgrid[:30, :30].reshape(2, -1).T * 50.0
    outer, inner = (np.hstack([corners + 5, np.full((900, 2), side)]) for side in (40, 10))
    kept = merge(np.vstack([outer, inner]), -np.arange(1800.0))
    assert kept.tolist() == list(range(900))


@given(st.integers(100, 300), st.integers(100, 300), st.floats(30, 200))
def test_a_window_is_centred_whichever_octave_it_comes_from(x, y, extent):
    picture = np.zeros((401, 403), np.uint8)
    picture[y - 8 : y + 8, x - 8 : x + 8] = 255
    moments = cv2.moments(Pyramid(picture).windows(np.array([[x, y, extent]]), 48)[0])
    centre = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    assert centre == pytest.approx((23.5, 23.5), abs=0.15)


@pytest.mark.parametrize("seed", range(5))
def test_a_crowd_is_merged_as_a_few_boxes_are(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    sides = rng.uniform(10, 30, (400, 2)) * rng.choice([1, 1, 1, 6], (400, 1))
    boxes, scores = np.hstack([rng.uniform(-50, 400, (400, 2)), sides]), rng.normal(size=400)
    expected = merge(boxes, scores.round(1))
    monkeypatch.setattr("facecue_common.boxes._CROWD", 10)
    assert 20 < len(expected) < 300
    np.testing.assert_array_equal(merge(boxes, scores.round(1)), expected)
