import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecue.link.embedded import EmbeddedLink
from facecue_common.errors import SettingError
from facecue_common.frames import AttentionRequest, Frame, Pixels
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_server.attention.itti_maps import normalise

PLACES = [(x, y) for x in range(32, 512, 64) for y in range(32, 512, 64)]
ODD_PLACES = [(160, 352), (480, 32)]


def stream_of(method, **options):
    return EmbeddedLink((), 1).open(AttentionRequest(method, options=options))


def targets(stream, image, key=True):
    stream.send(Pyramid(image), key)
    return Targets.join(list(stream.receive()))


def bars(odd_place, usual, odd):
    """A field of like bars, each given as a BGR colour and an angle, and one that differs."""
    image = np.full((512, 512, 3), 70, np.uint8)
    for place in PLACES:
        colour, angle = odd if place == odd_place else usual
        cv2.ellipse(image, place, (20, 6), angle, 0, 360, colour, cv2.FILLED, cv2.LINE_AA)
    return image


RED, GREEN, BLUE, YELLOW = (30, 30, 200), (30, 200, 30), (200, 30, 30), (20, 120, 120)
WHITE, DIM = (230,) * 3, (130,) * 3


@pytest.mark.parametrize("place", ODD_PLACES)
@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ((GREEN, 0), (RED, 0)),
        ((YELLOW, 0), (BLUE, 0)),
        ((DIM, 0), (WHITE, 0)),
        ((WHITE, 0), (WHITE, 90)),
        ((WHITE, 45), (WHITE, 135)),
    ],
    ids=["red", "blue", "bright", "upright", "oblique"],
)
def test_the_odd_one_pops_out(place, usual, odd):
    first = targets(stream_of("itti"), bars(place, usual, odd)).centres[0]
    assert np.hypot(*(first - place)) < 24


def test_a_channel_without_weight_draws_no_attention():
    image = bars(ODD_PLACES[0], (GREEN, 0), (RED, 0))
    first = targets(stream_of("itti", colour=0), image).centres[0]
    assert np.hypot(*(first - ODD_PLACES[0])) > 32


def test_grey_gives_the_same_targets_however_it_is_stored(astronaut):
    grey, stream = astronaut[..., 1].copy(), stream_of("itti")
    stored_as_colour = targets(stream, cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR))
    np.testing.assert_allclose(stored_as_colour.rows, targets(stream, grey).rows, atol=1e-5)


def test_winners_come_one_by_one_in_falling_order_and_never_return(astronaut):
    attention = stream_of("itti", targets=12, inhibition=0.1, finest=1).attention
    batches = list(attention.attend(Frame(0, 512, 512, Pyramid(astronaut))))
    assert list(map(len, batches)) == [1] * 12
    found = Targets.join(batches)
    assert (np.diff(found.saliencies) <= 0).all()
    distances = np.linalg.norm(found.centres[:, None] - found.centres, axis=2)
    assert distances[np.triu_indices(12, 1)].min() > 50


@pytest.mark.parametrize(("side", "count"), [(256, 50), (512, 154), (1600, 1000)])
def test_a_larger_picture_gets_more_targets_after_the_same_first_fifty(side, count):
    image = cv2.resize(np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8), (side, side))
    found, fifty = (targets(stream_of("itti", **given), image) for given in ({}, {"targets": 50}))
    assert (len(found), len(fifty)) == (count, 50)
    np.testing.assert_array_equal(found.rows[:50], fifty.rows)
    assert len(np.unique(found.centres, axis=0)) == count


def test_further_targets_reach_each_of_a_crowd():
    image = np.zeros((800, 800), np.uint8)
    crowd = np.mgrid[200:600:45, 200:600:45].reshape(2, -1).T
    for place in crowd.tolist():
        cv2.circle(image, place, 9, 255, cv2.FILLED)
    reached = [
        (abs(targets(stream, image).centres[:, None] - crowd).max(axis=2) <= 25).any(axis=0).mean()
        for stream in (stream_of("itti", targets=50), stream_of("itti"))
    ]
    assert reached[0] < 0.6 and reached[1] == 1


