import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecue import Face, InputError
from facecue.blur.corrections import Corrections, append
from facecue.blur.covers import Covers
from facecue.blur.doubts import expected_showing, moments
from facecue.blur.levels import Levels
from facecue.blur.looks import Look
from facecue.blur.plan import Original, Plan, Track
from facecue.blur.search import Planner

SIZE, ORIGINAL = (1000, 400), Original("a", "", 0, 0)
GREY = np.full(SIZE[::-1], 200, np.uint8)
#: Takes scores as they are, but for turned faces.
LEVELS = Levels([0, 1, -2, 0, 0, 0, 0], 200, 1.3, [0.01, 0, 0, 1])


def video(found, cuts=(), **settings):
    planner = Planner(levels=LEVELS, **settings)
    for number, faces in enumerate(found):
        planner.add_frame(
            faces, GREY // (1 + sum(number >= cut for cut in cuts) % 2), number / 25, 25
        )
    return planner.plan(ORIGINAL, Look("solid"), video=True)


def picture(*faces, **settings):
    (planner := Planner(levels=LEVELS, **settings)).add_page(list(faces), SIZE)
    return planner.plan(ORIGINAL, Look("solid"), video=False)


def hides(covers, frame, box):
    x, y, width, height = box
    return (covers.paint(frame, GREY)[y + 4 : y + height - 4, x + 4 : x + width - 4] == 32).all()


def hidden_frames(plan):
    covers = Covers(plan)
    return [n for n in range(plan.frames) if any(mark.hidden for mark in covers.marks(n))]


def test_a_doubtful_thing_is_hidden_only_if_that_costs_little():
    small, large = (100, 100, 22, 26), (400, 50, 200, 250)
    plan = picture(Face(small, 0.35), Face(large, 0.35), Face((700, 50, 200, 250), 0.6))
    assert [track.hidden for track in plan.tracks] == [True, False, True]


def test_a_turned_thing_needs_more_unless_the_picture_lies_on_its_side():
    turned = Face((100, 100, 60, 50), 0.65, roll=90)
    for roll, hidden in (0, False), (90, True):
        assert picture(Face((500, 100, 50, 50), 0.99, roll=roll), turned).tracks[1].hidden == hidden


def test_a_raised_threshold_makes_a_picture_riskier():
    faces = Face((100, 100, 50, 60), 0.999), Face((300, 100, 50, 60), 0.8)
    usual, raised = picture(*faces), picture(*faces, threshold=0.9)
    assert [track.hidden for track in raised.tracks] == [True, False]
    assert expected_showing(usual) < 0.5 < 1.5 < expected_showing(raised)


@given(st.sets(st.integers(28, 75), max_size=20), st.integers(-3, 3))
def test_a_moving_face_is_hidden_in_gaps_and_beyond_both_ends(sightings, speed):
    seen = sightings | {*range(20, 28), 76, 77, 78}
    path = [(400 + speed * frame, 100, 40, 50) for frame in range(100)]
    plan = video([[Face(box, 0.99)] * (frame in seen) for frame, box in enumerate(path)])
    assert hidden_frames(plan) == list(range(20 - 12, 78 + 13))
    covers = Covers(plan)
    assert all(hides(covers, frame, path[frame]) for frame in range(8, 91, 7))


def test_a_poor_box_beside_a_face_does_not_take_its_cover():
    face, beside = (100, 100, 60, 70), (130, 130, 40, 45)
    covers = Covers(
        video([[Face(beside, 0.6) if 10 < n < 30 else Face(face, 0.99)] for n in range(40)])
    )
    assert all(hides(covers, frame, face) for frame in range(40))


def test_a_single_sighting_is_hidden_briefly_if_sure_and_otherwise_is_a_doubtful_moment():
    sure, faint = (
        video([[Face((300, 50, 90, 90), score)] * (frame == 30) for frame in range(60)])
        for score in (0.95, 0.45)
    )
    assert hidden_frames(sure) == [28, 29, 30, 31, 32] and not hidden_frames(faint)
    assert [moment.frame for moment in moments(faint)] == [30]


def test_the_frames_of_a_slide_show_are_judged_like_pictures():
    found = [[Face((300, 50, 90, 90), 0.8)] * (frame == 5) for frame in range(10)]
    assert 5 in hidden_frames(video(found, cuts=range(10))) and not hidden_frames(video(found))


def test_every_doubtful_moment_is_listed():
    found = [[Face((300, 50, 90, 90), 0.45)] * (frame % 60 == 30) for frame in range(1200)]
    assert len(moments(video(found))) == 20


def test_no_track_runs_across_a_cut():
    plan = video([[Face((300, 50, 90, 90), 0.99)]] * 40, cuts=[20])
    assert [(track.first, len(track.sightings)) for track in plan.tracks] == [(0, 20), (20, 20)]


def test_a_decision_outlasts_its_search_and_spreads_to_nobody_else(tmp_path):
    def people(shift, frames):
        return [[Face((x + shift, 50, 90, 90), 0.99) for x in (100, 220)]] * frames

    old, log = video(people(0, 30)), tmp_path / "log"
    append(log, {"hidden": False, "search": "old", "sightings": old.tracks[0].sightings})
    tracks = Corrections.read(log).applied_to(video(people(3, 50)).tracks, "new")
    found = {(track.hidden, track.sightings[0][1], track.first) for track in tracks}
    assert found == {(False, 145, 0), (True, 268, 0), (True, 148, 30)}
    append(log, {"hidden": False, "search": "new", "sightings": tracks[1].sightings})
    tracks = Corrections.read(log).applied_to(video(people(3, 50)).tracks, "new")
    assert [track.sightings[0][1] for track in tracks if track.hidden] == [268]


def test_a_log_that_a_kill_cut_short_keeps_every_earlier_edit_and_takes_more(tmp_path):
    log, box = tmp_path / "log", [0, 0, 1, 1, 0, 0]
    append(log, {"name": "a", "box": box})
    log.write_bytes(log.read_bytes() + b'\n{"name": "b", "bo')
    for edit in {"name": "c", "box": box}, {"name": "a", "box": None}, {"undo": True}:
        append(log, edit)
    assert list(Corrections.read(log).drawn) == ["a", "c"]


@pytest.mark.parametrize(
    "track",
    [Track("no", [[0, 9, 9, 5, 5, 0, 1]]), Track(True, []), Track(True, [[1, 9, 9, 5, 5, 0, 1]])],
)
def test_a_plan_is_read_back_and_a_faulty_one_is_refused(track):
    plan = picture(Face((100, 100, 50, 60), 0.99))
    assert Plan.from_json(plan.to_json(), "p") == plan
    plan.tracks.append(track)
    with pytest.raises(InputError, match="the plan p can't be used"):
        Plan.from_json(plan.to_json(), "p")
