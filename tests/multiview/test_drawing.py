import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from facecue import Face
from facecue.drawing import annotate
from facecue.face import VIEWS, view_of


def drawn(yaw, box=(60, 40, 80, 100), view=None):
    face = Face(box, 0.9, view or (None if yaw is None else view_of(yaw)), yaw)
    return annotate(np.zeros((200, 200), np.uint8), [face])


def arrow(yaw, box=(60, 40, 80, 100)):
    """The leftmost and rightmost columns that the yaw adds below the label."""
    changed = drawn(yaw, box, "frontal") != drawn(None, box, "frontal")
    columns = changed[box[1] + box[3] // 2 :].any(axis=(0, 2)).nonzero()[0]
    return columns.min(), columns.max()


def test_the_arrow_points_where_the_face_does_and_grows_with_the_turn():
    assert arrow(80)[1] > arrow(30)[1] > 110
    assert arrow(-80)[0] < arrow(-30)[0] < 90


def test_the_arrow_shows_for_a_face_at_the_bottom_edge():
    assert arrow(60, (60, 100, 80, 100))[1] > 125


def test_each_view_has_its_colour():
    assert len({tuple(drawn(None, view=view)[90, 60]) for view in VIEWS}) == 3


@given(st.integers(1, 80), st.integers(1, 80), st.none() | st.floats(-90, 90))
def test_any_picture_is_drawn_on_a_copy(width, height, yaw):
    image = np.zeros((height, width, 3), np.uint8)
    canvas = annotate(image, [Face((0, 0, width, height), 1, None, yaw, track=12)])
    assert canvas.shape == image.shape and canvas.any() and not image.any()
