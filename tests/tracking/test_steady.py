import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from facecue_common.pyramid import Pyramid
from facecue_server.attention.steady import SteadyWindows

FACE = (160.0, 140.0, 80.0, 0.0, 3.0)


class Numbering:
    """Answers each window with how many it has been given."""

    def __init__(self):
        self.count = 0

    def __call__(self, guesses):
        self.count += len(guesses)
        return np.arange(self.count - len(guesses), self.count, dtype=np.uint8)[:, None]


def answers(frames, together=1):
    steady, asked = SteadyWindows(Numbering(), 0.25, 3), [(Pyramid(f), FACE) for f in frames]
    calls = [asked[start : start + together] for start in range(0, len(asked), together)]
    return np.concatenate(list(map(steady, calls))).ravel().tolist()


def test_a_still_face_is_looked_at_again_after_a_while(stage):
    assert answers([stage.frame((100, 80, 0.8))] * 9) == [0, 0, 0, 0, 1, 1, 1, 1, 2]


def test_a_face_that_moves_or_goes_is_looked_at_at_once(stage):
    there, moved = stage.frame((100, 80, 0.8)), stage.frame((106, 80, 0.8))
    assert answers([there, there, moved, moved, stage.backdrop]) == [0, 0, 1, 1, 2]


@given(st.lists(st.sampled_from([100, 101, 110]), min_size=1, max_size=12), st.integers(2, 5))
def test_sharing_a_call_changes_no_answer(stage, places, together):
    frames = [stage.frame((x, 80, 0.8)) for x in places]
    assert answers(frames, together) == answers(frames)


def test_frames_in_flight_across_a_change_of_size_give_the_same_faces(detector, stage):
    there = stage.frame((100, 80, 0.8))
    frames = [there] * 6 + [there[:130, :150].copy()] + [there] * 6
    assert list(detector.track(frames)) == list(detector.track(iter(frames)))
