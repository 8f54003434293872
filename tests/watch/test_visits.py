import math
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from facecue import Face
from facecue.tracking.visits import HOLD, VisitRules, Visits

RATE = 10


def face(x, track=1):
    return Face((round(x), 100, 50, 50), 0.9, track=track)


def walker(time, track=1):
    return face(100 + 40 * math.sin(time), track)


def play(visits, faces_at, start, stop):
    """The visits that were open at any time."""
    seen = []
    for number in range(start * RATE, stop * RATE):
        visits.see(number / RATE, faces_at(number / RATE), 640, 360)
        if visits.visit and not (seen and seen[-1] is visits.visit):
            seen.append(visits.visit)
    return seen


@given(st.lists(st.tuples(st.sampled_from([2, 6, 9, 11, 30]), st.integers(2, 9)), max_size=5))
def test_stays_are_joined_if_and_only_if_the_gap_is_within_the_cooldown(gaps_and_stays):
    now, stays = 2, []
    for gap, length in gaps_and_stays:
        stays.append((now + gap, now := now + gap + length))

    def faces_at(time):
        return [walker(time, n) for n, (first, last) in enumerate(stays) if first <= time <= last]

    firsts = [first for first, _ in stays[:1]]
    firsts += [first for (_, last), (first, _) in pairwise(stays) if first - last > 10]
    visits = Visits(VisitRules())
    assert [visit.first for visit in play(visits, faces_at, 0, now + 12)] == firsts
    assert visits.visit is None


def test_a_poster_never_counts_whatever_its_tracks_and_the_night():
    rng = np.random.default_rng(0)

    def poster(time):
        return (
            [] if 300 < time < 900 or time % 20 > 17 else [face(400 + rng.normal(0, 1), time // 20)]
        )

    assert not play(Visits(VisitRules()), poster, 0, 1000)


def test_a_face_that_stays_still_stops_counting_and_hides_no_visitor():
    def faces_at(time):
        return [face(400)] * (time >= 5) + [walker(time, 2)] * (100 <= time < 200)

    hung, visitor = play(Visits(VisitRules()), faces_at, 0, 220)
    assert (hung.first, round(hung.last)) == (5, 65)
    assert (visitor.first, round(visitor.last), visitor.most_faces) == (100, 200, 1)


def test_someone_who_is_there_from_the_start_counts_once_they_move():
    [visit] = play(Visits(VisitRules()), lambda time: [walker(max(time - 5, 0))], 0, 20)
    assert 5 < visit.first < 6


def test_a_face_that_is_found_only_now_and_then_starts_nothing():
    def flicker(time):
        return [walker(time)] * (round(time * RATE) % 4 == 0)

    assert not play(Visits(VisitRules()), flicker, 0, 30)


def test_zones_name_a_visit_and_can_be_required():
    zones = {
        "path": ((0, 0), (0.5, 0), (0.5, 1), (0, 1)),
        "door": ((0.5, 0), (1, 0), (1, 1), (0.5, 1)),
    }

    def crossing(time):
        return [face(30 * time)]

    [anywhere] = play(Visits(VisitRules(zones=zones)), crossing, 0, 15)
    [at_door] = play(Visits(VisitRules(zones=zones, required_zones=["door"])), crossing, 0, 15)
    assert anywhere.zones == ["path", "door"] and anywhere.first < 1
    assert at_door.zones == ["door"] and round(at_door.first) == 10


def test_a_break_joins_two_sightings_only_if_someone_was_there_when_it_began():
    for leaves, wait in ((10, HOLD), (5, 5)):
        visits = Visits(VisitRules())
        [before] = play(visits, lambda time: [walker(time)] * (time < leaves), 0, 10)  # noqa: B023
        assert round(visits.break_off()) == wait
        after = play(visits, lambda time: [walker(time, 2)], 40, 45)[-1]
        assert (after is before) == (leaves == 10)
