import sys
import time
from datetime import UTC, datetime
from itertools import islice

import cv2
import numpy as np
import pytest

from cameras import PASSWORD, HttpCamera, Running, folder_served, standing, until
from facecue.video import connections
from facecue.video.live import LiveSource, Outage
from facecue_common.errors import InputError
from footage import detect, number_in, read_clip, scene, walk, write_clip
from serving import Served

posix = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def next_outage(items):
    return next(item for item in items if isinstance(item, Outage))


def test_a_slow_reader_gets_the_newest_frame_and_a_count_of_the_rest():
    with HttpCamera() as camera, LiveSource(camera.url) as source:
        frames = iter(source)
        first = next(frames)
        until(lambda: camera.sent > first.number + 30)
        second = next(frames)
    assert number_in(second.image) == second.number > first.number + 15
    assert second.skipped == second.number - 1
    assert second.time > first.time + 0.5


@pytest.mark.parametrize("trouble", ["off", "silent"])
def test_a_stream_is_won_back(monkeypatch, trouble):
    monkeypatch.setattr(connections, "STALL", 1.5)
    with HttpCamera() as camera, LiveSource(camera.url) as source:
        items = iter(source)
        before = next(items)
        camera.state = trouble
        message = next_outage(items).message
        camera.state = "on"
        after = next(items)
    assert message.startswith(f"{camera.name} is down") and PASSWORD not in message
    assert after.number > before.number and after.time > before.time


def test_a_wrong_password_is_not_tried_again():
    with HttpCamera() as camera:
        status, [line], messages = detect(camera.url.replace(PASSWORD, "wr0ng"))
    assert status == 1
    assert line["source"] == camera.name and "401" in line["error"]
    assert "wr0ng" not in str(line) + messages
    assert camera.requests <= 2


def test_files_on_a_server_are_read_in_full(tmp_path):
    write_clip(tmp_path / "a.mp4", walk(40), container_options={"movflags": "faststart"})
    cv2.imwrite(str(tmp_path / "a.jpg"), standing(0))
    with folder_served(tmp_path) as url:
        status, lines, _ = detect(f"{url}/a.mp4", "--out", tmp_path / "out")
        assert (status, [line["frame"] for line in lines]) == (0, list(range(40)))
        status, lines, _ = detect(f"{url}/a.jpg?token=1", f"{url}/a.jpg?token=2")
        found = {line["source"]: len(line["faces"]) for line in lines}
        assert (status, found) == (0, {f"{url}/a.jpg": 1, f"{url}/a.jpg#2": 1})
        status, [line], _ = detect(f"{url}/missing.mp4")
        assert status == 1 and "404" in line["error"]
    assert len(read_clip(*(tmp_path / "out").glob("*.mp4"))[0]) == 40


def test_a_live_playlist_is_played_at_its_own_pace(tmp_path):
    options = {"hls_time": "10", "hls_flags": "omit_endlist"}
    write_clip(tmp_path / "a.m3u8", walk(100), container_options=options)
    with folder_served(tmp_path) as url, LiveSource(f"{url}/a.m3u8") as source:
        frames = list(islice(source, 10))
    assert frames[-1].number < 80
    assert frames[-1].arrived - frames[0].arrived > 0.1


def test_a_camera_that_is_unplugged_is_opened_again(tmp_path):
    """OpenCV opens a file as it does a camera, and the file's end looks like a pulled plug."""
    device = write_clip(tmp_path / "device.avi", walk(50) * 10, codec="mjpeg", pixels="yuvj420p")
    frames = []
    with LiveSource(str(device)) as source:
        for item in source:
            frames += [] if isinstance(item, Outage) else [item]
            if frames and frames[-1].number >= 500:
                break
    assert all(number_in(frame.image) == frame.number % 50 for frame in frames)


def test_a_missing_camera_is_an_error():
    with LiveSource("99") as source, pytest.raises(InputError, match="no such camera"):
        next(iter(source))


