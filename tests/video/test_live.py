import contextlib
import os
import select
import shutil
import signal
import socket
import sys
import threading
from datetime import UTC, datetime
from itertools import islice
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from cameras import (
    PASSWORD,
    PATIENCE,
    HttpCamera,
    Running,
    folder_served,
    self_signed,
    standing,
    until,
)
from facecue.sinks.reports import Result
from facecue.video import feeds
from facecue.video.live import LiveSource, Outage
from facecue.video.proxies import is_local
from facecue_cli.pacing import paced
from facecue_common.errors import InputError
from footage import detect, number_in, read_clip, scene, walk, write_clip
from serving import Served

posix = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def next_frame(items):
    return next(item for item in items if not isinstance(item, Outage))


def next_outage(items):
    return next(item for item in items if isinstance(item, Outage))


def test_a_slow_reader_gets_the_newest_frame_and_a_count_of_the_rest(handed_over):
    with HttpCamera() as camera, LiveSource(camera.url) as source:
        frames = iter(source)
        first = next(frames)
        until(lambda: first.number + 30 in handed_over)
        second = next(frames)
    assert number_in(second.image) == second.number >= first.number + 30
    assert second.skipped == second.number - 1
    assert second.time > first.time


@pytest.mark.parametrize("trouble", ["off", "silent"])
def test_a_stream_is_won_back(monkeypatch, trouble):
    monkeypatch.setattr(feeds, "STALL", 1.5)
    with HttpCamera() as camera, LiveSource(camera.url) as source:
        items = iter(source)
        before = next_frame(items)
        camera.state = trouble
        message = next_outage(items).message
        camera.state = "on"
        after = next_frame(items)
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


def test_a_file_on_a_server_that_states_no_length_is_read_once(tmp_path):
    write_clip(tmp_path / "a.mkv", walk(20), container_options={"live": "1"})
    with folder_served(tmp_path) as url, LiveSource(f"{url}/a.mkv") as source:
        assert [frame.number for frame in islice(source, 21)] == list(range(20))


@pytest.mark.parametrize("name", ["a.mp4", "a.m3u8", "playlist"])
def test_https_trusts_the_systems_authorities_and_no_other(tmp_path, monkeypatch, name):
    write_clip(tmp_path / "a.mp4", walk(20), container_options={"movflags": "faststart"})
    shutil.copy(write_clip(tmp_path / "a.m3u8", walk(20)), tmp_path / "playlist")
    certificate = self_signed(tmp_path / "host.pem", "localhost")
    with folder_served(tmp_path, certificate) as url:
        with (
            LiveSource(f"{url}/{name}") as source,
            pytest.raises(InputError, match=r"not trusted: self.signed"),
        ):
            next(iter(source))
        assert len(detect(f"{url}/{name}", "--certificate", certificate)[1]) == 20
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with LiveSource(f"{url}/{name}") as source:
            assert [number_in(frame.image) for frame in source] == list(range(20))


@pytest.mark.parametrize("name", ["a.m3u8", "playlist"])
def test_a_live_playlist_is_played_at_its_own_pace(tmp_path, monkeypatch, never_behind, name):
    """On a clock that moves only by waiting, each frame comes at its own time."""
    clock = SimpleNamespace(now=0.0)

    class Waiting(threading.Event):
        def wait(self, seconds):
            clock.now += max(seconds, 0)

    monkeypatch.setattr(feeds, "time", SimpleNamespace(monotonic=lambda: clock.now))
    options = {"hls_time": "10", "hls_flags": "omit_endlist"}
    write_clip(tmp_path / "a.m3u8", walk(100), container_options=options)
    shutil.copy(tmp_path / "a.m3u8", tmp_path / "playlist")
    with (
        folder_served(tmp_path) as url,
        feeds.open_url(f"{url}/{name}", 1, False, Waiting()) as feed,
    ):
        times = [clock.now for _ in islice(feed.frames, 10)]
    assert not feed.whole and times == pytest.approx([number / 25 for number in range(10)])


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


def test_a_camera_is_tried_again_while_permission_may_be_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(feeds, "_PERMISSION", 600)
    clip = write_clip(tmp_path / "a.avi", walk(5), codec="mjpeg", pixels="yuvj420p")
    with LiveSource(str(tmp_path / "device.avi")) as source:
        items = iter(source)
        assert "not allowed" in next(items).message
        clip.rename(tmp_path / "device.avi")
        assert next_frame(items).image.any()


def test_a_camera_without_packets_gets_some_for_its_tap(tmp_path):
    device = write_clip(tmp_path / "device.avi", walk(10), codec="mjpeg", pixels="yuvj420p")
    packets = []
    with feeds.open_camera(str(device), packets.append) as feed:
        list(feed.frames)
    codec = av.CodecContext.create("h264", "r")
    codec.extradata = packets[0].coding.template.cctx.extradata
    pictures = [picture for packet in packets for picture in codec.decode(av.Packet(packet.data))]
    assert [number_in(p.to_ndarray(format="bgr24")) for p in pictures] == list(range(10))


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


def recorded_frames(folder):
    """How many frames can be read so far from the recordings, finished or not."""
    count = 0
    for path in folder.glob("*.mp4"):
        with contextlib.suppress(av.FFmpegError, IndexError), av.open(path) as file:
            count += sum(packet.size > 0 for packet in file.demux(video=0))
    return count


