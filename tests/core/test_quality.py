"""The shipped model against the research data, and on an older processor."""

import json
import platform
import shutil
import subprocess
import sys

import cv2
import pytest

from facecue import Detector
from facecue_training.datasets import read_dataset
from facecue_training.evaluation import Evaluation, judge


def evaluation(detector, data, name):
    judged = list(judge(Detector(threshold=0), read_dataset(data / "test" / name).samples))
    return Evaluation(name, judged, detector.pipeline.threshold)


def test_recall_on_fddb(detector, data):
    curve, threshold = evaluation(detector, data, "fddb").curve, detector.pipeline.threshold
    assert curve.recall_at(115) >= 0.93
    assert curve.recall(threshold) >= 0.92
    assert curve.false_positives(threshold) <= 0.15 * curve.pictures


def test_recall_on_mit_cmu(detector, data):
    assert evaluation(detector, data, "mit-cmu").curve.recall_at(10) >= 0.93


@pytest.mark.parametrize(
    ("name", "split", "least"), [("fairface", "by_group", 0.97), ("pointing04", "by_view", 0.98)]
)
def test_recall_in_each_group_and_view(detector, data, name, split, least):
    judged = evaluation(detector, data, name)
    parts = getattr(judged, split).values()
    assert len(parts) >= 3
    assert min(judged.curve_of(faces).recall(judged.threshold) for faces in parts) >= least


def test_yaw_is_near_the_measured_one(detector, data):
    faces = [face for face in evaluation(detector, data, "pointing04").labelled if face.hit]
    assert sum(abs(face.hit.yaw - face.yaw) for face in faces) / len(faces) <= 9


@pytest.mark.skipif(
    not shutil.which("qemu-x86_64") or platform.machine() != "x86_64", reason="needs qemu-user"
)
def test_a_processor_without_avx512_or_vnni_finds_the_same_faces(detector, astronaut, tmp_path):
    picture = cv2.hconcat([astronaut[:240, 120:340], astronaut[:240, 340:120:-1]])
    cv2.imwrite(str(tmp_path / "a.png"), picture)
    script = (
        "import json, sys, cv2; from facecue import Detector;"
        "assert not cv2.checkHardwareSupport(13);"  # CPU_AVX_512F
        "print(json.dumps([(*f.box, f.score) for f in Detector().detect(sys.argv[1])]))"
    )
    command = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", script, tmp_path / "a.png"]
    emulated = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    native = detector.detect(picture)
    assert len(native) == 2
    for (*box, score), face in zip(
        sorted(emulated), sorted(native, key=lambda f: f.box), strict=True
    ):
        assert box == pytest.approx(face.box, abs=1)
        assert score == pytest.approx(face.score, abs=0.002)
