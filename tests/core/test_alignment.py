import cmath
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.transform import SimilarityTransform, warp

import facecue
from facecue import Face, InputError
from facecue_common.landmarks import rolls_of

ARCFACE = np.array(
    [
        (38.2946, 51.6963),
        (73.5318, 51.5014),
        (56.0252, 71.7366),
        (41.5493, 92.3655),
        (70.7299, 92.2041),
    ]
)
POINTS = ((204, 101), (246, 104), (224, 127), (203, 140), (243, 143))


def test_the_crop_is_arcfaces(astronaut):
    crop = facecue.align(astronaut, Face((180, 66, 84, 106), 1, landmarks=POINTS))
    fitted = SimilarityTransform.from_estimate(np.array(POINTS) - 0.5, ARCFACE)
    expected = warp(astronaut, fitted.inverse, output_shape=(112, 112), preserve_range=True)
    assert np.abs(crop - expected).mean() < 1


def test_a_crop_keeps_the_pictures_channels_and_needs_landmarks(astronaut):
    face = Face((180, 66, 84, 106), 1, landmarks=POINTS)
    assert facecue.align(astronaut[..., 0], face, size=40).shape == (40, 40)
    with pytest.raises(InputError, match="no landmarks"):
        facecue.align(astronaut, Face(face.box, 1))


@given(st.floats(-3.1, 3.1), st.floats(0, 1))
def test_roll_is_clockwise_and_holds_in_profile(roll, width):
    upright = (ARCFACE - 56) * (width, 1) @ (1, 1j)
    points = (upright * cmath.exp(1j * roll)).view(float).reshape(1, 5, 2)
    assert rolls_of(points)[0] == pytest.approx(roll, abs=math.radians(0.5))
