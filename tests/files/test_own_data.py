"""`facecue train` and `facecue evaluate`, as docs/training.md describes them."""

import json
import re
import shlex
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from skimage import data as samples

from browser import page  # noqa: F401
from facecue import Detector, Face
from facecue_cli.main import main
from facecue_training.evaluation import Evaluation
from facecue_training.labels.sample import Label, Sample
from facecue_training.plots import plots
from facecue_training.scoring import Judged
from sites import write_cartoons
from support import ASTRONAUT_FACE, facecue, overlap

PAGE = Path(__file__).parents[2] / "docs" / "training.md"


@pytest.fixture
def people(astronaut):
    """A YOLO set of eight pictures."""
    Path("people").mkdir()
    x, y, width, height = np.array(ASTRONAUT_FACE) / 512
    for side in range(160, 400, 30):
        small = cv2.resize(astronaut, (side, side), interpolation=cv2.INTER_AREA)
        cv2.imwrite(f"people/{side}.jpg", small)
        Path(f"people/{side}.txt").write_text(
            f"0 {x + width / 2} {y + height / 2} {width} {height}"
        )


def test_the_documented_refit_cuts_false_alarms_and_keeps_the_faces(people, server):
    walls = [samples.coffee()[..., ::-1], samples.rocket()[..., ::-1]]
    write_cartoons(Path("empty"), walls, 24, 0)
    write_cartoons(Path("empty-later"), walls, 30, 1)
    train, *others = re.search(r"```sh\n(.*?)```", PAGE.read_text("utf-8"), re.S)[1].splitlines()
    Path("torch.py").write_text("raise ImportError('a refit must not need PyTorch')")
    run = facecue(*shlex.split(train)[1:], "--trust-labels")
    assert run.returncode == 0 and "24 pictures" in run.stderr and "fitting" in run.stderr

    before, after, detect = (shlex.split(line)[1:] for line in others)
    printed = [facecue(*command).stdout for command in (before, after)]
    figures = [re.findall(r"at the threshold +(\S+) +(\d+)", text) for text in printed]
    alarms = [int(on_site[1]) for on_site, _ in figures]
    assert alarms[0] >= 10 and alarms[1] <= alarms[0] / 2, alarms
    assert [on_people[0] for _, on_people in figures] == ["1.000", "1.000"]
    assert Path("before.html").exists() and Path("after.html").exists()

    remote = "--server", server.address
    assert facecue(*after, *remote, "--no-report").stdout == printed[1]
    found = facecue(*detect, *remote).stdout
    assert found == facecue(*detect).stdout and found.count("frontal") >= 8


