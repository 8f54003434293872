"""Links that break, servers that die, and several servers."""

import json
import re
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace

import cv2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facecue import Detector, InputError, Server, ServerError
from facecue.stats import Stats
from facecue.tracking.sequence import KEY_EVERY, VideoSearch
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_server.attention.described import DescribedAttention
from facecue_server.attention.gated import GatedAttention
from facecue_server.attention.learned import LearnedAttention
from facecue_server.hosting import AttentionServer
from facecue_server.security import Security
from links import Relay
from serving import Served, eventually, string_for
from support import facecue

#: A server whose process dies of any picture 111 pixels wide.
FRAGILE = """
import os, sys
from facecue_cli.main import main
from facecue_server.attention.learned import LearnedAttention as Learned
attend = Learned.attend
Learned.attend = lambda self, frame: os._exit(9) if frame.width == 111 else attend(self, frame)
sys.exit(main())
"""


def tracked(server, frames, after_frame=lambda number: None):
    """Each frame's faces and targets."""
    results = []
    with Detector(server=server) as remote, VideoSearch(remote.pipeline, Stats()) as tracking:
        for number, frame in enumerate(frames):
            results += tracking.push(frame, number)
            after_frame(number)
        results += tracking.flush()
    return [(result.tag, result.faces, result.targets.rows.tolist()) for result in results]


@pytest.fixture(scope="module")
def unbroken(server, clip):
    results = tracked(Server(server.address, "lossy"), clip)
    assert all(faces for _, faces, _ in results)
    return results


@settings(max_examples=3)
@given(st.sets(st.integers(0, 129), max_size=3))
def test_video_is_the_same_wherever_the_link_is_cut(server, clip, unbroken, cuts):
    cuts = cuts or {0, KEY_EVERY, KEY_EVERY + 3, len(clip) - 1}
    with closing(Relay(server.address)) as relay:
        lossy = Server(relay.address, "lossy")
        assert tracked(lossy, clip, lambda n: n in cuts and relay.cut()) == unbroken


def test_a_replay_sends_frames_as_they_were_though_their_array_is_reused(server, detector, clip):
    def camera():
        buffer = clip[0].copy()
        for number, frame in enumerate(clip[:20]):
            buffer[:] = frame
            if number == 10:
                relay.cut()
            yield buffer

    with closing(Relay(server.address)) as relay, Detector(server=relay.address) as remote:
        assert list(remote.track(camera())) == list(detector.track(clip[:20]))
        assert len(relay.sent) > 29 * clip[0].size


def test_a_frame_cut_off_halfway_gives_each_target_once(server, portrait, monkeypatch):
    go_on, targets = threading.Event(), Targets.at([(n, n) for n in range(4)], 1)

    def in_halves(self, frame):
        yield targets[:2]
        go_on.wait(20)
        yield targets[2:]

    monkeypatch.setattr(DescribedAttention, "attend", in_halves)
    with (
        closing(Relay(server.address)) as relay,
        Detector(server=relay.address) as remote,
        closing(remote.pipeline.open()) as stream,
    ):
        stream.send(Pyramid(portrait))
        batches = stream.receive()
        first = next(batches)
        relay.cut()
        go_on.set()
        assert Targets.join([first, *batches]).rows.tolist() == targets.rows.tolist()


def test_a_frame_is_not_blamed_for_a_link_that_breaks_twice(server, portrait, monkeypatch):
    attend, cuts = LearnedAttention.attend, [1, 1, 1]

    def cutting(self, frame):
        if cuts and cuts.pop():
            relay.cut()
        return attend(self, frame)

    monkeypatch.setattr(LearnedAttention, "attend", cutting)
    with closing(Relay(server.address)) as relay, Detector(server=relay.address) as remote:
        assert remote.detect(portrait) and not cuts


def test_a_picture_that_kills_the_server_twice_is_skipped_and_no_other(photos, portrait, tmp_path):
    cv2.imwrite(str(tmp_path / "deadly.png"), portrait[:, :111])
    names = sorted(photos.iterdir())
    arguments = ["detect", *names[:20], tmp_path / "deadly.png", *names[20:], "--format", "jsonl"]
    deaths, done = [], threading.Event()

    def supervise():
        while not done.wait(0.02):
            if served.process.poll() is not None:
                deaths.append(served.kill())
                served.start()

    with Served(command=[sys.executable, "-c", FRAGILE]) as served:
        supervisor = threading.Thread(target=supervise)
        supervisor.start()
        run = facecue(*arguments, "--server", served.string)
        done.set()
        supervisor.join()
    lines, expected = run.stdout.splitlines(), facecue(*arguments).stdout.splitlines()
    assert "twice" in json.loads(lines.pop(20))["error"]
    assert lines == expected[:20] + expected[21:]
    assert len(deaths) == 2 and run.returncode == 1
    assert re.search(r"deadly\.png.*twice", run.stderr)


