import csv
import io
import json
from pathlib import Path

import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from facecue import Face
from facecue.sinks.events import event_writer
from facecue.sinks.formats import FORMATS
from facecue.sinks.reports import Event, Failure, Result
from facecue_training.datasets import read_dataset
from support import facecue


@pytest.fixture
def photos(jpeg, portrait):
    Path("=1+1, née.jpg").write_bytes(jpeg)
    Path("empty.jpg").touch()
    cv2.imwrite("wall.png", portrait[:, 250:] // 64)


def written(kind, *results):
    with FORMATS[kind](text := io.StringIO()) as writer:
        for result in results:
            writer.write(result)
    return text.getvalue()


def test_csv_has_a_row_for_each_face_and_for_each_picture_without(photos, plain_face):
    run = facecue("detect", ".", "--format", "csv", encoding="utf-8")
    face, failed, wall = csv.DictReader(io.StringIO(run.stdout))
    assert face["source"] == "'=1+1, née.jpg" and float(face["score"]) == plain_face.score
    assert tuple(int(face[name]) for name in ("x", "y", "width", "height")) == plain_face.box
    assert "is empty" in failed["error"]
    assert (wall["picture_width"], wall["x"], wall["error"]) == ("134", "", "")


@given(st.text('=+-@\t\r\n ;,"a', min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_no_name_becomes_a_formula_however_a_spreadsheet_splits_cells(name, separator):
    text = written("csv", Failure(name, name))
    assert len(list(csv.reader(io.StringIO(text)))) == 2
    for row in csv.reader(io.StringIO(text), delimiter=separator):
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)


def test_a_name_cannot_act_on_a_terminal():
    assert written("table", Result("a\x1b[2J\n.jpg", 1, 1)).endswith("a\\x1b[2J\\n.jpg\n")


def test_coco_loads_in_pycocotools_and_as_labels(photos, plain_face):
    Path("found.json").write_text(facecue("detect", ".", "--format", "coco").stdout)
    coco = COCO("found.json")
    assert [image["file_name"] for image in coco.imgs.values()] == ["=1+1, née.jpg", "wall.png"]
    [face] = coco.loadAnns(coco.getAnnIds(imgIds=1, catIds=coco.getCatIds("face")))
    assert (tuple(face["bbox"]), face["score"]) == (plain_face.box, plain_face.score)
    assert len(coco.loadRes([dict(face)]).anns) == 1
    boxes = [sample.boxes.tolist() for sample in read_dataset(Path("found.json")).samples]
    assert boxes == [[list(plain_face.box)], []]


def test_every_format_with_a_place_for_them_has_landmarks_and_roll():
    points = ((3.0, 4.5), (7.0, 4.0), (5.0, 6.0), (4.0, 8.0), (6.5, 8.0))
    face = Face((1, 2, 8, 9), 0.9, "frontal", -3.0, 7, points, 12.5)
    result, flat = Result("a", 20, 20, [face]), [value for point in points for value in point]
    assert Face.from_record(json.loads(written("jsonl", result))["faces"][0]) == face
    [annotation] = json.loads(written("coco", result))["annotations"]
    assert annotation["keypoints"] == [value for point in points for value in (*point, 2)]
    assert (annotation["num_keypoints"], annotation["roll"]) == (5, 12.5)

    events = {kind: io.StringIO() for kind in ("jsonl", "csv")}
    for kind, text in events.items():
        with event_writer(kind)(text) as writer:
            writer.write(Event("start", face, result))
    assert Face.from_record(json.loads(events["jsonl"].getvalue())) == face
    for text in written("csv", result), events["csv"].getvalue():
        header, row = csv.reader(io.StringIO(text))
        assert header[-12:-8] == ["error", "roll", "left_eye_x", "left_eye_y"]
        assert list(map(float, row[-11:])) == [12.5, *flat]
