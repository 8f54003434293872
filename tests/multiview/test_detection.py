import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecue import Detector
from facecue.face import VIEWS, view_of
from facecue.profiles.classifiers import RbfMachine
from facecue.profiles.multiview.ensemble import yaws_of
from facecue.profiles.multiview.views import Views
from facecue.profiles.multiview.wavelets import MIRROR, describe
from facecue.profiles.search import Level
from facecue.stats import Stats
from facecue_common.model_files import SHIPPED, load_model
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_training.datasets import read_dataset
from facecue_training.evaluation import Evaluation, judge
from support import ASTRONAUT_FACE, facecue, overlap


@pytest.fixture(scope="module")
def multiview():
    with Detector("multiview") as detector:
        yield detector


@pytest.fixture(scope="module")
def parts():
    return load_model(SHIPPED / "multiview").parts


@pytest.mark.parametrize("attention", [None, "learned", "itti"])
def test_any_attention_leads_to_the_frontal_face(astronaut, attention):
    face = Detector("multiview", attention).detect(astronaut[:256, 100:356])[0]
    assert overlap(face.box, np.subtract(ASTRONAUT_FACE, (100, 0, 0, 0))) > 0.6
    assert face.view == "frontal"


def test_a_server_and_the_command_give_the_same_faces(multiview, astronaut, server, tmp_path):
    expected = multiview.detect(astronaut)
    with Detector("multiview", server=server.address) as remote:
        assert remote.detect(astronaut) == expected != []
    cv2.imwrite(str(tmp_path / "a.png"), astronaut)
    run = facecue("detect", tmp_path / "a.png", "--profile", "multiview", "--format", "jsonl")
    faces = json.loads(run.stdout)["faces"]
    assert [(tuple(f["box"]), f["view"]) for f in faces] == [(f.box, f.view) for f in expected]


def test_a_face_that_fills_the_picture_is_found(multiview, astronaut):
    x, y, width, height = ASTRONAUT_FACE
    (face,) = multiview.detect(astronaut[y : y + height, x - 5 : x + width + 5])
    assert overlap(face.box, (5, 0, width, height)) > 0.6


def test_the_size_limits_hold(astronaut):
    small = cv2.resize(astronaut, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    assert Detector("multiview", max_face=40).detect(small)
    assert not Detector("multiview", min_face=50).detect(small)


@given(st.integers(1, 70), st.integers(1, 70), st.integers(0, 255))
def test_noise_of_any_size_shows_no_face(multiview, height, width, strength):
    image = np.random.default_rng(strength).integers(0, strength + 1, (height, width), np.uint8)
    assert multiview.detect(image) == []


def test_the_split_of_targets_does_not_matter(multiview, astronaut):
    targets = Targets.at(np.array([[220, 120], [230, 110], [400, 300]]), 0)
    find, picture = multiview.pipeline.profile.find, Pyramid(astronaut)
    whole = find(picture, [targets], Stats())
    split = find(picture, [targets[2:], targets[:1], targets[1:2]], Stats())
    assert len(whole.boxes)
    np.testing.assert_array_equal(whole.boxes, split.boxes)


def test_a_scan_equals_the_two_stages_on_each_window(parts, astronaut):
    views, stats = Views.from_parts(parts), Stats()
    level = Level(Pyramid(astronaut).in_colour(False), 120, 20, 2)
    rows, columns = np.indices(level.shape).reshape(2, -1)
    windows = np.lib.stride_tricks.sliding_window_view(level.image, (20, 20))[::2, ::2]
    expected = views.margins(describe(windows[rows, columns]))
    (sifted,) = views.scan(level, rows, columns, stats)
    np.testing.assert_allclose(sifted.margins, expected[np.isfinite(expected).any(1)], atol=1e-3)
    assert 0 < stats.second_stage_windows < stats.windows / 4


def test_left_is_right_mirrored(parts, astronaut):
    grey = cv2.cvtColor(astronaut, cv2.COLOR_BGR2GRAY)
    coefficients, views = describe(grey[None, 60:180:6, 170:290:6]), Views.from_parts(parts)
    outputs, mirrored = (views.raw_outputs(c)[0] for c in (coefficients, coefficients[:, MIRROR]))
    np.testing.assert_allclose(outputs[1:3], mirrored[3:], atol=1e-3)


def test_the_svr_names_the_view_whose_svc_answers(parts):
    svr = RbfMachine.from_part(parts["ensemble"])
    outputs = np.array([[1.2, 0, -1], [0, 1.2, 0], [-1, 0, 1.2], [-1.1, -1.5, -1.5]])
    *faces, nothing = svr(outputs)
    assert tuple(map(view_of, yaws_of(np.array(faces)).tolist())) == VIEWS
    assert nothing < 0


def test_turned_heads_are_found_and_named(multiview, data):
    samples = read_dataset(data / "test" / "pointing04").samples[::4]
    threshold = multiview.pipeline.threshold
    result = Evaluation("", list(judge(Detector("multiview", threshold=0), samples)), threshold)
    found = [face for face in result.labelled if face.score >= threshold]
    assert len(found) >= 0.85 * len(samples)
    assert result.curve.false_positives(threshold) < 0.3 * len(samples)
    assert np.mean([face.hit.view == face.view for face in found]) >= 0.7
    assert np.mean([face.hit.yaw * face.yaw > 0 for face in found if abs(face.yaw) >= 30]) > 0.95
    frontal, _, profile = (np.median([f.score for f in result.by_view[view]]) for view in VIEWS)
    assert profile <= frontal
