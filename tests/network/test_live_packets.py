"""A camera's own packets go to the server, and single frames when those can't keep up."""

import math
import shutil
from contextlib import ExitStack, closing
from itertools import islice

import av
import numpy as np
import pytest

from cameras import HttpCamera, Publisher, RtspServer
from coding import OPEN_GOP, coded, picture_data
from facecue import Detector
from facecue.link import live
from facecue.stats import Stats
from facecue.tracking.sequence import VideoSearch
from facecue.video.files import open_video
from facecue.video.live import LiveSource, Outage
from facecue_common.media import history
from facecue_common.media.decoding import Decoder
from facecue_common.payloads import PayloadDecoder
from facecue_common.v1 import attention_pb2 as pb
from footage import face_at, number_in
from links import Relay
from support import overlap


@pytest.fixture(autouse=True)
def _any_speed_will_do(monkeypatch):
    monkeypatch.setattr(live, "_SLOW_SECONDS", math.inf)
    monkeypatch.setattr(live, "_BEHIND_SECONDS", math.inf)


@pytest.fixture
def pixel_frames(monkeypatch):
    """The frames that reached the server as pixels."""
    noted, decode = [], PayloadDecoder.decode
    monkeypatch.setattr(PayloadDecoder, "decode", lambda *a: noted.append(a[1]) or decode(*a))
    return noted


@pytest.fixture
def linked(server):
    with ExitStack() as stack:
        relay = stack.enter_context(closing(Relay(server.address)))
        remote = stack.enter_context(Detector(server=relay.address))
        yield relay, stack.enter_context(VideoSearch(remote.pipeline, Stats(), live=True))


def played(path):
    """A file's frames as a camera's would come, not yet decoded."""
    with av.open(str(path)) as file:
        held = history.History(Decoder(file, 1, False, local=False))
        for packet in held.held(file.demux()):
            yield from held.deferred(packet)


def images_of(path):
    with open_video(path, 1) as frames:
        return [frame.image for frame in frames]


@pytest.mark.parametrize(("params", "delay"), [("keyint=12", 0), (OPEN_GOP, 2)])
def test_each_packet_gives_an_embedded_runs_frame(linked, detector, clip, tmp_path, params, delay):
    (relay, search), path = linked, coded(tmp_path / "a.ts", clip[:30], params=params)
    results = [result for frame in played(path) for result in search.push(frame, frame)]
    assert [result.faces for result in results] == list(detector.track(path))[: 30 - delay]
    assert len(relay.sent) < picture_data(path) + 6000
    # Pixels come on demand, in any order.
    images = images_of(path)
    for number in (22, 23, 12, 3):
        assert np.array_equal(results[number].tag.image, images[number])


def test_a_search_that_falls_behind_skips_to_a_key_frame(linked, clip, tmp_path, pixel_frames):
    (relay, search), path = linked, coded(tmp_path / "a.ts", clip[:63], params="keyint=10")
    found = [search.push(frame, frame) for frame in islice(played(path), 0, None, 31)]
    assert all(result.faces for [result] in found) and not pixel_frames
    assert len(relay.sent) < picture_data(path) / 1.7


def test_a_slow_link_gets_single_frames_for_a_while(
    linked, clip, tmp_path, pixel_frames, monkeypatch
):
    (_, search), path = linked, coded(tmp_path / "a.ts", clip[:20], params="keyint=infinite")
    now = [1000.0]
    monkeypatch.setattr(live, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    for number, frame in enumerate(played(path)):
        monkeypatch.setattr(live, "_SLOW_SECONDS", -1 if number == 4 else math.inf)
        now[0] += 1
        if number % 2 == 0:
            [result] = search.push(frame, frame)
            assert result.faces
    assert [frame.encoding for frame in pixel_frames] == [pb.ENCODING_H264] * 2


def test_after_a_break_old_packets_are_not_sent_again(
    linked, clip, tmp_path, pixel_frames, monkeypatch
):
    (relay, search), path = linked, coded(tmp_path / "a.ts", clip[:24], params="keyint=20")
    monkeypatch.setattr(live, "_BEHIND_SECONDS", 5)
    searched = []
    for number, frame in enumerate(played(path)):
        frame.packet.arrived = number
        if number == 10:
            relay.cut()
        searched += [number for result in search.push(frame, frame) if result.faces]
    assert searched[:10] == list(range(10)) and 10 not in searched
    assert searched[-6:] == list(range(18, 24))
    assert len(pixel_frames) == len([number for number in searched if 10 < number < 20])


def test_few_packets_are_kept_where_key_frames_are_far_apart(linked, clip, tmp_path, monkeypatch):
    monkeypatch.setattr(history, "_LONGEST_RUN", 10)
    monkeypatch.setattr(history, "_FEW", 4)
    path = coded(tmp_path / "a.ts", clip[:30], params="keyint=infinite")
    for frame in played(path):
        assert linked[1].push(frame, frame)
    packet, kept = frame.packet, 0
    while packet := packet.before:
        kept += 1
    assert kept <= 4 and np.array_equal(frame.image, images_of(path)[-1])


def test_a_motion_jpeg_camera_is_decoded_by_the_server(server, pixel_frames):
    with (
        HttpCamera() as camera,
        Detector(server=server.address) as remote,
        closing(remote.track(camera.url)) as frames,
    ):
        found = list(islice(frames, 5))
    assert all(overlap(faces[0].box, face_at(100, 30)) > 0.5 for faces in found)
    assert not pixel_frames


@pytest.mark.skipif(not shutil.which("mediamtx"), reason="needs mediamtx")
@pytest.mark.parametrize("recorded", [False, True])
def test_an_rtsp_camera_is_decoded_by_the_server(linked, tmp_path, pixel_frames, recorded):
    with (
        RtspServer(tmp_path) as rtsp,
        Publisher(rtsp.url),
        LiveSource(rtsp.url, sound=recorded, relayed=True) as source,
    ):
        frames = (frame for frame in source if not isinstance(frame, Outage))
        results = list(islice((r for frame in frames for r in linked[1].push(frame, frame)), 30))
    assert all(overlap(r.faces[0].box, face_at(100, 30)) > 0.5 for r in results)
    assert len({number_in(r.tag.image) - r.tag.number for r in results}) == 1
    assert not pixel_frames and any(r.tag.sound for r in results) == recorded
