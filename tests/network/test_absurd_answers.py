"""A server that answers nonsense gives a `ServerError`."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import grpc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coding import coded
from facecue import Detector, InputError, ServerError
from facecue.link.base import Server
from facecue.link.dialler import Dialler
from facecue_common import wire
from facecue_common.pyramid import Pyramid
from facecue_common.v1 import attention_pb2 as pb
from facecue_common.v1 import attention_pb2_grpc as pb_grpc

LIMITS = {"max_frame_pixels": 10**8, "max_chunk_bytes": 1 << 20, "max_frames_in_flight": 8}


class Scripted(pb_grpc.AttentionServiceServicer):
    welcome, script = {}, staticmethod(list)

    def Attend(self, requests, context):  # noqa: N802
        welcome = {
            "needs": {"pixels": pb.PIXELS_COLOUR},
            "limits": LIMITS | {"max_video_pixels": 10**6},
            "described": bool(next(requests).hello.look_digest),
            "video_codecs": ["h264"],
        }
        yield pb.AttendResponse(welcome=welcome | self.welcome)
        for _ in requests:
            for fields in self.script():
                yield pb.AttendResponse(**fields)


@pytest.fixture(scope="module")
def scripted():
    server, service = grpc.server(ThreadPoolExecutor(4)), Scripted()
    pb_grpc.add_AttentionServiceServicer_to_server(service, server)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()

    @contextmanager
    def answering(script=list, **welcome):
        service.script, service.welcome = script, welcome
        with Detector(server=address) as remote:
            yield remote

    answering.address, answering.service = address, service
    yield answering
    server.stop(0)


@pytest.fixture(scope="module")
def target(detector, portrait):
    """The fields of a real one."""
    stream = detector.pipeline.open()
    stream.send(Pyramid(portrait))
    real = wire.encode_targets(next(stream.receive()))[0]
    return {field.name: value for field, value in real.ListFields()}


@pytest.fixture(scope="module")
def video(clip, tmp_path_factory):
    return coded(tmp_path_factory.mktemp("video") / "a.mp4", clip[:6])


def batch(*targets):
    return {"target_batch": {"targets": targets}}


END = {"frame_end": {}}


@pytest.mark.parametrize(
    "change",
    [
        {"x_px": math.nan},
        {"saliency": math.inf},
        {"roll_radians": math.nan},
        {"size_px": -1},
        {"y_px": 1e30},
        {"description": bytes(5000)},
    ],
)
def test_a_target_that_cannot_be_is_refused(scripted, portrait, target, change):
    with scripted(lambda: [batch(target | change), END]) as remote, pytest.raises(ServerError):
        remote.detect(portrait)


@pytest.mark.parametrize("each", [0, 2000, 1_000_000])
def test_targets_without_end_are_refused(scripted, portrait, target, each):
    message = pb.TargetBatch(targets=[target] * min(each, 2000))
    if each > 2000:
        message = pb.TargetBatch.FromString(b"\x12\0" * each)
    with (
        scripted(lambda: itertools.repeat({"target_batch": message})) as remote,
        pytest.raises(ServerError, match=r"over [\d,]+ targets"),
    ):
        remote.detect(portrait[:32, :32])


@pytest.mark.parametrize(
    "answer", [{"frame_end": {"frame_number": 7}}, {"welcome": {}}, {"source_answers": {}}]
)
def test_an_answer_to_something_else_is_refused(scripted, portrait, answer):
    with scripted(lambda: [answer]) as remote, pytest.raises(ServerError, match="not asked"):
        remote.detect(portrait)


@pytest.mark.parametrize(
    "welcome",
    [
        {"needs": {}},
        {"needs": {"pixels": pb.PIXELS_GREY, "halvings": 4_000_000_000}},
        {"limits": LIMITS | {"max_chunk_bytes": 0}},
        {"limits": LIMITS | {"max_frames_in_flight": 0}},
    ],
)
def test_a_welcome_that_no_client_can_meet_is_refused(scripted, welcome):
    with pytest.raises(ServerError, match="no client can meet"), scripted(**welcome):
        pass


def test_a_server_too_old_to_describe_is_refused_at_the_start(scripted):
    scripted.service.welcome = {"described": False}
    dialler = Dialler(Server(scripted.address))
    with pytest.raises(ServerError, match=r"too old .*upgrade"):
        dialler.dial(pb.Hello(method="learned", look_digest="0123456789abcdef"))
    dialler.close()


_NUMBERS = st.floats(width=32) | st.floats(0, 300, width=32)
_COUNTS = st.sampled_from([0, 1, 2, 6, 320, 2**32 - 1])
_FRAMES = st.fixed_dictionaries(
    {"width_px": st.just(320) | _COUNTS, "height_px": st.just(240) | _COUNTS},
    optional={
        "number": _COUNTS,
        "time_seconds": _NUMBERS,
        "orientation": _COUNTS,
        "pixel_shape": st.fixed_dictionaries({"numerator": _COUNTS, "denominator": _COUNTS}),
    },
)


@given(st.data())
def test_any_answer_gives_faces_or_an_error_of_ours(scripted, portrait, video, target, data):
    length = len(target.get("description", b""))
    changes = dict.fromkeys(("x_px", "size_px", "reach_px", "saliency"), _NUMBERS)
    changes["description"] = st.binary(min_size=length, max_size=length) | st.binary(max_size=3)
    changed = st.lists(st.fixed_dictionaries({}, optional=changes), max_size=3)
    targets = [target | change for change in data.draw(changed)]
    with scripted(lambda: [batch(*targets), END]) as remote, suppress(ServerError):
        assert all(0 <= face.score <= 1 for face in remote.detect(portrait))

    frames = [frame | {"targets": targets} for frame in data.draw(st.lists(_FRAMES, max_size=3))]
    reply = {"frames": frames, "packets_decoded": data.draw(_COUNTS)}
    reply["ended"] = data.draw(st.booleans())
    with scripted(lambda: [{"source_answers": reply}]) as remote, suppress(ServerError, InputError):
        assert len(list(remote.track(video))) <= 3
