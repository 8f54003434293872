import numpy as np

from facecue_common.following import FEEDBACK_LAG
from facecue_common.pyramid import Pyramid
from facecue_server.attention.watches import Watches

PICTURE = Pyramid(np.zeros((200, 200, 3), np.uint8))
SPOT = (100, 100, 60)


def pointed(watches, *offered, faces=()):
    """The spots that the next frame points at."""
    watches.heed(list(faces), -1.5)
    watches.offer(PICTURE, [(*spot, 0, saliency) for spot, saliency in offered])
    targets = watches.point()
    return [tuple(row) for row in targets.rows[:, :3].tolist()] if targets else []


def test_a_rejected_target_rests_until_time_passes():
    watches = Watches()
    frames = [now for now in range(40) if pointed(watches, (SPOT, -1))]
    assert frames == [0, 31]


def test_a_rejected_target_returns_when_it_gains_saliency():
    watches = Watches()
    assert [bool(pointed(watches, (SPOT, s))) for s in (-1, -0.5, 0.2)] == [True, False, True]


def test_feedback_brings_back_a_weak_target_that_was_a_face():
    watches = Watches()
    assert pointed(watches, (SPOT, -1)) == [SPOT]
    for _ in range(FEEDBACK_LAG - 1):
        assert pointed(watches) == []
    assert pointed(watches, faces=[(104, 98, 66)]) == [SPOT]


def test_a_known_face_has_one_target_and_its_neighbour_another():
    watches, part, neighbour = Watches(), (105, 110, 30), (150, 100, 60)
    for _ in range(FEEDBACK_LAG):
        assert pointed(watches, (SPOT, 5), (part, 3)) == [SPOT, part]
    assert pointed(watches, (SPOT, 5), (part, 3), (neighbour, 3), faces=[SPOT]) == [SPOT, neighbour]
