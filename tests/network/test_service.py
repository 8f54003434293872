"""The server as any gRPC client meets it."""

import base64
import contextlib
import http.client
import json
import re
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import grpc
import numpy as np
import pytest
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from hypothesis import given
from hypothesis import strategies as st

from facecue import Detector, InputError, Server, ServerError
from facecue_common.media.h264 import H264Encoder
from facecue_common.targets import NO_TARGETS, Targets
from facecue_common.v1 import attention_pb2 as pb
from facecue_server.attention.learned import LearnedAttention
from facecue_server.capacity import CHUNK_BYTES, FRAMES_IN_FLIGHT, Limits
from facecue_server.hosting import SERVICE, AttentionServer
from serving import Served, channel_to, ending, eventually, header, hello, open_call
from support import facecue

BLACK = np.zeros((200, 300, 3), np.uint8)
PNG, JPEG = (cv2.imencode(suffix, BLACK)[1].tobytes() for suffix in (".png", ".jpg"))
H264 = H264Encoder(300, 200).encode(BLACK)


def chunk(size):
    return pb.AttendRequest(frame_chunk=bytes(size))


def outcome(server, *requests):
    with channel_to(server) as channel, open_call(channel, *requests, None) as call:
        return ending(call)


def test_health_and_reflection(server):
    with channel_to(server) as channel:
        for name in ("", SERVICE):
            asked = health_pb2.HealthCheckRequest(service=name)
            answer = health_pb2_grpc.HealthStub(channel).Check(asked)
            assert answer.status == answer.SERVING
        assert SERVICE in ProtoReflectionDescriptorDatabase(channel).get_services()


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="needs grpcurl")
def test_grpcurl_can_list_and_call_the_service(secure, credentials, portrait):
    def grpcurl(what, *options, text=""):
        trust = ["-cacert", credentials / "certificate.pem", "-authority", "facecue"]
        command = ["grpcurl", *trust, *options, secure.address, what]
        return subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)

    token = "-H", f"authorization: Bearer {secure.connection.token}"
    assert SERVICE in grpcurl("list", *token).stdout.split()
    assert "token is missing" in grpcurl("list").stderr
    jpeg = cv2.imencode(".jpg", portrait)[1].tobytes()
    frame = {"width_px": 320, "height_px": 240, "encoding": "ENCODING_JPEG"}
    frame |= {"payload_bytes": len(jpeg), "first_chunk": base64.b64encode(jpeg).decode()}
    text = json.dumps({"hello": {"method": "learned"}}) + json.dumps({"frame_header": frame})
    answer = grpcurl(f"{SERVICE}/Attend", *token, "-d", "@", text=text).stdout
    assert re.search(r"(?i)welcome.*target_?batch.*size_?px.*frame_?end", answer, re.DOTALL)


