import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from facecue.profiles.multiview.wavelets import COEFFICIENTS, MIRROR, Cells, describe

seeds = st.integers(0, 2**32 - 1)


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def plainly(window):
    planes = []
    for half, pixels in ((1, window[1:-1, 1:-1]), (2, window)):
        supports = sliding_window_view(pixels.astype(float), (2 * half, 2 * half))
        for signs in ([[1, -1], [1, -1]], [[1, 1], [-1, -1]], [[1, -1], [-1, 1]]):
            response = (supports * np.kron(signs, np.ones((half, half)))).sum((2, 3)) / half**2
            for part in (response.clip(0), (-response).clip(0)):
                cells = sliding_window_view(part, (3, 3))[::2, ::2]
                planes.append((cells * np.outer([1, 2, 1], [1, 2, 1])).sum((2, 3)) / 16)
    return np.sqrt(np.ravel(planes) / (np.mean(planes) + 0.3))


@given(seeds)
def test_the_kernels_match_a_plain_reference(seed):
    windows = noise(seed, 2, 20, 20)
    np.testing.assert_allclose(describe(windows), list(map(plainly, windows)), atol=1e-4)


@given(seeds)
def test_mirrored_coefficients_describe_the_flipped_window(seed):
    windows = noise(seed, 3, 20, 20)
    np.testing.assert_allclose(
        describe(windows[..., ::-1]), describe(windows)[:, MIRROR], atol=1e-5
    )


@given(seeds, st.integers(20, 90), st.integers(20, 90))
def test_filtering_a_whole_level_equals_filtering_each_window(seed, height, width):
    rng, image = np.random.default_rng(seed), noise(seed, height, width)
    windows = sliding_window_view(image, (20, 20))[::2, ::2]
    rows, columns = np.indices(windows.shape[:2]).reshape(2, -1)
    expected = describe(windows[rows, columns])
    chosen, weights = rng.integers(COEFFICIENTS, size=(3, 16)), rng.random((3, 16), np.float32)
    cells = Cells(image)
    np.testing.assert_allclose(cells.coefficients(rows, columns), expected, atol=1e-4)
    sums = (expected[:, chosen] * weights).sum(axis=2).T
    np.testing.assert_allclose(cells.filtered(chosen, weights, rows, columns), sums, atol=1e-3)


def test_brightness_changes_nothing_and_contrast_hardly_anything():
    windows = noise(0, 4, 20, 20) // 4
    np.testing.assert_allclose(describe(windows + 100), describe(windows), atol=1e-4)
    np.testing.assert_allclose(describe(windows * 4), describe(windows), rtol=0.03)
    assert not describe(np.full((1, 20, 20), 77, np.uint8)).any()