@posix
def test_only_a_cap_deletes_and_only_that_very_sources_unchanged_files(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (8, 160, 320, 3), np.uint8)
    out = tmp_path / "out"

    def record(url, *options, enough):
        before = set(out.glob("*.mp4"))
        with Running(url, "--out", out, *options) as run:
            run.next(lambda line: "faces" in line)
            until(lambda: enough(set(out.glob("*.mp4")) - before))
            messages = run.interrupt()
        return set(out.glob("*.mp4")) - before, messages

    def size(paths):
        return sum(path.stat().st_size for path in paths)

    with HttpCamera(lambda number: noise[number % 8]) as camera:
        # Both have the same name in all that is printed or saved.
        first, second = f"{camera.url}?id=1", f"{camera.url}?id=2"
        [other], _ = record(first, enough=lambda new: size(new) > 1_000_000)
        [edited], _ = record(second, enough=size)
        [earlier], messages = record(second, enough=size)
        assert "deleting" not in messages
        edited.write_bytes(edited.read_bytes() + b"edited")
        (mine := other.with_stem(other.stem[:-20] + "20200101T000000.000Z")).write_bytes(b"mine")
        new, messages = record(second, "--max-saved", "1MB", enough=lambda _: not earlier.exists())
    assert "--max-saved" in messages
    assert other.exists() and edited.exists() and mine.exists()
    assert 0 < size(new) <= 1_000_000 and all(read_clip(path)[0] for path in new)
    assert not any(PASSWORD.encode() in path.read_bytes() for path in out.iterdir())


@posix
def test_a_recording_plays_after_a_kill(tmp_path):
    with HttpCamera() as camera, Running(camera.url, "--out", tmp_path):
        until(lambda: recorded_frames(tmp_path) >= 30)
    assert len(read_clip(*tmp_path.glob("*.mp4"))[0]) >= 30


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how full a pipe is")
def test_a_live_result_is_fetched_only_when_the_pipe_has_been_read(monkeypatch):
    ends, unread_at_fetch = os.pipe(), []
    with open(ends[0], "rb", 0) as reader, open(ends[1], "wb", 0) as writer:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdout", writer)

        def results():
            for number in range(4):
                unread_at_fetch.append(bool(select.select([reader], [], [], 0)[0]))
                yield Result("camera", 1, 1, frame=number, live=True)

        for result in paced(results(), threading.Event()):
            writer.write(b".")
            if result.frame:
                threading.Timer(0.05, reader.read, [1]).start()
            else:
                reader.read(1)
    assert unread_at_fetch == [False] * 4


@posix
def test_a_closed_pipe_ends_a_live_run():
    with HttpCamera() as camera, Running(camera.url, lazy=True) as run:
        run.next()
        run.process.stdout.close()
        assert run.process.wait(PATIENCE) == 141


@posix
@pytest.mark.parametrize("how", ["SIGKILL", "SIGSTOP"])
def test_a_lost_server_is_reported_ends_the_tracks_and_stops_no_recording(tmp_path, how):
    with (
        Served() as server,
        HttpCamera() as camera,
        Running(
            camera.url,
            "--events",
            "--out",
            tmp_path,
            "--server",
            server.address,
            "--give-up-after",
            0,
        ) as run,
    ):
        run.next()
        server.process.send_signal(getattr(signal, how))
        recorded = recorded_frames(tmp_path)
        until(lambda: recorded_frames(tmp_path) > recorded + 60)
        server.kill()
        run.next(lambda line: line.get("event") == "end")
        server.start()
        run.next(lambda line: line.get("event") == "start")
        run.interrupt()
    assert [(line.get("event"), line.get("track")) for line in run.lines] == [
        *(("start", 1), (None, None), ("end", 1), ("start", 2), ("end", 2))
    ]
    assert "server is lost" in run.lines[1]["error"] and run.process.returncode == 130


@posix
def test_recording_starts_without_the_server(tmp_path):
    with Served() as server:
        pass
    with (
        HttpCamera() as camera,
        Running(camera.url, "--out", tmp_path, "--server", server.address) as run,
    ):
        until(lambda: recorded_frames(tmp_path))
        run.interrupt()
    assert run.process.returncode == 130 and read_clip(*tmp_path.glob("*.mp4"))[0]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_local_camera_is_not_reached_through_a_proxy(monkeypatch, host):
    with HttpCamera() as camera, HttpCamera() as proxy:
        monkeypatch.setenv("http_proxy", proxy.name)
        monkeypatch.delenv("no_proxy", raising=False)
        with LiveSource(camera.url.replace("127.0.0.1", host)) as source:
            assert not isinstance(next(iter(source)), Outage)
    assert camera.requests and not proxy.requests


def test_which_hosts_are_local():
    assert all(
        map(is_local, ["192.168.1.9", "10.0.0.2", "fe80::1", "door", "door.local", "a.lan."])
    )
    assert not any(map(is_local, ["8.8.8.8", "2606:4700::1"]))


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
def test_a_tls_handshake_goes_straight_to_a_local_camera(monkeypatch, scheme):
    with socket.create_server(("127.0.0.1", 0)) as camera, HttpCamera() as proxy:
        monkeypatch.setenv("http_proxy", proxy.name)
        monkeypatch.setenv("no_proxy", "")
        camera.settimeout(PATIENCE)
        url = f"{scheme}://127.0.0.1:{camera.getsockname()[1]}/video"
        with LiveSource(url), camera.accept()[0] as connection:
            assert connection.recv(1) == b"\x16"
