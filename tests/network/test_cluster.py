"""`--cluster` on a real Dask cluster, with workers in processes of their own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

from facecue import ServerError
from facecue.run.sources import find_sources
from serving import eventually
from support import FACECUE, facecue

distributed = pytest.importorskip("distributed")


def local_cluster(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"allowed_failures": 1, "dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="module")
def cluster():
    # Or a worker that is slow to restart would be given up.
    patient = {"distributed.deploy.lost-worker-timeout": "1h"}
    with pytest.importorskip("dask").config.set(patient), local_cluster(2) as running:
        yield running


def test_a_worker_lost_midway_changes_nothing(cluster, photos, tmp_path):
    for number in range(6):
        shutil.copytree(photos, tmp_path / "archive" / str(number))
    (tmp_path / "archive" / "3" / "broken.jpg").write_bytes(b"")
    arguments = ["detect", "archive", "--format=jsonl"]
    expected = facecue(*arguments, cwd=tmp_path).stdout
    with subprocess.Popen(
        [*FACECUE, *arguments, "--out=out", "--cluster", cluster.scheduler_address],
        stdout=subprocess.PIPE,
        text=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
    ) as run:
        first = run.stdout.readline()
        workers = list(cluster.scheduler.workers.values())
        eventually(lambda: any(worker.processing for worker in workers))
        psutil.Process(max(workers, key=lambda worker: len(worker.processing)).pid).kill()
        output = first + run.stdout.read()
    assert not set(workers) <= set(cluster.scheduler.workers.values())
    assert output == expected and run.returncode == 1
    assert sum(bool(json.loads(line).get("faces")) for line in output.splitlines()) == 240
    assert len(list((tmp_path / "out").rglob("*.jpg"))) == 240


def test_a_picture_that_kills_workers_is_found_and_skipped(cluster, photos):
    from facecue.run.cluster import run_on_cluster

    def handler(detector):
        def handle(source, image):
            return os._exit(9) if Path(source.location).stem == "01" else detector.detect(image)

        return handle

    sources = find_sources([str(photos)]).sources[:3]
    results = list(run_on_cluster(cluster.scheduler_address, sources, {}, handler))
    assert [len(result.faces) for result in results[::2]] == [1, 1]
    assert "01.jpg brought down" in results[1].error


def test_a_cluster_without_workers_is_an_error_in_the_end(photos):
    from facecue.run.cluster import run_on_cluster

    sources = find_sources([str(photos)]).sources
    with local_cluster(0) as empty, pytest.raises(ServerError, match="no workers for 1 s"):
        list(run_on_cluster(empty.scheduler_address, sources, {}, lambda _: None, patience=1))
