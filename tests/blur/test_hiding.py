import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from facecue.blur.bridging import bridged
from facecue.blur.hiding import hide, hide_boxes, patches
from facecue.face import Face

BOXES = st.lists(st.tuples(*[st.integers(-20, 90)] * 2, *[st.integers(1, 70)] * 2), max_size=5)


@given(BOXES, st.sampled_from([(60, 80, 3), (60, 80), (1, 1, 3)]))
def test_nothing_of_what_is_hidden_reaches_the_copy(boxes, shape):
    first, other = np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8)
    hidden = np.zeros(shape, bool)
    for area in patches(boxes, shape[1], shape[0]):
        hidden[area] = True
    for x, y, width, height in boxes:
        assert hidden[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)].all()
    copy = hide_boxes(first, boxes)
    assert np.array_equal(copy, hide_boxes(np.where(hidden, other, first), boxes))
    assert np.array_equal(copy[~hidden], first[~hidden])
    assert np.array_equal(copy, hide(first, [Face(box, 1) for box in boxes]))


def covers(boxes, face):
    hidden = np.zeros((400, 1000), bool)
    for area in patches(boxes, 1000, 400):
        hidden[area] = True
    x, y, width, height = face
    return hidden[y : y + height, x : x + width].all()


@given(st.sets(st.integers(28, 75), max_size=20), st.integers(-3, 3))
def test_a_moving_face_is_hidden_in_gaps_and_beyond_both_ends(sightings, speed):
    seen = sightings | {25, 26, 27, 76, 77, 78}
    path = [(400 + speed * frame, 100, 40, 50) for frame in range(140)]
    found = [[Face(box, 0.99)] * (frame in seen) for frame, box in enumerate(path)]
    frames = list(bridged(found, 25))
    assert [len(faces) for faces, _ in frames] == [len(faces) for faces in found]
    assert all(covers(frames[frame][1], path[frame]) for frame in range(78 + 26))
    assert not any(boxes for _, boxes in frames[78 + 26 :])


def test_a_poor_box_beside_a_face_does_not_take_its_cover():
    face, beside = (100, 100, 60, 70), (130, 130, 40, 45)
    found = [[Face(beside, 0.6) if 10 < n < 30 else Face(face, 0.99)] for n in range(40)]
    assert all(covers(boxes, face) for _, boxes in bridged(found, 25))


def test_one_doubtful_sighting_is_hidden_only_briefly():
    found = [[Face((50, 50, 40, 40), 0.4)] * (frame == 30) for frame in range(60)]
    hidden = [frame for frame, (_, boxes) in enumerate(bridged(found, 25)) if boxes]
    assert hidden == [28, 29, 30, 31, 32]


def test_a_video_is_not_read_far_ahead():
    read = 0

    def endless():
        nonlocal read
        while read := read + 1:
            yield [Face((50, 50, 40, 40), 0.9)]

    for frame, _ in zip(range(300), bridged(endless(), 25), strict=False):
        assert read < frame + 60
