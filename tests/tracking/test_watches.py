import numpy as np

from facecue_common.following import FEEDBACK_LAG
from facecue_common.pyramid import Pyramid
from facecue_server.attention.watches import Watches

PICTURE = Pyramid(np.zeros((200, 200, 3), np.uint8))
SPOT = (100, 100, 60)


def pointed(watches, *offered, faces=()):
    """The spots that the next frame points at."""
    watches.heed(list(faces))
    watches.offer(PICTURE, [(*spot, 0, saliency) for spot, saliency in offered])
    targets = watches.point()
    return [tuple(row) for row in targets.rows[:, :3].tolist()] if targets else []


def test_a_rejected_target_rests_until_time_passes():
    watches = Watches(-1.5)
    frames = [now for now in range(40) if pointed(watches, (SPOT, -1))]
    assert frames == [0, 31]


def test_a_rejected_target_returns_when_it_gains_saliency():
    watches = Watches(-1.5)
    assert [bool(pointed(watches, (SPOT, s))) for s in (-1.4, -1.1, -0.6)] == [True, False, True]


def test_feedback_brings_back_a_weak_target_that_was_a_face():
    watches = Watches(-1.5)
    assert pointed(watches, (SPOT, -1)) == [SPOT]
    for _ in range(FEEDBACK_LAG - 1):
        assert pointed(watches) == []
    assert pointed(watches, faces=[(104, 98, 66)]) == [SPOT]


def test_a_known_face_has_one_target_and_its_neighbour_another():
    watches, part, neighbour = Watches(-1.5), (105, 110, 30), (150, 100, 60)
    for _ in range(FEEDBACK_LAG):
        assert pointed(watches, (SPOT, 5), (part, 3)) == [SPOT, part]
    assert pointed(watches, (SPOT, 5), (part, 3), (neighbour, 3), faces=[SPOT]) == [SPOT, neighbour]


def test_following_does_not_take_the_answer_of_a_known_neighbour():
    watches, neighbour = Watches(-1.5), (160, 100, 60)
    for _ in range(FEEDBACK_LAG):
        pointed(watches, (SPOT, 5), (neighbour, 4))
    pointed(watches, faces=[SPOT, neighbour])
    first = watches.active[0]
    assert watches.follow(PICTURE, first, [(155, 100, 60, 0, 6), (60, 100, 60, 0, 4)])
    assert first.spot == (60, 100, 60)
    assert not watches.follow(PICTURE, first, [(55, 100, 60, 0, 4), (20, 100, 60, 0, 6)])
    assert first.spot == (55, 100, 60)
