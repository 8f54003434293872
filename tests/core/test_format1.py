"""Models that 0.1.0 stored give the faces that they gave."""

import io
import subprocess
import tarfile
from pathlib import Path

import cv2
import numpy as np
import pytest

from facecue import Detector
from facecue_server.hosting import AttentionServer

RELEASE, FOLDER = "92ee2f5", "common/facecue_common/models/fast"
#: Box, score and yaw of what 0.1.0 finds in the `group`, at a threshold of 0.
FACES = [
    ((179, 68, 92, 105), 0.998, 0.4),
    ((61, 400, 23, 28), 0.9974, -0.6),
    ((413, 421, 40, 56), 0.2528, -12.7),
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    command = ["git", "archive", f"{RELEASE}:{FOLDER}"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("the released model is in the repository's history, which is not here")
    folder = tmp_path_factory.mktemp("model")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        for file in files:
            (folder / file.name).write_bytes(files.extractfile(file).read())
    return folder


@pytest.fixture(scope="module")
def group(astronaut):
    picture = astronaut.copy()
    picture[384:, :128] = cv2.blur(astronaut[::4, ::-4], (3, 3))
    return picture


def summary(faces):
    return [(face.box, round(face.score, 4), face.yaw) for face in faces]


def test_it_finds_the_same_faces_alone_and_with_a_server(model, group):
    assert summary(Detector(model=model, threshold=0).detect(group)) == FACES
    with (
        AttentionServer("127.0.0.1:0", model) as server,
        Detector(model=model, threshold=0, server=server.address) as detector,
    ):
        assert summary(detector.detect(group)) == FACES


def test_it_has_no_landmarks(model, group):
    assert Detector(model=model).detect(group)[0].landmarks is None


def test_it_finds_a_face_at_each_quarter_turn(model, astronaut):
    detector, picture = Detector(model=model, rotated=True), astronaut[:240, 100:400]
    (x, y, width, height), yaw = (face := detector.detect(picture)[0]).box, face.yaw
    for _ in range(3):
        x, y, width, height = y, picture.shape[1] - x - width, height, width
        picture = np.rot90(picture)
        assert [(f.box, f.yaw) for f in detector.detect(picture)] == [((x, y, width, height), yaw)]
