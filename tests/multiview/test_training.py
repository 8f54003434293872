import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from skimage import data as pictures

from facecue import Detector, InputError
from facecue_common.model_files import load_model
from facecue_training.datasets import Crops, Dataset, Sample
from facecue_training.labels.sample import Label
from facecue_training.multiview.examples import cut_faces
from facecue_training.multiview.thirds import Third
from facecue_training.recipes import TrainingJob, train
from support import ASTRONAUT_FACE, facecue, overlap

CAT_FACE = (115, 40, 260, 250)


def shrunk(image, zoom):
    return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)


def write_yolo(folder, image, box, zooms):
    x, y, width, height = np.divide(box, image.shape[1::-1] * 2)
    for number, zoom in enumerate(zooms):
        cv2.imwrite(str(folder / f"{number}.png"), shrunk(image, zoom))
        (folder / f"{number}.txt").write_text(
            f"0 {x + width / 2} {y + height / 2} {width} {height}"
        )


def write_coco(folder, image, box, zooms):
    images, annotations = [], []
    for number, zoom in enumerate(zooms):
        small = shrunk(image, zoom)
        cv2.imwrite(str(folder / f"{number}.png"), small)
        height, width = small.shape[:2]
        images.append(
            {"id": number, "file_name": f"{number}.png", "width": width, "height": height}
        )
        bbox = np.multiply(box, zoom).tolist()
        annotations.append({"id": number, "image_id": number, "category_id": 1, "bbox": bbox})
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "face"}]}
    (folder / "labels.json").write_text(json.dumps(coco))


def write_crops(folder, image, box, zooms):
    x, y, width, height = box
    rng, half = np.random.default_rng(0), int(0.57 * height)
    face = cv2.getRectSubPix(image, (2 * half, 2 * half), (x + width / 2, y + height / 2))
    scenes = [
        cv2.cvtColor(scene(), cv2.COLOR_RGB2BGR) for scene in (pictures.coffee, pictures.rocket)
    ]
    others = [
        scenes[number % 2][top : top + side, left : left + side]
        for number, (top, left, side) in enumerate(rng.integers(20, 190, (150, 3)))
    ]
    for name, crops in (("faces", [shrunk(face, zoom) for zoom in zooms]), ("non_faces", others)):
        (folder / name).mkdir()
        for number, crop in enumerate(crops):
            cv2.imwrite(str(folder / name / f"{number}.png"), crop)


def trained(tmp_path, write, image, box, zooms, **job):
    (folder := tmp_path / "set").mkdir()
    write(folder, image, box, zooms)
    return train("multiview", TrainingJob([folder], **job), tmp_path / "model")


def score_at(model, image, box):
    faces = Detector("multiview", model=model, threshold=0).detect(image)
    return max((face.score for face in faces if overlap(face.box, box) > 0.4), default=0)


@pytest.mark.parametrize("write", [write_yolo, write_crops])
def test_a_model_learnt_from_scratch_finds_its_face(write, astronaut, tmp_path):
    zooms = np.linspace(0.2, 0.26, 24)
    trained(tmp_path, write, astronaut, ASTRONAUT_FACE, zooms, from_scratch=True)
    face = Detector(model=tmp_path / "model").detect(shrunk(astronaut, 0.3))[0]
    assert overlap(face.box, np.multiply(ASTRONAUT_FACE, 0.3)) > 0.6


@pytest.mark.parametrize("write", [write_coco, write_crops])
def test_a_refit_learns_a_new_face_and_keeps_the_old(write, astronaut, tmp_path):
    cat = cv2.cvtColor(pictures.chelsea(), cv2.COLOR_RGB2BGR)
    model = trained(tmp_path, write, cat, CAT_FACE, np.linspace(0.12, 0.2, 12))
    seen = shrunk(cat, 0.25), np.multiply(CAT_FACE, 0.25)
    assert score_at(None, *seen) < model.threshold < score_at(model, *seen)
    assert score_at(model, astronaut, ASTRONAUT_FACE) > model.threshold
    assert model.data[-1]["name"] == "set" and len(model.data) > 1


def test_a_refit_unlearns_false_alarms_and_keeps_faces(astronaut, tmp_path):
    (folder := tmp_path / "scenes").mkdir()
    for number, zoom in enumerate(np.linspace(0.4, 0.6, 6)):
        cv2.imwrite(str(folder / f"{number}.png"), shrunk(pictures.coins(), zoom))
    run = facecue("train", folder, "--profile", "multiview", "--out", tmp_path / "model")
    assert run.returncode == 0, run.stderr
    model = load_model(tmp_path / "model")
    before, after = (
        sum(
            face.score
            for face in Detector("multiview", model=one, threshold=0).detect(folder / "3.png")
        )
        for one in (None, model)
    )
    assert after < before / 2
    assert score_at(model, astronaut, ASTRONAUT_FACE) > model.threshold


def test_too_few_faces_are_refused(astronaut, tmp_path):
    with pytest.raises(InputError, match="add faces"):
        trained(tmp_path, write_yolo, astronaut, ASTRONAUT_FACE, [0.3] * 3, from_scratch=True)
    assert not (tmp_path / "model").exists()


def test_the_thirds_share_out_every_picture_and_crop():
    samples = [Sample.of(Path(f"{number}.jpg")) for number in range(3000)]
    whole = Dataset("", samples, Crops(list(range(30)), []))
    thirds = [third.of([whole])[0] for third in Third]
    assert sorted(s.path for one in thirds for s in one.samples) == sorted(s.path for s in samples)
    assert all(900 < len(one.samples) < 1100 for one in thirds)
    assert sorted(crop for one in thirds for crop in one.crops.faces) == whole.crops.faces


def test_yaw_names_the_view_and_faces_turned_left_are_flipped(tmp_path):
    cv2.imwrite(str(tmp_path / "ramp.png"), np.tile(np.arange(200, dtype=np.uint8), (200, 1)))
    labels = [Label((50 + n, 50, 40, 50), yaw=yaw) for n, yaw in enumerate((5, -40, 80))]
    ramp = Dataset("", [Sample.of(tmp_path / "ramp.png", labels)])
    faces = cut_faces([ramp], 1, np.random.default_rng(0))
    assert faces.views.tolist() == [0, 1, 2]
    assert (faces.windows[:, 0, 0, 0] < faces.windows[:, 0, 0, -1]).tolist() == [True, False, True]