def test_a_refit_takes_folders_of_crops(astronaut):
    x, y, width, height = ASTRONAUT_FACE
    for kind in "faces", "non_faces":
        Path("crops", kind).mkdir(parents=True)
    for n in range(12):
        face = astronaut[y + 12 + n // 2 : y + height, x - n // 4 : x + width + n // 4]
        cv2.imwrite(f"crops/faces/{n}.png", face)
        cv2.imwrite(f"crops/non_faces/{n}.png", astronaut[350:430, 30 * n : 30 * n + 80])
    assert main(["train", "crops", "--out", "m"]) == 0
    manifest = json.loads(Path("m/manifest.json").read_bytes())
    assert (manifest["profile"], manifest["data"][-1]["name"]) == ("fast", "crops")
    faces = Detector(model="m", min_face=50).detect(astronaut[:256, 96:352])
    assert overlap(faces[0].box, (x - 96, y, width, height)) > 0.3


@pytest.mark.parametrize("labels", [None, "", "0 0.5 0.6 0.9 0.8"])
def test_faces_without_boxes_are_not_learnt_as_false_alarms(people, capsys, labels):
    for file in Path("people").glob("*.txt"):
        file.unlink() if labels is None else file.write_text(labels)
    assert main(["train", "people", "--out", "m"]) == 1
    assert "--trust-labels" in capsys.readouterr().err and not Path("m").exists()


def test_training_stops_early_on_a_bad_destination_or_label(people, capsys):
    assert main(["train", "people", "--out", "people"]) == 1
    assert "no part of a model" in capsys.readouterr().err
    Path("people/160.txt").write_text("0 40 25 40 30")
    assert main(["train", "people", "--out", "m"]) == 1
    assert "160.txt, line 1" in capsys.readouterr().err


def test_a_picture_that_cannot_be_read_stops_an_evaluation(people):
    Path("people/160.jpg").write_bytes(Path("people/160.jpg").read_bytes()[:3000])
    run = facecue("evaluate", "people")
    assert run.returncode == 1 and "160.jpg is truncated" in run.stderr


@pytest.fixture
def known():
    """Four faces, found at 0.9, 0.6, 0.3 and never; false alarms at 0.8 and 0.4."""
    yaws_and_groups = (0, "day"), (40, "day"), (-10, "$night"), (80, "$night")
    labels = [
        Label((100 * n, 0, 50, 50), False, yaw, group)
        for n, (yaw, group) in enumerate(yaws_and_groups)
    ]
    faces = [
        Face((0, 0, 50, 50), 0.9, "frontal", 4),
        Face((0, 200, 50, 50), 0.8),
        Face((100, 0, 50, 50), 0.6, "profile", 70),
        Face((0, 300, 50, 50), 0.4),
        Face((200, 0, 50, 50), 0.3, "frontal", 0),
    ]
    return Evaluation("known", [Judged.of(Sample.of(Path("a"), labels), faces)], 0.5, [0, 1, 2])


def test_the_figures_of_a_known_case(known):
    recall, precision, views, groups = (table.rows[1:] for table in known.tables())
    assert precision == [["AP at IoU 0.5", f"{(1 + 2 / 3 + 3 / 5) / 4:.3f}"]]
    assert [row[1:] for row in recall] == [
        ["0.500", "1", "0.500000"],
        ["0.250", "0", "0.800001"],
        ["0.500", "1", "0.400001"],
        ["0.750", "2", "0.000000"],
    ]
    assert views == [
        ["frontal", "2", "0.500", "1.000", "4.0°"],
        ["half-profile", "1", "1.000", "0.000", "30.0°"],
        ["profile", "1", "0.000", "-", "-"],
        ["all", "4", "0.500", "0.500", "17.0°"],
    ]
    assert groups == [["$night", "2", "0.000"], ["day", "2", "1.000"]]
    assert [face.number for face in known.misses()] == [3, 2]
    assert [face.score for _, face in known.false_alarms()] == [0.8]


def test_curves_are_drawn_by_view_and_by_group(known):
    words = {title: set(ElementTree.XML(svg).itertext()) for title, svg in plots(known).items()}
    assert "recall" in words["ROC"] and "half-profile" in words["ROC by view"]
    assert {"$night", "day"} <= words["ROC by group"]


def test_the_report_stands_alone_and_shows_labels_as_text(people):
    """The one label is in the wrong place, which makes a miss and a false alarm."""
    shutil.copy("people/370.jpg", "a&amp;b.jpg")
    face = {"image_id": 1, "bbox": [20, 250, 60, 60], "group": "<script>"}
    coco = {"images": [{"id": 1, "file_name": "a&amp;b.jpg"}], "annotations": [face]}
    Path("labels.json").write_text(json.dumps(coco))
    assert facecue("evaluate", "labels.json").returncode == 0

    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(Path("facecue-report.html").read_text("utf-8"))
    assert {"<script>", "a&amp;b.jpg", "Worst misses ", "Worst false alarms "} <= set(texts)
    assert "script" not in dict(tags)
    sources = [attributes["src"].partition(";")[0] for tag, attributes in tags if tag == "img"]
    assert set(sources) == {"data:image/svg+xml", "data:image/jpeg"} and len(sources) >= 4


def test_the_report_records_its_settings_and_works_on_a_phone(people, page):  # noqa: F811
    face = {"image_id": 1, "bbox": [20, 250, 60, 60], "group": "a long name for a group", "yaw": 0}
    coco = {"images": [{"id": 1, "file_name": "people/370.jpg"}], "annotations": [face]}
    Path("labels.json").write_text(json.dumps(coco))
    assert facecue("evaluate", "labels.json", "--rotated", "--min-face", 33).returncode == 0
    page.set_viewport_size({"width": 320, "height": 700})
    page.goto(Path("facecue-report.html").absolute().as_uri())
    assert "33 px and up, at any roll" in page.inner_text("dl")
    lines = """cells => cells.map(cell => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return range.getClientRects().length;
    })"""
    assert set(page.eval_on_selector_all("td + td", lines)) == {1}
    crop = page.locator(".misses img")
    small = crop.bounding_box()["width"]
    crop.click()
    assert crop.bounding_box()["width"] > 2 * small
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
