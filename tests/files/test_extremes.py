import cv2
import numpy as np
import pytest

from facecue import Detector
from support import ASTRONAUT_FACE, overlap

X, Y, WIDTH, HEIGHT = ASTRONAUT_FACE


@pytest.fixture(scope="module", params=["embedded", "remote"])
def either(request, server):
    with Detector(server=server.address if request.param == "remote" else None) as detector:
        yield detector


@pytest.fixture(scope="module")
def head(astronaut):
    """64 px square, with the face at (18, 16, 28, 35)."""
    part = astronaut[Y - 48 : Y + 144, X - 54 : X + 138]
    return cv2.resize(part, (64, 64), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("zoom", [0.4, 1, 3, 14])
@pytest.mark.parametrize("inset", [0, 8])
def test_a_face_that_fills_the_frame(either, astronaut, zoom, inset):
    tight = astronaut[Y + inset : Y + HEIGHT - inset, X + inset : X + WIDTH - inset]
    picture = cv2.resize(tight, None, fx=zoom, fy=zoom)
    [face] = either.detect(picture)
    assert overlap(face.box, (0, 0, *picture.shape[1::-1])) > 0.6


@pytest.mark.parametrize(
    ("part", "rest"),
    [
        (np.s_[:, X + 21 :], (0, Y, WIDTH - 21, HEIGHT)),
        (np.s_[:, : X + WIDTH - 21], (X, Y, WIDTH - 21, HEIGHT)),
        (np.s_[Y + 26 :], (X, 0, WIDTH, HEIGHT - 26)),
        (np.s_[: Y + HEIGHT - 26], (X, Y, WIDTH, HEIGHT - 26)),
    ],
)
def test_a_face_of_which_the_edge_cuts_a_quarter(either, astronaut, part, rest):
    [face] = either.detect(astronaut[part])
    assert overlap(face.box, rest) > 0.6


def test_a_crowd_of_500(either, head):
    faces = either.detect(np.tile(head, (20, 25, 1)))
    assert len(faces) == len({(face.box[0] // 64, face.box[1] // 64) for face in faces}) == 500


@pytest.mark.parametrize("shape", [(1, 1), (1, 1, 3), (1, 40_000, 3), (40_000, 2), (3, 3, 3)])
def test_a_picture_too_thin_for_a_face(either, shape):
    cv2.imwrite("a.png", np.full(shape, 128, np.uint8))
    assert either.detect("a.png") == []


@pytest.mark.parametrize("axis", [0, 1])
def test_a_strip_longer_than_16_bits_can_count(either, head, axis):
    strip = np.full((70_000, 64, 3) if axis == 0 else (64, 70_000, 3), 128, np.uint8)
    strip[:64, :64] = strip[-64:, -64:] = head
    cv2.imwrite("a.png", strip)
    first, last = sorted((face.box for face in either.detect("a.png")), key=sum)
    expected = np.array([18, 16, 28, 35])
    assert overlap(first, expected) > 0.6
    expected[1 - axis] += 70_000 - 64
    assert overlap(last, expected) > 0.6