def test_normalisation_scales_by_the_gap_between_the_highest_peak_and_the_others():
    feature = np.zeros((20, 20), np.float32)
    feature[3:5, 3:5], feature[10, 10], feature[15, 4] = 8, 4, 2
    np.testing.assert_allclose(normalise(feature), feature / 8 * (1 - 3 / 8) ** 2)
    feature[10, 10] = feature[15, 4] = 8
    assert not normalise(feature).any()


@given(st.integers(1, 70), st.integers(1, 70), st.booleans())
def test_pictures_of_any_size_give_targets_inside_them(width, height, colour):
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    centres = targets(stream_of("itti"), image if colour else image[..., 0]).centres
    assert ((centres >= 0) & (centres <= (width, height))).all()
    assert len(centres) or min(width, height) < 32


def test_targets_in_a_large_picture_keep_its_coordinates():
    image = np.zeros((1500, 2000), np.uint8)
    cv2.circle(image, (1300, 600), 12, 255, cv2.FILLED)
    assert np.hypot(*(targets(stream_of("itti"), image).centres[0] - (1300, 600))) < 12


def test_a_blank_picture_draws_no_attention():
    assert not len(targets(stream_of("itti"), np.full((200, 300, 3), (9, 80, 200), np.uint8)))


@pytest.mark.parametrize(
    ("method", "options"),
    [("itti", {"intensity": 0, "colour": 0, "orientation": 0}), ("motion", {"approach": 1.5})],
)
def test_settings_that_mean_nothing_are_refused(method, options):
    with pytest.raises(SettingError):
        stream_of(method, **options)


def last_targets(frames, **options):
    stream, reused = stream_of("motion", **options), np.empty_like(frames[0])
    for number, frame in enumerate(frames):
        reused[:] = frame
        found = targets(stream, reused, key=not number)
    return found


@given(st.integers(1, 6), st.sampled_from([0, 0.5, 0.9]), st.integers(2, 12), st.booleans())
def test_motion_is_the_difference_from_the_weighted_past(history, beta, count, smoothed):
    frames = np.random.default_rng(count).integers(0, 256, (count, 12, 17), np.uint8)
    options = {"history": history, "beta": beta, "smoothing": float(smoothed)}
    found = last_targets(frames, change=20.3217, spacing=1, **options)
    *past, now = (cv2.GaussianBlur(f, (0, 0), 1) if smoothed else f for f in frames)
    mean, *later = np.array(past[-history:], float)
    for frame in later:
        mean = (1 - beta) * frame + beta * mean
    in_raster_order = np.argwhere(abs(now - mean) > 20.3317)[:, ::-1] + 0.5
    np.testing.assert_array_equal(found.centres, in_raster_order)


def test_the_first_approach_keeps_faint_patches_and_the_second_strong_specks():
    frames = np.full((4, 60, 60), 100, np.uint8)
    frames[3, 10:15, 20:25], frames[3, 40, 50] = 104, 200
    patch = last_targets(frames, approach=1, spacing=1).centres
    assert len(patch) == 25 and patch.mean(axis=0).tolist() == [22.5, 12.5]
    assert last_targets(frames, approach=2).centres.tolist() == [[50.5, 40.5]]


def test_each_square_gives_one_motion_target():
    frames = np.zeros((2, 32, 48), np.uint8)
    frames[1] = 255
    assert len(last_targets(frames)) == 4 * 6


def test_motion_looks_everywhere_when_it_has_no_past():
    stream, still = stream_of("motion"), np.zeros((40, 60), np.uint8)
    everywhere = targets(stream_of("exhaustive"), still).rows.tolist()
    seen = [targets(stream, still, key).rows.tolist() for key in (True, False, True)]
    assert seen == [everywhere, [], everywhere]
    assert targets(stream, still[:30], key=False).reaches.tolist() == [30]


def test_exhaustive_attention_covers_the_picture_without_its_pixels():
    stream = stream_of("exhaustive")
    found = targets(stream, np.zeros((1100, 2500), np.uint8))
    assert stream.needs.pixels is Pixels.NONE and len(found) == 6
    points = np.random.default_rng(0).random((500, 1, 2)) * (2500, 1100)
    assert (abs(points - found.centres).max(axis=2) <= found.reaches).any(axis=1).all()
