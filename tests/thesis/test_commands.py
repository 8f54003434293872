import re

import cv2
import numpy as np
import pytest

from facecue import Detector
from facecue.run.saliency import attend, frames_up_to
from facecue.stats import Stats
from facecue_cli.main import main
from facecue_cli.stats_report import describe
from facecue_common.errors import InputError
from footage import walk, write_clip
from support import ASTRONAUT_FACE


@pytest.fixture
def picture(tmp_path, astronaut, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("me.png", astronaut)
    return tmp_path / "me.png"


@pytest.mark.parametrize("attention", ["itti", "learned", "motion", "exhaustive"])
def test_saliency_draws_the_path_beside_the_map(picture, astronaut, attention):
    assert main(["saliency", "me.png", "--attention", attention]) == 0
    path, heat = np.split(cv2.imread(f"me-{attention}.png").astype(int), 2, axis=1)
    changed = (path != cv2.resize(astronaut, (640, 640))).any(axis=2)
    assert 0 < changed.mean() < 0.3
    if attention == "learned":
        x, y, width, height = np.multiply(ASTRONAUT_FACE, 1.25).astype(int)
        assert heat[y : y + height, x : x + width].mean() > 2 * heat.mean()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["me.png", "--out", "me.png", "--overwrite"], "is the input"),
        (["me.png", "--out", "mine.png"], "exists"),
        (["me.png", "--out", "map.gif"], "must end in"),
        (["me.png", "--frame", "3"], "not a video"),
        (["me.png", "--option", "targets=0"], "from 1 to"),
        (["gone.png"], "gone.png"),
        (["."], "is a folder"),
    ],
)
def test_saliency_refuses_and_loses_nothing(picture, capsys, arguments, message):
    picture.with_name("mine.png").write_text("mine")
    before = {file: file.read_bytes() for file in picture.parent.iterdir()}
    assert main(["saliency", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert before == {file: file.read_bytes() for file in picture.parent.iterdir()}


def test_the_map_of_a_video_shows_what_moved(tmp_path):
    write_clip(clip := tmp_path / "walk.mp4", walk(12))
    frames = frames_up_to(clip, 8)
    gaze = attend(Detector("thesis", "motion", options={"spacing": 1}).pipeline, frames)
    assert (
        len(frames) == 9 and 0 < gaze.saliency.sum() == len(gaze.targets) < gaze.saliency.size / 4
    )
    with pytest.raises(InputError, match="its last is 11"):
        frames_up_to(clip, 12)


def test_stats_count_targets_windows_and_shares(picture, capsys):
    assert main(["detect", "me.png", "--profile=thesis", "--stats", "--option=targets=5"]) == 0
    report = capsys.readouterr().err
    assert re.search(r"targets +5 ", report) and re.search(r"windows +[1-9]", report)
    first, second = map(float, re.findall(r"([\d.]+)%", report))
    assert first > second > 0 and first + second == pytest.approx(100, abs=0.011)


def test_stats_of_no_work_claim_no_share():
    assert "100" not in describe(Stats())
