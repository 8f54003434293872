"""No pixel depends on whether it was computed alone or with its whole octave or frame."""

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecue_common.media.footage import Footage, VideoFrame
from facecue_common.pyramid import Pyramid

SHARES = st.floats(0, 1, exclude_max=True)


def noisy_frame(width, height, format_="yuv420p", matrix=2, span=1):
    picture, rng = av.VideoFrame(width, height, format_), np.random.default_rng(0)
    for plane in picture.planes:
        plane.update(rng.bytes(plane.buffer_size))
    picture.colorspace, picture.color_range = matrix, span
    return VideoFrame(0, 0, 1, picture, Footage(threads=1))


@given(
    st.sampled_from([(16, 8), (208, 122), (320, 180), (202, 120), (208, 121)]),
    st.sampled_from(["yuv420p", "yuvj420p", "yuv444p"]),
    st.sampled_from([1, 2, 6, 8, 9, 14]),
    st.integers(0, 2),
    st.tuples(SHARES, SHARES, st.integers(1, 40), st.integers(1, 40)),
    st.integers(0, 2),
    st.sampled_from([2, 6]),
)
def test_a_part_of_a_frame_is_that_of_the_whole(size, format_, matrix, span, place, index, step):
    def lazy():
        return noisy_frame(*size, format_, matrix, span).pyramid

    whole = Pyramid(noisy_frame(*size, format_, matrix, span).shown).octave(index)
    x, y = int(place[0] * whole.shape[1]), int(place[1] * whole.shape[0])
    right, bottom = x + place[2], y + place[3]
    np.testing.assert_array_equal(lazy().part(index, x, y, right, bottom), whole[y:bottom, x:right])
    rows = slice(y, None, step), slice(x, right)
    np.testing.assert_array_equal(lazy().halved(index).pixels[rows], whole[rows])
    np.testing.assert_array_equal(lazy().halved(index).image, whole)


def test_a_small_window_leaves_the_frame_unconverted():
    frame = noisy_frame(640, 360)
    window = frame.pyramid.windows([(100, 100, 90)], 32)
    assert frame._image is None
    np.testing.assert_array_equal(window, Pyramid(frame.image).windows([(100, 100, 90)], 32))


@pytest.mark.parametrize("border", [cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT])
@given(st.integers(-150, 250), st.integers(-150, 250), st.floats(-4, 4), st.floats(0.2, 1.5))
def test_a_warp_draws_on_all_that_it_needs(border, x, y, roll, step):
    image = np.random.default_rng(0).integers(0, 256, (90, 120), np.uint8)
    cos, sin, window = step * np.cos(roll), step * np.sin(roll), np.empty((20, 30), np.uint8)
    Pyramid(image).warp((cos, -sin, x, sin, cos, y), window, border)
    matrix = np.array([[cos, -sin, x + (cos - sin - 1) / 2], [sin, cos, y + (sin + cos - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    # OpenCV 4 rounds places to a thirty-second of a pixel.
    assert (
        cv2.absdiff(window, cv2.warpAffine(image, matrix, (30, 20), None, flags, border)).max() < 9
    )
