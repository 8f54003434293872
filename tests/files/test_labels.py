"""Ordinary variants of a label file read the same, or get a message that names the cause."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from facecue import InputError, SettingError
from facecue_training.datasets import read_dataset, read_datasets

BOXES = {"a.jpg": [[20, 10, 40, 30], [100, 50, 50, 40]], "née b.png": []}
YOLO = "0 0.2 0.25 0.2 0.3\n0 0.625 0.7 0.25 0.4\n"


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def pictures(folder, names=BOXES, shape=(100, 200)):
    for name in names:
        write(f"{folder}/{name}", cv2.imencode(".png", np.zeros(shape, np.uint8))[1].tobytes())


def boxes_in(path):
    return {s.path.name: s.boxes.round(6).tolist() for s in read_dataset(Path(path)).samples}


def coco(image=None, box=None, **whole):
    """A label file, with changes to its first image, its first annotation, or its top level."""
    images = [{"id": i, "file_name": n, "width": 200, "height": 100} for i, n in enumerate(BOXES)]
    annotations = [{"image_id": 0, "category_id": 1, "bbox": box} for box in BOXES["a.jpg"]]
    images[0] |= image or {}
    annotations[0] |= box or {}
    content = {"images": images, "annotations": annotations}
    return json.dumps(content | {"categories": [{"id": 1, "name": "face"}]} | whole)


def with_boxes(*boxes):
    return coco(annotations=[{"image_id": 0, "bbox": box} for box in boxes])


@pytest.fixture(autouse=True)
def images(in_own_folder):
    pictures("set/images")


COCO_VARIANTS = {
    "plain": coco(),
    "BOM": "\ufeff" + coco(),
    "UTF-16": coco().encode("utf-16"),
    "decomposed accents": coco().replace("\\u00e9", "e\\u0301"),
    "Windows path": coco({"file_name": r"C:\Users\me\images\A.JPG"}),
    "relative path": coco({"file_name": "images/a.jpg"}),
    "no size": coco({"width": 0, "height": None}),
    "numbers as text": coco({"id": "0", "width": "200"}, {"bbox": ["20", "10", "40.0", "30"]}),
    "ids as floats": coco(box={"image_id": 0.0, "category_id": 1.0}),
    "empty fields": coco(box={"iscrowd": None, "yaw": "", "keypoints": [], "group": None}),
    "no categories": coco(categories=[]),
    "one class of any name": coco(categories=[{"id": 1, "name": "Gesicht"}]),
    "Roboflow's classes": coco(categories=[{"id": 0, "name": "faces"}, {"id": 1, "name": "Face"}]),
    "Roboflow's parent of one class": coco(
        categories=[{"id": 0, "name": "faces"}, {"id": 1, "name": "man", "supercategory": "faces"}]
    ),
    "one class in use": coco(categories=[{"id": 0, "name": "cat"}, {"id": 1, "name": "head"}]),
    "outline without a box": coco(box={"bbox": [], "segmentation": [[20, 10, 60, 20], [30, 40]]}),
    "stray click and repeat": with_boxes(*BOXES["a.jpg"] * 2, [5, 5, 0, 0]),
}


@pytest.mark.parametrize("variant", COCO_VARIANTS)
def test_coco_variants(variant):
    write("set/labels.json", COCO_VARIANTS[variant])
    assert boxes_in("set") == BOXES


@pytest.mark.parametrize("place", ["images/_annotations.coco.json", "annotations/instances.json"])
def test_coco_layouts(place):
    write(f"set/{place}", coco())
    assert boxes_in("set") == boxes_in(f"set/{place}") == BOXES


def test_cocos_extra_fields_and_other_classes():
    classes = [{"id": 1, "name": "car"}, {"id": 2, "name": "face"}]
    face = {"category_id": 2, "iscrowd": "1", "attributes": {"yaw": -30, "group": "night"}}
    write("set/labels.json", coco(box=face, categories=classes))
    sample = read_dataset(Path("set")).samples[0]
    assert sample.boxes.tolist() == BOXES["a.jpg"][:1]
    assert (*sample.ignored, *sample.yaws, *sample.groups) == (True, -30, "night")


COCO_FAULTS = {
    "not valid JSON.*line 1": coco()[:-1],
    "save it as UTF-8": coco().replace("\\u00e9", "é").encode("cp1252"),
    '"images" must be a list': "[]",
    '"annotations" must be a list': coco(annotations=None),
    "image 1: there is no picture 'c.jpg'": coco({"file_name": "c.jpg"}),
    "image 2: its id, 1, is that of an earlier": coco({"id": 1}),
    "before its EXIF rotation": coco({"width": 100, "height": 200}),
    "at another size": coco({"width": 400, "height": 200}),
    "annotation 1: no image has the id 9": coco(box={"image_id": 9}),
    r"must be \[x, y, width, height\]": coco(box={"bbox": [1, 2, 3]}),
    '"1,5", which is not a number': coco(box={"bbox": ["1,5", 2, 3, 4]}),
    "negative width": coco(box={"bbox": [50, 50, -9, 9]}),
    "outside its picture": coco(box={"bbox": [250, 10, 9, 9]}),
    'boxes of car, and none is named "face"': coco(
        categories=[{"id": 0, "name": "face"}, {"id": 1, "name": "car"}]
    ),
    "fractions": with_boxes([0.1, 0.1, 0.2, 0.3]),
    "two corners": with_boxes([20, 10, 60, 40], [150, 50, 190, 90]),
    'none is named "face"': coco(box={"category_id": 2}, categories=[]),
}


@pytest.mark.parametrize("message", COCO_FAULTS)
def test_coco_faults(message):
    write("set/labels.json", COCO_FAULTS[message])
    with pytest.raises(InputError, match=f"labels.json.*{message}"):
        read_dataset(Path("set"))


SCALARS = st.none() | st.floats() | st.integers() | st.text("1.,-/ e", max_size=4)


@given(
    st.sampled_from(["id", "file_name", "width", "image_id", "category_id", "bbox", "yaw"]),
    SCALARS | st.lists(SCALARS, min_size=4, max_size=4),
)
def test_any_value_in_a_coco_field_is_read_or_named(field, value):
    write("set/labels.json", coco({field: value}, {field: value}))
    try:
        assert boxes_in("set").keys() == BOXES.keys()
    except InputError as error:
        assert "labels.json" in str(error)


YOLO_VARIANTS = {
    "plain": YOLO,
    "Notepad": "\ufeff" + YOLO.replace("\n", "\r\n").rstrip(),
    "blank lines and comments": "# faces\n\n" + YOLO.replace("\n", "  \n\n"),
    "tabs": YOLO.replace(" ", "\t"),
    "commas": YOLO.replace(" ", ","),
    "decimal commas": YOLO.replace(".", ","),
    "semicolons": YOLO.replace(".", ",").replace(" ", ";"),
    "savetxt": YOLO.replace("0 0.", "0.000e+00 0."),
    "scores": YOLO.replace("\n", " 0.9\n"),
    "landmarks": YOLO.replace("\n", " -1" * 10 + "\n"),
}


@pytest.mark.parametrize("variant", YOLO_VARIANTS)
def test_yolo_variants(variant):
    write("set/labels/a.txt", YOLO_VARIANTS[variant])
    assert boxes_in("set") == boxes_in("set/images") == BOXES


@pytest.mark.parametrize(
    ("file", "names"),
    [
        ("data.yaml", "names: [face, car]"),
        ("My Faces.YML", "download: !sh x\nnames: {0: face, 1: no}"),
        ("wider.yaml", "names: [face, car]".encode("utf-16")),
        ("images/classes.txt", "face\ncar\n"),
        ("images/_darknet.labels", "face\ncar"),
    ],
)
def test_yolo_beside_its_pictures_with_other_classes(file, names):
    write("set/images/a.TXT", YOLO + "1 0.5 0.5 0.1 0.1")
    write(f"set/{file}", names)
    write("set/other.yaml", "{{ not: yaml")
    assert boxes_in("set") == BOXES


@given(
    st.integers(3, 40), st.floats(0.3, 0.7), st.floats(0.02, 0.29), st.floats(0, 7), st.booleans()
)
@example(7, 0.5, 0.05, 0, False)
@example(9, 0.5, 0.05, 0, True)
def test_a_polygon_of_any_length_gives_its_bounds(count, centre, radius, start, scored):
    angles = start + np.linspace(0, 2 * np.pi, count, endpoint=False)
    points = centre + radius * np.c_[np.cos(angles), np.sin(angles)]
    write("set/labels/a.txt", " ".join(map(str, [0, *points.flat, *[0.9] * scored])))
    (left, top), (right, bottom) = points.min(0) * (200, 100), points.max(0) * (200, 100)
    assert np.allclose(boxes_in("set")["a.jpg"], [[left, top, right - left, bottom - top]])


@pytest.mark.parametrize("visibility", ["", " 2", " 0.9"])
def test_five_landmarks_are_not_a_polygon(visibility):
    points = [(0.16, 0.2), (0.24, 0.2), (0.2, 0.26), (0.17, 0.32), (0.23, 0.32)]
    tail = "".join(f" {x} {y}{visibility}" for x, y in points)
    write("set/labels/a.txt", YOLO.replace("\n", tail + "\n", 1))
    assert boxes_in("set") == BOXES
    landmarks = read_dataset(Path("set")).samples[0].landmarks
    assert np.allclose(landmarks[0], np.multiply(points, (200, 100)))


def test_keypoints_that_the_yaml_file_declares_are_not_a_polygon():
    write("set/labels/a.txt", YOLO.replace("\n", " 0.3 0.4" * 68 + "\n"))
    write("set/pose.yaml", "names: [face]\nkpt_shape: [68, 2]")
    assert boxes_in("set") == BOXES


def test_the_user_names_the_classes():
    write("set/labels/a.txt", YOLO.replace("0 0.6", "1 0.6") + "2 0.5 0.5 0.1 0.1")
    write("set/masks.yaml", "names: [With Mask, without, car]")
    with pytest.raises(InputError, match=r"With Mask, car, without.*--face-class"):
        read_dataset(Path("set"))
    for names in ["with mask", "without"], ["0", "1"]:
        [dataset] = read_datasets([Path("set")], names)
        assert dataset.samples[0].boxes.round(6).tolist() == BOXES["a.jpg"]
    with pytest.raises(SettingError, match="no class is named 'witout'"):
        read_datasets([Path("set")], ["with mask", "witout"])
    write("set/traffic.yaml", "names: [bus, van, car]")
    with pytest.raises(InputError, match="name different classes"):
        read_dataset(Path("set"))


def test_a_yolo_split():
    pictures("splits/images/val")
    write("splits/labels/val/a.txt", YOLO.replace("0 0.", "1 0."))
    write("splits/data.yaml", "names:\n  0: car\n  1: face\n")
    assert boxes_in("splits/images/val") == BOXES


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("labels/a.txt", "class x y w h\n" + YOLO, "a.txt, line 1: expected a class number"),
        ("labels/a.txt", YOLO + "0 40 25 40 30", "line 3: a box is four fractions"),
        ("labels/a.txt", YOLO.encode("utf-16"), "save it as UTF-8"),
        ("labels/a.txt", YOLO + "1 .5 .5 .1 .1", 'none is named "face"'),
        ("labels/a.jpg.txt", YOLO, "looks like labels"),
        ("Annotations/a.xml", "<annotation/>", "looks like labels"),
        ("boxes.csv", "a.jpg,1,2,3,4", "looks like labels"),
    ],
)
def test_other_faults(file, content, message):
    write(f"set/{file}", content)
    with pytest.raises(InputError, match=message):
        read_dataset(Path("set"))


def test_labelled_pictures_never_pass_as_faceless():
    write("set/labels.json", coco())
    with pytest.raises(InputError, match="seems to label it"):
        read_dataset(Path("set/images"))
    shutil.move("set/labels.json", "set/train.json")
    write("set/val.json", coco())
    with pytest.raises(InputError, match="several label files"):
        read_dataset(Path("set"))
    write("set/labels/a.txt", YOLO)
    write("set/labels/nee b.txt", YOLO)
    with pytest.raises(InputError, match="labels no picture"):
        read_dataset(Path("set"))


@pytest.mark.parametrize(("faces", "others"), [("faces", "non_faces"), ("Pos", "negatives")])
def test_crops_with_scenes_among_the_non_faces(faces, others):
    pictures(f"crops/{faces}", shape=(30, 24))
    pictures(f"crops/{others}", ["c.png"], (40, 40))
    pictures(f"crops/{others}", ["scene.png"], (240, 320))
    crops = read_dataset(Path("crops")).crops
    assert [crop.shape for crop in crops.faces + crops.non_faces] == [(30, 24), (30, 24), (40, 40)]
    assert boxes_in("crops") == {"scene.png": []}
    with pytest.raises(InputError, match="name the folder above"):
        read_dataset(Path("crops", faces))
    pictures("crops/maybe")
    with pytest.raises(InputError, match="in neither"):
        read_dataset(Path("crops"))


def test_crops_as_arrays():
    np.savez("good.npz", faces=np.ones((3, 19, 19), "u1"), non_faces=np.zeros((2, 19, 19), "u1"))
    assert read_dataset(Path("good.npz")).describe() == "3 face and 2 non-face crops"
    np.savez("bad.npz", faces=np.ones((3, 19, 19)), non_faces=[])
    with pytest.raises(InputError, match="must be uint8"):
        read_dataset(Path("bad.npz"))


@pytest.mark.parametrize("name", ["parent-category", "yolo-polygon"])
def test_real_exports(name):
    [boxes] = boxes_in(Path(__file__).parent / "cases" / name).values()
    assert np.allclose(boxes, [[85, 62, 90, 112]], atol=0.1)
