import shutil
import signal

import av
import pytest

from cameras import PASSWORD, Publisher, RtspServer, Running, self_signed, until
from facecue.video import feeds
from facecue.video.live import LiveSource, Outage
from facecue_common.errors import InputError
from footage import number_in, read_clip, read_sound

pytestmark = pytest.mark.skipif(not shutil.which("mediamtx"), reason="needs mediamtx")


@pytest.fixture
def rtsp(tmp_path):
    with RtspServer(tmp_path) as server:
        yield server


def test_a_slow_reader_gets_the_newest_frame(rtsp, handed_over):
    with Publisher(rtsp.url), LiveSource(rtsp.url) as source:
        frames = iter(source)
        first = next(frames)
        until(lambda: first.number + 50 in handed_over)
        second = next(frames)
    passed = number_in(second.image) - number_in(first.image)
    assert passed == second.number - first.number >= 50
    assert second.time - first.time == pytest.approx(passed / 25, abs=0.1)


def test_a_frozen_stream_is_reported(rtsp, monkeypatch):
    monkeypatch.setattr(feeds, "STALL", 2)
    with Publisher(rtsp.url), LiveSource(rtsp.url) as source:
        items = iter(source)
        next(item for item in items if not isinstance(item, Outage))
        rtsp.process.send_signal(signal.SIGSTOP)
        outage = next(item for item in items if isinstance(item, Outage))
        rtsp.process.send_signal(signal.SIGCONT)
    assert "came for 2 seconds" in outage.message


def test_a_cameras_own_certificate_is_trusted_once_named_whatever_host_it_names(tmp_path):
    own, other = (self_signed(tmp_path / name, "IPC-1234") for name in ("own.pem", "other.pem"))
    with RtspServer(tmp_path, own) as rtsp, Publisher(rtsp.url):
        for certificate in (None, other):
            with (
                LiveSource(rtsp.secure_url, certificate=certificate) as source,
                pytest.raises(InputError, match="certificate is not trusted"),
            ):
                next(iter(source))
        packets = []
        with LiveSource(rtsp.secure_url, certificate=own, tap=packets.append) as source:
            assert not isinstance(next(iter(source)), Outage)
    assert any(packet.key for packet in packets)


def test_detection_outlives_restarts_of_the_camera_and_the_server(rtsp, tmp_path):
    def watch():
        with Publisher(rtsp.url):
            first = run.next(lambda line: line.get("faces"))
            run.next(lambda line: line.get("time", 0) > first["time"] + 1)
        run.next(lambda line: "error" in line)

    with Running(rtsp.url, "--out", tmp_path / "out") as run:
        assert "is down" in run.next()["error"]
        watch()
        watch()
        rtsp.close()
        rtsp.start()
        watch()
        messages = run.interrupt()
    frames = [line for line in run.lines if "faces" in line]
    assert {face["track"] for line in frames for face in line["faces"]} == {1, 2, 3}
    for field in ("frame", "time"):
        assert [line[field] for line in frames] == sorted({line[field] for line in frames})
    assert {line["source"] for line in run.lines} == {rtsp.name}

    recordings = sorted((tmp_path / "out").glob("*.mp4"))
    assert len(recordings) == 3
    assert sum(len(read_clip(path)[0]) for path in recordings) >= len(frames)
    for path in recordings:
        _, length, pitch = read_sound(path)
        with av.open(path) as file:
            assert 1 <= length == pytest.approx(file.duration / av.time_base, abs=0.3)
        assert pitch == pytest.approx(440, abs=5)
        assert PASSWORD.encode() not in path.read_bytes()
    assert PASSWORD not in messages + str(run.lines) + str(recordings)
