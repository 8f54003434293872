import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecue import Face
from facecue.tracking.tracker import PATIENCE, Tracker
from facecue_common.following import pair_up
from support import overlap


def face(x, y=100, size=50):
    return Face((round(x), round(y), round(size), round(size)), 0.9)


def numbers(tracker, *faces):
    return [tracked.track for tracked in tracker.update(faces)]


def test_numbers_follow_the_faces_whatever_their_order():
    tracker = Tracker()
    assert numbers(tracker, face(0), face(200)) == [1, 2]
    assert numbers(tracker, face(205), face(400), face(5)) == [2, 3, 1]


@pytest.mark.parametrize(("missing", "expected"), [(PATIENCE, 1), (PATIENCE + 1, 2)])
def test_a_hidden_face_keeps_its_number_for_a_while(missing, expected):
    tracker, ended = Tracker(), []
    tracker.update([face(100)])
    for _ in range(missing):
        assert tracker.update([]) == []
        ended += tracker.ended
    assert numbers(tracker, face(100)) == [expected]
    assert ended == [1] * (expected - 1)


@pytest.mark.parametrize("returns_at", [100, 400], ids=["stopped", "went on"])
def test_a_face_that_walks_behind_something_keeps_its_number(returns_at):
    tracker = Tracker()
    for x in range(0, 101, 10):
        tracker.update([face(x)])
    for _ in range(29):
        tracker.update([])
    assert numbers(tracker, face(returns_at)) == [1]


def test_faces_that_cross_keep_their_numbers():
    tracker = Tracker()
    for x in range(0, 301, 6):
        behind = [face(300 - x)] if abs(300 - 2 * x) > 40 else []
        assert numbers(tracker, face(x), *behind) == [1, 2][: 1 + len(behind)]


def test_a_face_elsewhere_or_of_another_size_is_another_track():
    tracker = Tracker()
    tracker.update([face(100)])
    assert numbers(tracker, face(300), face(0, 0, 250)) == [2, 3]


def test_a_weak_face_goes_on_with_a_track_but_starts_none():
    tracker, weak = Tracker(least_new=0.8), Face((100, 100, 50, 50), 0.7)
    assert numbers(tracker, weak) == []
    assert numbers(tracker, face(100)) == [1]
    assert numbers(tracker, weak) == [1]


def test_noise_is_damped():
    noise = np.random.default_rng(0).normal(0, 1.5, (200, 3))
    raw = [face(100 + x, 100 + y, 80 + size) for x, y, size in noise]
    tracker = Tracker()
    steady = [tracker.update([each])[0] for each in raw]
    before, after = (np.abs(np.diff([f.box for f in fs], axis=0)).mean() for fs in (raw, steady))
    assert after < before / 5


@pytest.mark.parametrize("speed", [0.3, 2, 8, 30])
def test_a_box_does_not_trail(speed):
    tracker = Tracker()
    for step in range(40):
        (tracked,) = tracker.update([moving := face(step * speed)])
        assert tracked.track == 1
        assert overlap(tracked.box, moving.box) > 0.8


@st.composite
def boxes(draw):
    x, y = draw(st.integers(0, 99)), draw(st.integers(0, 99))
    return x, y, draw(st.integers(1, 100 - x)), draw(st.integers(1, 100 - y))


@given(st.lists(st.lists(boxes(), max_size=12), max_size=20), st.booleans())
def test_any_faces_get_distinct_open_numbers_and_stay_in_the_frame(frames, smooth):
    tracker, seen, ended = Tracker(patience=2, smooth=smooth), set(), []
    for frame in frames:
        tracked = tracker.update([Face(box, index) for index, box in enumerate(frame)])
        now = {each.track for each in tracked}
        assert [each.score for each in tracked] == list(range(len(frame)))
        assert len(now) == len(frame)
        assert now.isdisjoint(ended)
        assert smooth or [each.box for each in tracked] == frame
        for x, y, width, height in (each.box for each in tracked):
            assert 0 <= x < x + width <= 100
            assert 0 <= y < y + height <= 100
        seen |= now
        ended += tracker.ended
    assert sorted(ended + tracker.end_all()) == sorted(seen)


spots = st.lists(st.tuples(st.floats(0, 300), st.floats(0, 60), st.floats(10, 90)), max_size=30)


@given(spots, spots, st.floats(0.2, 2))
def test_pairing_agrees_with_comparing_each_with_each(first, second, limit):
    def apart(a, b):
        return 2 * math.dist(a[:2], b[:2]) / (a[2] + b[2]) + abs(math.log(a[2] / b[2]))

    expected = {}
    for distance, i, j in sorted(
        (apart(a, b), i, j) for i, a in enumerate(first) for j, b in enumerate(second)
    ):
        if distance < limit and i not in expected and j not in expected.values():
            expected[i] = j
    assert pair_up(first, second, limit) == expected
