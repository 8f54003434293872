"""The papers' models that 0.1.0 stored give, for the same targets, the faces that they gave."""

import subprocess
from pathlib import Path

import cv2
import pytest

from facecue import Detector

RELEASED = "92ee2f5:common/facecue_common/models"
#: The options that give 0.1.0's targets, and the boxes and scores that it finds with them.
FOUND = {
    "thesis": ({"targets": 50}, {(182, 66, 86, 110): 0.9845, (61, 399, 23, 29): 0.1802}),
    "multiview": ({}, {(62, 403, 19, 25): 0.9959, (187, 71, 78, 100): 0.9897}),
}


@pytest.mark.parametrize("profile", FOUND)
def test_a_released_model_finds_the_same_faces(profile, astronaut, tmp_path):
    for name in "manifest.json", "arrays.npz":
        command = ["git", "show", f"{RELEASED}/{profile}/{name}"]
        shown = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True)
        if shown.returncode:
            pytest.skip("the released model is in the repository's history, which is not here")
        (tmp_path / name).write_bytes(shown.stdout)
    picture, (options, expected) = astronaut.copy(), FOUND[profile]
    picture[384:, :128] = cv2.blur(astronaut[::4, ::-4], (3, 3))
    faces = Detector(model=tmp_path, options=options, threshold=0).detect(picture)[:2]
    assert {face.box: face.score for face in faces} == pytest.approx(expected, abs=2e-4)