@posix
def test_a_source_that_is_down_holds_up_no_other(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", walk(20))
    with (
        HttpCamera(state="silent") as silent,
        HttpCamera(state="off") as late,
        HttpCamera(lambda _: scene((20, 30), (200, 30))) as working,
        Running(silent.url, late.url, working.url, clip) as run,
    ):

        def lines_of(name):
            return [line for line in run.lines if line["source"] == name]

        run.next(lambda _: len(lines_of(str(clip))) == 20 and len(lines_of(working.name)) > 5)
        run.next(lambda _: lines_of(late.name))
        late.state = "on"
        run.next(lambda line: line["source"] == late.name and "faces" in line)
        messages = run.interrupt()
    assert [line["frame"] for line in lines_of(str(clip))] == list(range(20))
    assert sorted(face["track"] for face in lines_of(working.name)[-1]["faces"]) == [1, 2]
    assert [face["track"] for face in lines_of(late.name)[-1]["faces"]] == [1]
    assert ["error" in line for line in lines_of(late.name)][:2] == [True, False]
    last = lines_of(working.name)[-1]
    assert last["frame"] + 1 - last["skipped"] == len(lines_of(working.name))
    assert f"{late.name} is up" in messages
    assert PASSWORD not in messages + str(run.lines)


@posix
def test_live_events_carry_the_time_and_end_at_ctrl_c(tmp_path):
    start = datetime.now(UTC)
    with HttpCamera() as camera, Running(camera.url, "--events", "--crops", tmp_path) as run:
        run.next()
        run.interrupt()
    assert [(e["event"], e["track"], e["source"]) for e in run.lines] == [
        ("start", 1, camera.name),
        ("end", 1, camera.name),
    ]
    assert start < datetime.fromisoformat(run.lines[0]["utc"]) < datetime.now(UTC)
    [crop] = tmp_path.glob("*.jpg")
    assert PASSWORD not in crop.name


@posix
def test_recordings_stay_under_the_cap_and_spare_other_files(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (8, 160, 320, 3), np.uint8)
    (mine := tmp_path / "holiday-20200101T000000.000Z.mp4").write_bytes(bytes(2_000_000))

    def saved():
        return sorted(set(tmp_path.iterdir()) - {mine})

    with HttpCamera(lambda number: noise[number % 8]) as camera:
        stem = camera.name[7:].translate(str.maketrans(".:/", "---"))
        (earlier := tmp_path / f"{stem}-20200101T000000.000Z.mp4").write_bytes(bytes(500_000))
        with Running(camera.url, "--out", tmp_path, "--max-saved", "1MB") as run:
            run.next(lambda _: len(run.lines) == 5)
            oldest = saved()[1]
            run.next(lambda _: not oldest.exists())
            assert "--max-saved" in run.interrupt()
    assert mine.exists() and not earlier.exists()
    assert 500_000 < sum(path.stat().st_size for path in saved()) <= 1_000_000
    assert all(read_clip(path)[0] for path in saved())


@posix
def test_a_recording_plays_after_a_kill(tmp_path):
    with HttpCamera() as camera, Running(camera.url, "--out", tmp_path) as run:
        run.next(lambda _: len(run.lines) == 70)
    assert len(read_clip(*tmp_path.glob("*.mp4"))[0]) >= 30


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how full a pipe is")
def test_a_slow_pipe_holds_no_stale_lines():
    with HttpCamera() as camera, Running(camera.url, lazy=True) as run:
        run.next()
        for _ in range(4):
            time.sleep(0.5)
            sent, line = camera.sent, run.next()
        assert line["skipped"] > 20 and line["frame"] > sent - 25
        run.process.stdout.close()
        assert run.process.wait(60) == 141


@posix
def test_a_live_source_outlives_its_attention_server():
    with (
        Served() as server,
        HttpCamera() as camera,
        Running(camera.url, "--server", server.address, "--give-up-after", 0) as run,
    ):
        run.next(lambda line: line["faces"])
        server.kill()
        assert "lost" in run.process.stderr.readline()
        server.start()
        sent = camera.sent
        run.next(lambda line: line["frame"] > sent and line["faces"])
        run.interrupt()
    assert run.process.returncode == 130
