import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import cv2
import pillow_heif
import pytest

from facecue import Face, FacecueError
from facecue.run.budget import Budget
from facecue.run.pictures import Batch, run_pictures
from facecue.run.sources import find_sources
from facecue_common.atomic import atomically
from support import FACECUE, facecue

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals or /dev/full")


@pytest.fixture
def photos(portrait):
    """Picture n is n rows shorter than the first."""
    Path("photos").mkdir()
    for number in range(40):
        cv2.imwrite(f"photos/{number:02}.jpg", portrait[: 288 - number])
    return Path("photos")


@pytest.fixture
def archive(jpeg):
    """So many that their results overfill a pipe: the run can't end until those are read."""
    Path("archive").mkdir()
    for number in range(400):
        Path("archive", f"{number:03}{'-' * 180}.jpg").write_bytes(jpeg)
    return "archive"


def records(run):
    return [json.loads(line) for line in run.stdout.splitlines()]


def files_in(folder):
    return sorted(p.relative_to(folder).as_posix() for p in Path(folder).rglob("[!.]*.*"))


def started(*arguments):
    """A run that has printed its first three results."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell starts background jobs with SIGINT ignored, which the command would inherit.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen([*FACECUE, *arguments], **pipes)
    signal.signal(signal.SIGINT, before)
    for _ in range(3):
        assert process.stdout.readline()
    return process


@pytest.mark.parametrize("fork", [False, pytest.param(True, marks=on_linux)])
def test_workers_share_the_work_and_keep_the_order(photos, fork):
    def handle(_, image):
        time.sleep(0.1 * (len(image) == 288))
        return [Face((os.getpid(), threading.get_ident(), 0, 0), 1)]

    results = list(run_pictures(find_sources(["photos"]).sources, handle, Batch(3, fork=fork)))
    assert [result.height for result in results] == list(range(288, 248, -1))
    assert len({result.faces[0].box for result in results}) > 1


def test_any_number_of_workers_gives_the_same_and_a_bad_file_stops_nothing(photos, server):
    (photos / "05.jpg").write_bytes((photos / "05.jpg").read_bytes()[:5000])
    (photos / "notes.txt").touch()
    one, three, remote = (
        facecue("detect", photos, "--format", "jsonl", *options)
        for options in (["--threads", 1], ["--threads", 3], ["--server", server.address])
    )
    assert one.stdout == three.stdout == remote.stdout
    assert [len(record.get("faces", [])) for record in records(three)] == [1] * 5 + [0] + [1] * 34
    assert "05.jpg is truncated" in records(three)[5]["error"]
    assert three.returncode == 1 and "skipped 1 " in three.stderr


def test_equal_names_get_outputs_of_their_own(portrait, jpeg):
    for name in "x/a.JPG", "x/a.png", "y/a.JPG":
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(jpeg)
    pillow_heif.from_bytes("BGR", (384, 288), portrait.tobytes()).save("x/a.HEIC")
    assert facecue("detect", "x", "y", "--out", "folders").returncode == 0
    assert files_in("folders") == ["x/a.HEIC.jpg", "x/a.JPG.jpg", "x/a.png.jpg", "y/a.JPG.jpg"]
    assert facecue("detect", "x/a.JPG", "y/a.JPG", "--out", "files").returncode == 0
    assert files_in("files") == ["a.JPG.jpg", "a~2.JPG.jpg"]


def test_outputs_are_not_read_back_even_by_another_command(photos):
    first = facecue("detect", photos, "--out", photos / "out", "--format", "jsonl")
    assert len(files_in(photos / "out")) == 40
    assert facecue("detect", photos, "--format", "jsonl").stdout == first.stdout
    assert len(find_sources(["photos/out"]).sources) == 40


@pytest.mark.parametrize(("out", "cause"), [("photos", "is an input"), ("mine", "not facecue's")])
def test_a_users_file_is_never_replaced(photos, out, cause):
    Path("mine").mkdir()
    Path("mine/39.jpg").write_text("mine")
    before = {path: path.read_bytes() for path in Path().rglob("*.jpg")}
    run = facecue("detect", photos, "--out", out)
    assert run.returncode == 1 and cause in run.stderr
    assert {path: path.read_bytes() for path in Path().rglob("*.jpg")} == before


def test_a_write_that_fails_keeps_the_earlier_file():
    Path("a.jpg").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), atomically(Path("a.jpg")) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


@on_linux
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_an_interrupted_run_resumes(archive, portrait, plain_face, how):
    command = "detect", archive, "--format", "jsonl", "--crops", "crops", "--threads", "2"
    process = started(*command)
    process.send_signal(getattr(signal, how))
    # This returns only when no worker is left to hold the pipes open.
    assert process.communicate(timeout=60)[1] == b""
    kept, redone = sorted(Path("crops").glob("[!.]*"))[:2]
    times = kept.stat().st_mtime_ns, redone.stat().st_mtime_ns
    cv2.imwrite(str(sorted(Path(archive).iterdir())[1]), portrait[:250])

    run = facecue(*command, "--resume")
    assert run.returncode == 0 and "earlier run" in run.stderr
    assert [record["height"] for record in records(run)] == [288, 250] + [288] * 398
    assert records(run)[0]["faces"] == records(run)[-1]["faces"] != []
    assert kept.stat().st_mtime_ns == times[0] and redone.stat().st_mtime_ns != times[1]
    assert len(files_in("crops")) == 400
    assert not files_in(os.environ["XDG_STATE_HOME"])


def test_resuming_retries_failures_and_needs_the_same_settings(photos, jpeg):
    (photos / "07.jpg").write_bytes(b"")
    assert facecue("detect", photos).returncode == 1
    (photos / "07.jpg").write_bytes(jpeg)
    assert "earlier run" not in facecue("detect", photos, "--resume", "--min-face", 40).stderr
    run = facecue("detect", photos, "--resume")
    assert run.returncode == 0 and "39 pictures" in run.stderr


@on_linux
def test_a_disk_that_takes_no_more_stops_the_run(photos):
    limited = ["sh", "-c", 'ulimit -f 16 && exec "$@"', "sh", *FACECUE]
    run = subprocess.run([*limited, "detect", photos, "--out", "out"], capture_output=True)
    assert run.returncode == 1 and run.stderr.count(b"\n") == 1
    assert b"can't write" in run.stderr and b"00.jpg: File too large" in run.stderr
    assert not list(Path("out").iterdir())
    with Path("/dev/full").open("w") as full:
        run = subprocess.run([*FACECUE, "detect", photos], stdout=full, stderr=subprocess.PIPE)
    assert (run.returncode, run.stderr) == (1, b"facecue: stopped: No space left on device\n")


@on_linux
@pytest.mark.parametrize("kind", ["table", "csv"])
def test_a_closed_pipe_ends_the_run_quietly(archive, kind):
    with started("detect", archive, "--format", kind) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


@on_linux
def test_a_worker_that_dies_is_an_error_and_not_a_hang(photos):
    sources = find_sources(["photos"]).sources
    with pytest.raises(FacecueError, match="--memory"):
        list(run_pictures(sources, lambda *_: os._exit(1), Batch(2, fork=True)))


@pytest.mark.parametrize(("megapixels", "together"), [(45, 2), (60, 1), (240, 1)])
def test_pictures_wait_for_their_share_of_the_budget(megapixels, together):
    budget, inside, leave = Budget(1.5), threading.Semaphore(0), threading.Event()

    def work():
        with budget.share(megapixels * 10**6):
            inside.release()
            leave.wait()

    for _ in range(3):
        threading.Thread(target=work, daemon=True).start()
    assert all(inside.acquire(timeout=30) for _ in range(together))
    assert not inside.acquire(timeout=0.1)
    leave.set()
    assert all(inside.acquire(timeout=30) for _ in range(3 - together))


@pytest.mark.parametrize("fork", [False, pytest.param(True, marks=on_linux)])
def test_workers_keep_to_one_budget(portrait, fork):
    for number in range(4):
        cv2.imwrite(f"{number}.jpg", cv2.resize(portrait, (1000, 1000)))

    def alone(*_):
        Path("busy").mkdir()
        time.sleep(0.05)
        Path("busy").rmdir()
        return []

    results = run_pictures(find_sources(["."]).sources, alone, Batch(4, 0.02, fork))
    assert [result.error for result in results] == [None] * 4
