"""Landmarks, roll and the search at any roll, with both shipped network models."""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facecue import Detector, draw
from facecue_common.model_files import NETWORK_PROFILES

#: The astronaut's eyes, nose and mouth corners, model-labelled to within about 3 px.
POINTS = np.array([(204, 101), (247, 104), (225, 127), (202, 140), (245, 143)])
EYES, ROLL = 43, 4


@pytest.fixture(scope="module", params=NETWORK_PROFILES)
def profile(request):
    return request.param


@pytest.fixture(scope="module")
def rotated(profile):
    return Detector(profile, rotated=True)


def turned(astronaut, degrees):
    """The head, turned clockwise, and where its points then are."""
    matrix = cv2.getRotationMatrix2D((224, 120), -degrees, 1) - [(0, 0, 94), (0, 0, 0)]
    return cv2.warpAffine(astronaut, matrix, (260, 240)), POINTS @ matrix[:, :2].T + matrix[:, 2]


@settings(max_examples=15)
@given(st.integers(-180, 180))
def test_a_face_is_found_at_any_roll_with_its_landmarks(rotated, astronaut, degrees):
    picture, points = turned(astronaut, degrees)
    [face] = rotated.detect(picture)
    assert np.linalg.norm(face.landmarks - points, axis=1).mean() < 0.17 * EYES
    assert abs(math.remainder(face.roll - ROLL - degrees, 360)) < 8
    assert -180 <= face.roll <= 180
    assert face.view == "frontal"


def test_a_server_finds_the_same_rotated_faces(profile, rotated, astronaut, server):
    picture = turned(astronaut, 110)[0]
    with Detector(profile, rotated=True, server=server.address) as remote:
        assert remote.detect(picture) == rotated.detect(picture) != []


def test_a_track_follows_a_face_through_a_whole_turn(rotated, astronaut):
    angles = range(0, 360, 6)
    found = list(rotated.track([turned(astronaut, degrees)[0] for degrees in angles]))
    assert {face.track for faces in found for face in faces} == {1}
    assert sum(map(len, found)) >= 0.9 * len(angles)
    for degrees, faces in zip(angles, found, strict=True):
        assert all(abs(math.remainder(face.roll - ROLL - degrees, 360)) < 12 for face in faces)


def test_landmarks_jitter_less_in_a_track(detector, astronaut):
    rng, head = np.random.default_rng(0), astronaut[:240:2, 100:350:2]
    frames = [(head + rng.normal(0, 12, head.shape)).clip(0, 255).astype("u1") for _ in range(40)]

    def jitter(found):
        return np.abs(np.diff([faces[0].landmarks for faces in found], axis=0)).mean()

    assert jitter(detector.track(frames)) < 0.5 * jitter(map(detector.detect, frames))


def test_swapped_channels_lose_no_face(rotated, astronaut):
    assert len(rotated.detect(astronaut[..., ::-1])) == len(rotated.detect(astronaut)) == 1


def test_landmarks_are_drawn(detector, astronaut):
    [face] = detector.detect(astronaut)
    changed = (draw(astronaut, [face]) != astronaut).any(axis=2)
    assert all(changed[int(y), int(x)] for x, y in face.landmarks)
