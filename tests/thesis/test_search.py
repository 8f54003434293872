import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from facecue.profiles.search import Search, SearchPlan
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets

PLAN = SearchPlan(side=19, stride=2, sizes=(19, 24, 38), reach=6)
PICTURE = Pyramid(np.zeros((90, 120), np.uint8))
TARGETS = st.lists(
    st.tuples(
        st.integers(-20, 140),
        st.integers(-20, 110),
        st.sampled_from([0, 0, 22, 70]),
        st.sampled_from([0, 0, 3, 40]),
    ),
    min_size=1,
    max_size=6,
)


def as_targets(rows):
    return Targets(np.array([(x + 0.13, y + 0.13, *rest, 0) for x, y, *rest in rows], np.float32))


def claimed(search, targets):
    return [
        (index, row, column)
        for index, rows, columns in search.claim(targets)
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
    ]


@given(TARGETS)
def test_each_window_is_given_once_however_the_targets_are_batched(rows):
    targets, search = as_targets(rows), Search(PLAN, PICTURE)
    singly = [window for i in range(len(rows)) for window in claimed(search, targets[i : i + 1])]
    assert sorted(singly) == sorted(set(claimed(Search(PLAN, PICTURE), targets)))


def test_a_target_without_a_size_asks_for_every_size_within_the_reach():
    search, target = Search(PLAN, PICTURE), as_targets([(60, 45, 0, 0)])
    windows = set(claimed(search, target))
    assert [level.size for level in search.levels.values()] == [19, 24, 38]
    for index, level in search.levels.items():
        rows, columns = np.indices(level.shape).reshape(2, -1)
        near = (abs(level.centres(rows, columns) - target.centres) <= 6).all(axis=1)
        expected = {(index, *at) for at in zip(rows[near], columns[near], strict=True)}
        assert expected == {window for window in windows if window[0] == index}


def test_a_sized_target_asks_for_sizes_past_the_last():
    search = Search(PLAN, PICTURE)
    assert claimed(search, as_targets([(60, 45, 70, 0)]))
    assert [level.size for level in search.levels.values()] == [47.5, 59.375, 74.21875]


def test_a_reach_over_the_picture_asks_for_every_window():
    search = Search(PLAN, PICTURE)
    windows = claimed(search, as_targets([(60, 45, 0, 60)]))
    assert len(windows) == sum(np.prod(level.shape) for level in search.levels.values())


def test_face_limits_drop_sizes():
    assert Search(PLAN, PICTURE, min_face=40, max_face=40).sizes == [38, 47.5, 59.375]
