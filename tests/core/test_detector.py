import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data as samples

import facecue
import support
from facecue import Detector, SettingError
from facecue_common.model_files import SHIPPED
from facecue_server.attention import learned
from support import ASTRONAUT_FACE, overlap


def zoomed(image, zoom):
    return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)


def test_the_public_names():
    errors = ["FacecueError", "InputError", "ModelError", "ServerError", "SettingError"]
    names = ["Detector", "Face", "Server", "align", "draw", "hide", *errors]
    assert sorted(facecue.__all__) == sorted(names)
    assert all(callable(getattr(facecue, name)) and name in dir(facecue) for name in names)
    assert not hasattr(facecue, "annotate")


@given(st.floats(0.24, 3), st.integers(0, 40))
def test_the_face_is_found_at_any_size_and_place(detector, astronaut, zoom, cut):
    best = detector.detect(zoomed(astronaut[cut:, cut:], zoom))[0]
    assert overlap(best.box, (np.array(ASTRONAUT_FACE) - (cut, cut, 0, 0)) * zoom) > 0.55


@pytest.mark.parametrize("name", ["coffee", "brick", "page", "rocket"])
def test_pictures_without_faces_give_none(detector, name):
    image = getattr(samples, name)()
    assert detector.detect(image if image.ndim == 2 else image[..., ::-1]) == []


@given(st.integers(1, 130), st.integers(1, 130), st.booleans())
def test_any_small_picture_gives_boxes_inside_it(astronaut, width, height, grey):
    part = astronaut[60 : 60 + height, 170 : 170 + width]
    for face in Detector(threshold=0).detect(part[..., 1] if grey else part):
        x, y, w, h = face.box
        assert 0 <= x < x + w <= width and 0 <= y < y + h <= height and 0 <= face.score <= 1


def test_the_threshold_only_filters(astronaut):
    everything = Detector(threshold=0, options={"min_saliency": -4, "min_glance": -8}).detect(
        astronaut
    )
    assert len(everything) > 2
    assert everything == sorted(everything, key=lambda face: -face.score)
    threshold = everything[1].score
    kept = Detector(threshold=threshold, options={"min_saliency": -4, "min_glance": -8}).detect(
        astronaut
    )
    assert kept == [face for face in everything if face.score >= threshold]


def test_size_limits_choose_the_faces(astronaut):
    both = np.zeros((512, 700, 3), np.uint8)
    both[:, :512], both[:170, 512:682] = (
        astronaut,
        cv2.resize(astronaut, (170, 170), interpolation=cv2.INTER_AREA),
    )
    assert [face.box[0] > 512 for face in Detector(min_face=60).detect(both)] == [False]
    assert [face.box[0] > 512 for face in Detector(max_face=50).detect(both)] == [True]
    tiny = zoomed(astronaut, 0.14)
    assert Detector().detect(tiny) == []
    assert overlap(Detector(min_face=10).detect(tiny)[0].box, np.array(ASTRONAUT_FACE) * 0.14) > 0.5


def test_a_face_a_little_under_the_size_sought_is_kept_unless_a_size_is_named(detector, astronaut):
    small = zoomed(astronaut, 0.16)
    [face] = detector.detect(small)
    assert 16 <= max(face.box[2:]) < 20
    assert Detector(min_face=20).detect(small) == []


def test_a_face_on_the_seam_of_two_tiles_is_found_once(detector, astronaut, monkeypatch):
    picture = zoomed(astronaut, 0.36)
    [whole] = detector.detect(picture)
    monkeypatch.setattr(learned, "_TILE", 4 * learned.CELL)
    [tiled] = detector.detect(picture)
    assert overlap(tiled.box, whole.box) > 0.85


def test_the_default_classifier_works_with_targets_that_have_no_size(astronaut):
    [face] = Detector(attention="exhaustive", min_face=60).detect(astronaut[:260, 100:360])
    assert overlap(face.box, np.array(ASTRONAUT_FACE) - (100, 0, 0, 0)) > 0.6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"profile": "slow"}, "choose from fast"),
        ({"attention": "none"}, "choose from learned"),
        ({"threshold": 50}, "from 0 to 1"),
        ({"min_face": 3}, "at least 10"),
        ({"min_face": 40, "max_face": 30}, "at least min_face"),
        ({"threads": 0}, "at least 1"),
        ({"options": {"targets": 3}}, "unknown option 'targets'"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(SettingError, match=message):
        Detector(**settings)


def test_a_default_detector_loads_nothing_heavy_and_changes_no_setting():
    script = (
        "import sys, cv2, numpy; before = cv2.getNumThreads(); from facecue import Detector;"
        "Detector().detect(numpy.zeros((99, 99), 'uint8')); assert cv2.getNumThreads() == before;"
        "heavy = {'av', 'facecue.blur', 'grpc', 'numba', 'scipy', 'sklearn', 'starlette', 'torch'};"
        "print(*heavy & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_the_command_finds_and_draws_the_face_embedded_and_remote(astronaut, server, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), astronaut)
    embedded = support.facecue("detect", "a.png", "--format", "jsonl", "--out", "out", cwd=tmp_path)
    remote = support.facecue(
        "detect", "a.png", "--format", "jsonl", "--server", server.address, cwd=tmp_path
    )
    assert embedded.stdout == remote.stdout
    [face] = json.loads(embedded.stdout)["faces"]
    assert overlap(face["box"], ASTRONAUT_FACE) > 0.6 and face["view"] == "frontal"
    x, y, width, height = face["box"]
    [copy] = (tmp_path / "out").glob("a*")
    change = cv2.absdiff(cv2.imread(str(copy)), astronaut)
    assert change[y + height - 1, x : x + width].mean() > 5 * change[300:].mean()


def test_a_model_names_its_profile_and_no_other_is_accepted():
    model = SHIPPED / "thesis"
    assert type(Detector(model=model).pipeline.profile).__name__ == "ThesisProfile"
    with pytest.raises(SettingError, match="for the thesis profile, not for fast"):
        Detector("fast", model=model)
    run = support.facecue("detect", support.__file__, "--profile", "fast", "--model", model)
    assert run.returncode == 1 and "for the thesis profile, not for fast" in run.stderr