def test_the_client_in_the_protocol_page_works(server, portrait, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text("utf-8")
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    cv2.imwrite(str(tmp_path / "photo.jpg"), cv2.resize(portrait, (640, 480)))
    command = [sys.executable, "-c", example.replace("127.0.0.1:50000", server.address)]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    x, y, _, _ = max((list(map(float, line.split())) for line in lines), key=lambda row: row[3])
    assert abs(x - 290) < 40 and abs(y - 238) < 40


@pytest.mark.parametrize(
    ("requests", "cause"),
    [
        ([], "open with Hello"),
        ([chunk(1)], "open with Hello"),
        ([hello("x" * 50_000)], "unknown attention"),
        ([hello(options={"colour": 1})], "unknown option"),
        ([hello(options={"min_saliency": float("nan")})], "min_saliency"),
        ([hello(min_face_px=0.01)], "min_face_px"),
        ([hello(min_face_px=float("inf"))], "min_face_px"),
        ([hello(max_face_px=float("nan"))], "max_face_px"),
        ([hello(), hello()], "start with a FrameHeader"),
        ([hello(), header(20_000, 20_000, payload_bytes=9)], "the limit is 250,000,000"),
        ([hello(), header(9, 9, payload_bytes=1 << 40)], "too many"),
        ([hello(), header(9, 9)], "no payload"),
        ([hello(), header(9, 9, payload_bytes=243), chunk(100)], "ended before"),
        ([hello(), header(9, 9, payload_bytes=243), chunk(244)], "longer than"),
        ([hello(), header(999, 999, bytes(CHUNK_BYTES + 1))], "a chunk may have"),
        ([hello(), header(9, 9, bytes(5))], "take 243 bytes"),
        ([hello(), header(9, 9, bytes(5), 77)], "encoding"),
        ([hello(), header(300, 200, PNG[:99], pb.ENCODING_PNG)], "whole PNG"),
        ([hello(), header(300, 200, PNG, pb.ENCODING_JPEG)], "whole JPEG"),
        ([hello(), header(16, 16, H264, pb.ENCODING_H264)], "H.264"),
        ([hello(), header(1, 1, bytes(3), feedback=[pb.Target(x_px=float("nan"))])], "not finite"),
    ],
)
def test_a_malformed_stream_is_told_why(server, requests, cause):
    code, message = outcome(server, *requests)
    assert code is StatusCode.INVALID_ARGUMENT and cause in message


def test_other_refusals_have_their_own_codes(server):
    assert outcome(server, hello(weights_digest="0" * 16))[0] is StatusCode.FAILED_PRECONDITION
    assert outcome(server, hello(), chunk(3 * CHUNK_BYTES))[0] is StatusCode.RESOURCE_EXHAUSTED


@pytest.mark.parametrize("picture", [(PNG, pb.ENCODING_PNG), (JPEG, pb.ENCODING_JPEG)])
def test_a_picture_larger_than_its_header_says_is_never_decoded(server, monkeypatch, picture):
    decoded, decode = [], cv2.imdecode
    monkeypatch.setattr(cv2, "imdecode", lambda *given: decoded.append(1) or decode(*given))
    assert outcome(server, hello(), header(10, 10, *picture))[0] is StatusCode.INVALID_ARGUMENT
    assert not decoded
    assert outcome(server, hello(), header(300, 200, *picture))[0] is StatusCode.OK
    assert decoded


@given(
    st.sampled_from([(PNG, pb.ENCODING_PNG), (JPEG, pb.ENCODING_JPEG), (H264, pb.ENCODING_H264)]),
    st.lists(st.tuples(st.floats(0, 0.999), st.binary(max_size=4)), max_size=3),
)
def test_a_damaged_payload_is_answered_or_refused(server, picture, damage):
    payload = bytearray(picture[0])
    for place, other in damage:
        at = int(place * len(payload))
        payload[at : at + 3] = other
    code, _ = outcome(server, hello(), header(300, 200, bytes(payload), picture[1]))
    assert code in (StatusCode.OK, StatusCode.INVALID_ARGUMENT)


def test_a_silent_client_is_sent_away_with_the_reason():
    limits = Limits(hello_seconds=0.5, chunk_seconds=0.5, idle_seconds=0.5)
    silences = {"Hello": [], "frame": [hello()], "chunk": [hello(), header(9, 9, payload_bytes=9)]}
    with AttentionServer("127.0.0.1:0", limits=limits) as server, contextlib.ExitStack() as stack:
        channel, before = stack.enter_context(channel_to(server)), set(threading.enumerate())
        calls = {w: stack.enter_context(open_call(channel, *sent)) for w, sent in silences.items()}
        for what, call in calls.items():
            assert ending(call) == (StatusCode.DEADLINE_EXCEEDED, f"no {what} for 0.5 s")
        eventually(
            lambda: all(t.name != "facecue-session" for t in set(threading.enumerate()) - before)
        )


def test_slow_silent_and_deaf_clients_do_not_hold_up_another(detector, portrait):
    unread = [hello("exhaustive"), *[header(15_000, 15_000)] * 3000]
    stalled = [hello(), header(15_000, 15_000, b"x", payload_bytes=600_000_000)]
    with AttentionServer("127.0.0.1:0", threads=1) as server, contextlib.ExitStack() as stack:
        channel = stack.enter_context(channel_to(server))
        for requests in ([], [hello()], stalled, unread):
            stack.enter_context(open_call(channel, *requests))
        remote = stack.enter_context(Detector(server=server.address))
        for image in (portrait, cv2.resize(portrait, (2400, 1800))):
            assert remote.detect(image) == detector.detect(image)


def test_a_client_that_never_reads_gets_only_so_many_frames_looked_at(monkeypatch):
    looked_at = []

    def crowded(self, frame):
        looked_at.append(frame.number)
        yield Targets(np.ones((20_000, 5), np.float32))

    monkeypatch.setattr(LearnedAttention, "attend", crowded)
    frames = [header(1, 1, bytes(3), number=number) for number in range(60)]
    with AttentionServer("127.0.0.1:0") as server:
        options = [("grpc.http2.bdp_probe", 0), ("grpc.enable_http_proxy", 0)]
        with (
            grpc.insecure_channel(server.address, options) as channel,
            open_call(channel, hello(), *frames),
        ):
            eventually(lambda: len(looked_at) >= FRAMES_IN_FLIGHT)
            threading.Event().wait(0.5)
            assert len(looked_at) <= FRAMES_IN_FLIGHT + 1


def test_a_full_server_refuses_at_once_and_no_connection_takes_all_of_it():
    limits = Limits(streams=4, yield_seconds=60)
    with AttentionServer("127.0.0.1:0", limits=limits) as server, contextlib.ExitStack() as stack:
        for _ in range(2):
            channel = stack.enter_context(channel_to(server))
            for _ in range(2):
                assert next(stack.enter_context(open_call(channel, hello()))).HasField("welcome")
            with open_call(channel, hello()) as call:
                code, message = ending(call)
            assert code is StatusCode.RESOURCE_EXHAUSTED and "one connection" in message
        with pytest.raises(ServerError, match="full: it takes 4 streams"):
            Detector(server=Server(server.address, patience=0))


def test_an_idle_stream_gives_way_and_its_client_comes_back_unharmed(detector, portrait):
    with (
        AttentionServer("127.0.0.1:0", limits=Limits(streams=1, yield_seconds=0.1)) as server,
        Detector(server=server.address) as first,
        Detector(server=server.address) as second,
    ):
        for remote in (first, second, first):
            assert remote.detect(portrait) == detector.detect(portrait)


def test_large_payloads_share_a_limit_that_frees_up_again():
    def frame(chunks):
        first = header(2048, 1024, payload_bytes=6 * CHUNK_BYTES)
        return [hello("exhaustive"), first, *[chunk(CHUNK_BYTES)] * chunks]

    with AttentionServer("127.0.0.1:0", limits=Limits(payload_bytes=8 * CHUNK_BYTES)) as server:
        with channel_to(server) as channel, open_call(channel, *frame(4)):
            eventually(lambda: outcome(server, *frame(6))[0] is StatusCode.RESOURCE_EXHAUSTED)
        eventually(lambda: outcome(server, *frame(6))[0] is StatusCode.OK)


def test_a_picture_over_the_servers_limit_fails_alone(portrait):
    with (
        AttentionServer("127.0.0.1:0", limits=Limits(pixels=100_000)) as server,
        Detector(server=server.address) as remote,
    ):
        with pytest.raises(InputError, match=r"400 x 300 is over the 0\.1 megapixels"):
            remote.detect(cv2.resize(portrait, (400, 300)))
        assert remote.detect(portrait)


def test_work_stops_at_the_clients_deadline(server, monkeypatch):
    stopped = threading.Event()

    def endless(self, frame):
        try:
            while not stopped.wait(0.01):
                yield NO_TARGETS
        finally:
            stopped.set()

    monkeypatch.setattr(LearnedAttention, "attend", endless)
    with (
        channel_to(server) as channel,
        open_call(channel, hello(), header(1, 1, bytes(3)), timeout=2) as call,
    ):
        assert ending(call)[0] is StatusCode.DEADLINE_EXCEEDED
        assert stopped.wait(20)


def test_a_used_port_is_an_error(server):
    with pytest.raises(ServerError, match="already in use"):
        AttentionServer(server.address)
    with pytest.raises(ServerError, match=r"metrics.*already in use"):
        AttentionServer("127.0.0.1:0", metrics=server.address)


def test_metrics_count_the_work(portrait):
    with (
        AttentionServer("127.0.0.1:0", metrics="0") as server,
        Detector(server=server.address) as remote,
        contextlib.closing(http.client.HTTPConnection(server.metrics_address)) as scraper,
    ):
        remote.detect(portrait)
        outcome(server, chunk(1))
        scraper.request("GET", "/metrics")
        lines = scraper.getresponse().read().decode().splitlines()
    assert {
        "facecue_streams 1.0",
        'facecue_frame_seconds_count{method="learned"} 1.0',
        'facecue_streams_ended_total{code="INVALID_ARGUMENT"} 1.0',
        f"facecue_payload_bytes_total {portrait.size}.0",
    } <= set(lines)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_sigterm_finishes_the_frame_in_hand_and_leaves_a_tidy_log(portrait):
    pixels = portrait.tobytes()
    begun = header(320, 240, pixels[:9], payload_bytes=len(pixels))
    with (
        Served() as served,
        channel_to(served) as channel,
        open_call(channel, hello(), begun) as busy,
        open_call(channel, hello()) as idle,
    ):
        next(busy), next(idle)
        assert facecue("health", "--server", served.string).stdout == "serving\n"
        served.process.send_signal(signal.SIGTERM)
        assert ending(idle) == (StatusCode.UNAVAILABLE, "the server is stopping")
        busy.put(pb.AttendRequest(frame_chunk=pixels[9:]))
        while not next(busy).HasField("frame_end"):
            pass
        assert ending(busy)[0] is StatusCode.UNAVAILABLE
        _, log = served.process.communicate(timeout=30)
    assert served.process.returncode == 0
    assert [line.split(maxsplit=2)[2].split(": ")[-1] for line in log.splitlines()] == [
        "stopping",
        "0 frames of learned",
        "1 frames of learned",
    ]
