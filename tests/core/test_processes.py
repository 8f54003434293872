"""A detector in other processes: pickled, and inherited through a fork."""

import multiprocessing
import pickle
import shutil
import subprocess
import sys

import cv2
import pytest

from facecue import Detector
from facecue_common.model_files import SHIPPED
from facecue_server.hosting import AttentionServer
from footage import walk
from serving import Served

forks = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")

_START = """
import multiprocessing, os, signal, sys, cv2
from facecue import Detector, ServerError
signal.alarm(100)
server, *paths = sys.argv[1:]
detector = Detector(server=server or None, threads=2)
expected = [detector.detect(path) for path in paths]
assert all(expected)
"""


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    return [
        path
        for number, frame in enumerate(walk(4))
        if cv2.imwrite(path := str(folder / f"{number}.png"), frame)
    ]


@pytest.fixture(scope="module")
def served():
    with Served() as running:
        yield running.string


def run(script, paths, server=""):
    command = [sys.executable, "-c", _START + script, server, *paths]
    done = subprocess.run(command, capture_output=True, text=True, timeout=110)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_pickled_detector_keeps_its_settings_and_its_model(astronaut, tmp_path):
    model = shutil.copytree(SHIPPED / "fast", tmp_path / "model")
    made = Detector(model=model, threshold=0, min_face=30, rgb=True, options={"min_saliency": -3})
    expected = made.detect(astronaut)
    assert expected != Detector(threshold=0).detect(astronaut)
    pickled = pickle.dumps(made)
    shutil.rmtree(model)
    assert pickle.loads(pickled).detect(astronaut) == expected


def test_a_shipped_model_travels_by_name(detector):
    assert len(pickle.dumps(detector)) < 1000


def test_unpickling_needs_no_server():
    with AttentionServer("127.0.0.1:0") as server, Detector(server=server.address) as remote:
        pickled = pickle.dumps(remote)
    pickle.loads(pickled).close()


def test_copies_that_nobody_closes_do_not_fill_the_server(paths):
    with Served("--max-streams", 4) as server, Detector(server=server.string) as remote:
        pickled, expected = pickle.dumps(remote), remote.detect(paths[0])
        assert all(pickle.loads(pickled).detect(paths[0]) == expected for _ in range(12))


@pytest.mark.parametrize(
    ("start", "remote"), [pytest.param("fork", False, marks=forks), ("spawn", True)]
)
def test_a_pool_maps_detect(paths, served, start, remote):
    script = f"""
with multiprocessing.get_context({start!r}).Pool(2) as pool:
    assert pool.map(detector.detect, paths) == expected
"""
    run(script, paths, served if remote else "")


@forks
def test_a_fork_detects_and_ends_though_the_parent_had_compute_threads(paths):
    script = """
large = cv2.resize(cv2.imread(paths[0]), None, fx=12, fy=12)
faces = detector.detect(large)
if not (child := os.fork()):
    signal.alarm(60)
    assert detector.detect(large) == faces and list(detector.detect_many(paths)) == expected
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
"""
    run(script, paths)


@forks
def test_with_a_server_a_fork_is_told_what_to_do_and_the_parent_goes_on(paths, served):
    script = """
with multiprocessing.get_context("fork").Pool(1) as pool:
    try:
        pool.map(detector.detect, paths)
    except ServerError as error:
        print(error, flush=True)
if not (child := os.fork()):
    signal.alarm(60)
    for use in detector.detect, detector.track, lambda _: Detector(server=server):
        try:
            use(paths[0])
        except ServerError as error:
            print(error, flush=True)
    detector.close()
    assert Detector().detect(paths[0]) == expected[0]
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
assert [detector.detect(path) for path in paths] == expected
"""
    assert run(script, paths, served).count('get_context("spawn")') == 4