def test_a_picture_that_attention_fails_on_fails_alone(server, portrait, monkeypatch):
    with Detector(server=server.address) as remote:
        with monkeypatch.context() as patch, pytest.raises(InputError, match="ZeroDivision"):
            patch.setattr(LearnedAttention, "attend", lambda *_: 1 / 0)
            remote.detect(portrait)
        assert remote.detect(portrait)


def test_the_client_gives_up_in_its_own_time_and_can_still_be_used(portrait):
    with AttentionServer("127.0.0.1:0") as server:
        remote = Detector(server=Server(server.address, patience=1))
    with remote:
        start = time.monotonic()
        with pytest.raises(ServerError, match=r"gave up on .* after 1 s: connection refused"):
            remote.detect(portrait)
        assert time.monotonic() - start >= 1

        def works():
            try:
                return remote.detect(portrait)
            except ServerError:
                return False

        with AttentionServer(server.address):
            eventually(works)


def test_a_run_that_is_stopped_does_not_wait_for_its_server(portrait):
    with AttentionServer("127.0.0.1:0") as server:
        stop = threading.Event()
        remote = Detector(server=server.address, stop=stop)
    threading.Timer(0.2, stop.set).start()
    with remote, pytest.raises(ServerError, match="stopped while"):
        remote.detect(portrait)


def test_a_missing_server_is_an_error_at_the_start_unless_the_source_is_live(portrait):
    with AttentionServer("127.0.0.1:0") as gone:
        server = Server(gone.address, patience=0)
    with pytest.raises(ServerError, match=r"can't reach .*connection refused"):
        Detector(server=server)
    late = []
    threading.Timer(0.5, lambda: late.append(AttentionServer(gone.address))).start()
    with Detector(server=replace(server, wait=True)) as remote:
        assert remote.detect(portrait)
    late[0].stop()


def test_a_live_source_drops_stale_frames_and_starts_with_a_full_look(clip, monkeypatch):
    attend, keys = GatedAttention.attend, []
    monkeypatch.setattr(GatedAttention, "attend", lambda s, f: keys.append(f.key) or attend(s, f))
    with AttentionServer("127.0.0.1:0") as server:
        remote = Detector(server=Server(server.address, "lossy", patience=0))
        tracking = VideoSearch(remote.pipeline, Stats(), live=True)
        assert all(tracking.push(frame, "before") for frame in clip[:3])
    with remote, tracking:
        assert not any(tracking.push(frame, "stale") for frame in clip[3:6])
        with AttentionServer(server.address):
            while not (results := tracking.push(clip[50], "after")):
                pass
    assert [(result.tag, len(result.faces)) for result in results] == [("after", 1)]
    assert keys == [True, False, False, True]


def test_servers_share_stills_and_cover_for_one_another(credentials, detector, clip, monkeypatch):
    monkeypatch.setattr("facecue.link.streams._STILLS_A_CALL", 3)
    with (
        AttentionServer("127.0.0.1:0", security=Security(credentials)) as first,
        AttentionServer("127.0.0.1:0", security=Security(credentials)) as second,
        closing(Relay(first.address)) as one,
        closing(Relay(second.address)) as other,
        Detector(server=string_for(first, one.address, other.address)) as remote,
    ):
        found = [remote.detect(frame) for frame in clip[:31]]
        assert min(len(one.sent), len(other.sent)) > 6 * clip[0].size
        one.close()
        found += [remote.detect(frame) for frame in clip[31:40]]
    assert found == [detector.detect(frame) for frame in clip[:40]]


def test_a_video_moves_to_another_server_without_a_trace(secure, credentials, clip, unbroken):
    with (
        AttentionServer("127.0.0.1:0", security=Security(credentials)) as second,
        closing(Relay(secure.address)) as one,
        closing(Relay(second.address)) as other,
    ):
        busiest, idlest = [one, other], []

        def lose_the_busy_one(number):
            if number == 60:
                busiest.sort(key=lambda relay: -len(relay.sent))
                idlest.append(len(busiest[1].sent))
                busiest[0].close()

        both = Server(string_for(secure, one.address, other.address), "lossy")
        assert tracked(both, clip, lose_the_busy_one) == unbroken
        assert len(busiest[1].sent) > 10 * idlest[0]


def test_a_live_stream_outlasts_a_server_that_refuses_it_for_a_while(portrait, tmp_path, caplog):
    security = Security(tmp_path)
    with AttentionServer("127.0.0.1:0", security=security) as first:
        remote = Detector(server=first.connection.reveal())
        tracking = VideoSearch(remote.pipeline, Stats(), live=True)
    with remote, tracking:
        (tmp_path / "token").rename(tmp_path / "earlier")
        with AttentionServer(first.address, security=security):
            eventually(lambda: not tracking.push(portrait, None) and "refused:" in caplog.text)
        (tmp_path / "earlier").replace(tmp_path / "token")
        with AttentionServer(first.address, security=security):
            eventually(lambda: tracking.push(portrait, None))
