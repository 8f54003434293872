import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecue import Detector
from facecue.profiles.search import Search
from facecue.profiles.thesis.classifier import WindowClassifier
from facecue.profiles.thesis.framing import PLAN, SIZES, face_boxes, sizes_for, windows_on
from facecue.profiles.thesis.profile import agreed
from facecue.profiles.thesis.scan import Scan
from facecue.profiles.thesis.windows import MASK, equalise, equalise_crops, weigh
from facecue.stats import Stats
from facecue_common.errors import SettingError
from facecue_common.model_files import SHIPPED, load_model
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_training.datasets import read_dataset
from facecue_training.evaluation import judge
from facecue_training.scoring import Curve
from support import ASTRONAUT_FACE, overlap


@pytest.fixture(scope="module")
def classifier():
    return WindowClassifier.from_parts(load_model(SHIPPED / "thesis").parts)


@pytest.fixture(scope="module")
def head(astronaut):
    return cv2.cvtColor(astronaut[30:220, 130:320], cv2.COLOR_BGR2GRAY)


def plainly_equalised(window):
    pixels = window[MASK]
    return (pixels[:, None] >= pixels).mean(axis=1)


def test_the_mask_keeps_339_pixels_symmetrically():
    assert MASK.shape == (19, 19) and MASK.sum() == 339 and (MASK[:, ::-1] == MASK).all()


@given(st.sampled_from([1, 3, 256]), st.integers(1, 9), st.integers(0, 99))
def test_sliding_histograms_equal_fresh_ones(shades, stride, seed):
    rng = np.random.default_rng(seed)
    image = (255 - rng.integers(0, shades, (23, 41))).astype(np.uint8)
    tops, lefts = np.mgrid[0:5, 0:23:stride].reshape(2, -1)
    places = zip(tops, lefts, strict=True)
    expected = np.array([plainly_equalised(image[y : y + 19, x : x + 19]) for y, x in places])
    np.testing.assert_allclose(equalise(image, tops, lefts), expected, atol=1e-6)
    weights = rng.normal(size=339)
    np.testing.assert_allclose(weigh(image, tops, lefts, weights), expected @ weights, atol=1e-4)


def test_a_window_outside_the_picture_is_refused():
    with pytest.raises(ValueError, match="outside"):
        equalise(np.zeros((19, 19), np.uint8), np.array([0]), np.array([1]))


def test_the_quick_first_stage_rejects_what_the_plain_one_does(classifier, head):
    tops, lefts = np.mgrid[0:170:3, 0:170:3].reshape(2, -1)
    passed = np.isfinite(classifier.margins(head, tops, lefts))
    quick = classifier.may_pass(head, tops, lefts)
    assert 0 < passed.mean() < 0.5 and quick[passed].all() and (quick != passed).mean() < 0.002


@given(st.integers(1, 27), st.floats(-2, 2), st.sampled_from([18, 27]))
def test_a_threshold_on_the_agreed_margin_is_the_overlap_count(hits, threshold, windows):
    cubes = np.random.default_rng(hits).normal(size=(200, windows))
    cubes[cubes < -1] = -np.inf
    enough = (cubes > threshold).sum(axis=1) * 27 >= hits * windows
    np.testing.assert_array_equal(agreed(cubes, hits) > threshold, enough)


def scanned(classifier, image, batches):
    stats, search = Stats(), Search(PLAN, Pyramid(image))
    scan = Scan(search, classifier, stats)
    for batch in batches:
        scan.add(batch)
    return list(scan.cubes()), stats, search


def test_a_cube_holds_the_neighbouring_places_and_sizes(classifier, head):
    found, _, search = scanned(classifier, head, [Targets.at(np.array([[95, 90]]), 0)])
    centres, size, cubes = max(found, key=lambda batch: agreed(batch[2], 18).max())
    best, index, crops = agreed(cubes, 18).argmax(), SIZES.index(size), []
    for level in map(search.level, (index - 1, index, index + 1)):
        x, y = np.rint(centres[best] / level.step - 9.5).astype(int)
        crops += [level.image[y + i :, x + j :][:19, :19] for i in (-1, 0, 1) for j in (-1, 0, 1)]
    np.testing.assert_allclose(cubes[best], classifier(equalise_crops(np.array(crops))), atol=2e-3)


