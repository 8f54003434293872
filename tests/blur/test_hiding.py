import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecue import Face, SettingError, hide
from facecue.blur.hiding import COLUMNS, ROWS, SOFT_EDGE, STEP, painted
from facecue.blur.looks import STYLES
from facecue.blur.ovals import Oval, oval_of
from support import ASTRONAUT_FACE

PLACE, HALF = st.floats(-20, 100), st.floats(1, 50)
OVALS = st.builds(Oval, PLACE, PLACE, HALF, HALF, st.floats(-180, 180), st.booleans())


def reach(oval, shape):
    """For each pixel, how many times the oval must be grown to hold it."""
    y, x = np.mgrid[: shape[0], : shape[1]] + 0.5
    own = (x - oval.x + 1j * (y - oval.y)) * np.exp(-1j * np.radians(oval.roll))
    x, y = abs(own.real) / oval.across, abs(own.imag) / oval.down
    return np.maximum(x, y) if oval.square else np.hypot(x, y)


@given(st.lists(OVALS, min_size=1, max_size=4), st.sampled_from([(60, 80, 3), (60, 80), (1, 1, 3)]))
def test_a_solid_cover_keeps_nothing_and_changes_nothing_else(ovals, shape):
    first, other = np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8)
    nearest = np.min([reach(oval, shape) for oval in ovals], axis=0)
    copy = painted(first, ovals, "solid")
    assert np.array_equal(copy[nearest <= 1], painted(other, ovals, "solid")[nearest <= 1])
    assert np.array_equal(copy[nearest > SOFT_EDGE], first[nearest > SOFT_EDGE])


@pytest.mark.parametrize("style", ["blur", "mosaic"])
@given(st.lists(OVALS, min_size=1, max_size=4))
def test_only_its_colours_reach_the_inside_of_a_cover(style, ovals):
    first, other = np.random.default_rng(0).integers(0, 256, (2, 60, 80, 3), np.uint8)
    inside = np.min([reach(oval, first.shape) for oval in ovals], axis=0) <= 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("facecue.blur.hiding._colours", lambda *_: first[:ROWS, :COLUMNS].copy())
        copies = [painted(image, ovals, style)[inside] for image in (first, other)]
    assert np.array_equal(*copies)


@pytest.mark.parametrize("style", ["blur", "mosaic"])
def test_a_face_with_its_features_shuffled_gives_the_same_cover(astronaut, style):
    """Only the sum of each of the twelve cells is left as it was."""
    oval, rng, shuffled = Oval(224, 120, 24, 32), np.random.default_rng(0), astronaut.copy()
    for top in range(88, 152, 16):
        for left in range(200, 248, 16):
            cell = shuffled[top : top + 16, left : left + 16]
            cell[:] = rng.permutation(cell.reshape(-1, 3)).reshape(cell.shape)
    inside = reach(oval, astronaut.shape) <= 1
    assert (shuffled != astronaut)[inside].mean() > 0.9
    assert np.array_equal(*(painted(each, [oval], style)[inside] for each in (astronaut, shuffled)))


def test_the_colours_are_rounded():
    oval = Oval(40, 40, 20, 20)
    greys = {painted(np.full((80, 80), n, np.uint8), [oval], "blur")[40, 40] for n in range(256)}
    assert len(greys) == 256 // STEP


@pytest.mark.parametrize("style", STYLES)
def test_a_real_face_is_covered(astronaut, detector, style):
    x, y, width, height = ASTRONAUT_FACE
    area, copy = (
        np.s_[y : y + height, x : x + width],
        hide(astronaut, detector.detect(astronaut), style),
    )
    assert (copy != astronaut).any(axis=2)[area].mean() > 0.95
    if style == "blur":
        # It has the face's own colour, and not the wall's.
        assert np.allclose(cv2.mean(copy[area]), cv2.mean(astronaut[area]), atol=20)
        assert np.abs(cv2.Laplacian(copy, cv2.CV_32F))[area].mean() < 2


@pytest.mark.parametrize("roll", [0, 20, 45, -70, 90, 180])
def test_the_oval_follows_the_roll(roll):
    true = Oval(100, 100, 32, 40, roll)
    rows, columns = (reach(true, (200, 200)) <= 1).nonzero()
    box = columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1
    assert oval_of(Face(box, 1, roll=roll), 200, 200) == pytest.approx(true, abs=1)


def test_a_face_that_the_edge_cuts_is_covered_along_that_edge():
    image = np.random.default_rng(0).integers(0, 256, (100, 100, 3), np.uint8)
    assert (hide(image, [Face((0, 20, 25, 60), 1)], "solid")[20:80, 0] == 32).all()


def test_the_size_setting(astronaut):
    faces = [Face(ASTRONAUT_FACE, 1)]
    usual, large = ((hide(astronaut, faces, "solid", size) != astronaut).sum() for size in (1, 1.5))
    assert large / usual == pytest.approx(2.25, rel=0.05)
    for wrong in {"size": 0}, {"size": float("nan")}, {"look": "smudge"}:
        with pytest.raises(SettingError):
            hide(astronaut, faces, **wrong)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("shape", [(50, 50), (50, 50, 1), (50, 50, 4)])
def test_any_layout_of_bytes_is_taken(shape, style):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[::-1, ::-1]
    copy = hide(image, [Face((15, 15, 20, 20), 1)], style)
    assert copy.shape == shape and (copy != image)[20:30, 20:30].mean() > 0.9