def test_shared_windows_are_classified_once_however_targets_arrive(classifier, head):
    targets = Targets.at(np.array([[95, 90], [100, 80], [60, 60]]), 0)
    together, once, _ = scanned(classifier, head, [targets])
    apart, again, _ = scanned(classifier, head, [targets[2:], targets[:1], targets, targets])
    assert once.windows == again.windows > 0
    for first, second in zip(together, apart, strict=True):
        np.testing.assert_array_equal(first[2], second[2])


def test_windows_and_faces_convert_both_ways():
    centres, sides = np.array([[40.0, 50]]), np.array([30.0])
    back = windows_on(face_boxes(centres, sides))
    np.testing.assert_allclose(np.append(*back), [40, 50, 30])


@pytest.mark.parametrize("attention", ["itti", "learned", "exhaustive", "motion"])
def test_every_attention_leads_to_the_face(attention, astronaut):
    best = Detector("thesis", attention).detect(astronaut[:300, :400])[0]
    assert overlap(best.box, ASTRONAUT_FACE) > 0.5 and best.view is best.yaw is None


def test_a_server_gives_the_same_faces(server, astronaut):
    with Detector("thesis", server=server.address, threshold=0) as remote:
        assert remote.detect(astronaut) == Detector("thesis", threshold=0).detect(astronaut) != []


def test_motion_follows_a_moving_face(head):
    frames = [np.roll(np.pad(head, ((0, 0), (0, 60))), 8 * step, axis=1) for step in range(5)]
    *_, faces = Detector("thesis", "motion").track(frames)
    assert overlap(faces[0].box, np.add(ASTRONAUT_FACE, (32 - 130, -30, 0, 0))) > 0.4


@pytest.mark.parametrize(("zoom", "limit"), [(0.19, {"min_face": 12}), (5, {"max_face": 600})])
def test_face_limits_extend_the_ten_sizes(head, zoom, limit):
    assert sizes_for(20, math.inf) == (19, 24, 30, 38, 47, 58, 73, 90, 130, 190)
    image = cv2.resize(head, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    limits = {"min_face": 60 * zoom} | limit
    best = Detector("thesis", "exhaustive", threshold=0, **limits).detect(image)[0]
    assert overlap(best.box, np.add(ASTRONAUT_FACE, (-130, -30, 0, 0)) * zoom) > 0.4


@pytest.mark.parametrize(("width", "share"), [(0, 0), (math.inf, 1)])
def test_the_band_can_leave_all_to_one_stage(head, width, share):
    detector = Detector("thesis", "learned", options={"ta": width, "tb": width})
    detector.detect(head)
    assert detector.stats.second_stage_windows / detector.stats.windows == share


def test_an_empty_band_is_refused():
    with pytest.raises(SettingError, match="empty"):
        Detector("thesis", options={"ta": -1, "tb": 0})


@pytest.mark.parametrize("shape", [(1, 1), (18, 300), (19, 19), (300, 25), (200, 200)])
@pytest.mark.parametrize("attention", ["itti", "exhaustive"])
def test_tiny_and_blank_pictures_hold_no_face(shape, attention):
    assert Detector("thesis", attention).detect(np.full(shape, 90, np.uint8)) == []


def test_the_shipped_model_reaches_the_thesis_on_cbcl(classifier, data):
    crops = np.load(data / "test" / "cbcl.npz")
    faces, others = (classifier(equalise_crops(crops[name])) for name in ("faces", "non_faces"))
    assert (faces > np.sort(others)[-len(others) // 20]).mean() >= 0.85


@pytest.mark.parametrize("attention", ["itti", "learned"])
def test_the_shipped_model_reaches_the_thesis_on_mit_cmu(data, attention):
    samples = read_dataset(data / "test" / "mit-cmu").samples
    detector = Detector("thesis", attention, threshold=0)
    assert Curve.of(judge(detector, samples)).recall_at(28) >= 0.806
    assert detector.stats.windows <= 24_375_000
