"""POST /v1/faces and FindFaces, against a real server."""

import contextlib
import json
import multiprocessing
import os
import shutil
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

import cv2
import grpc
import numpy as np
import PIL.Image
import psutil
import pytest
from grpc import StatusCode
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from hypothesis import given
from hypothesis import strategies as st

from browser import other_site
from facecue import Face
from facecue.profiles.names import PROFILES
from facecue.web.finder import FaceFinder
from facecue.web.openapi import FIELDS
from facecue_cli.serve import serve_http
from facecue_common.connection import Connection, Endpoint
from facecue_common.errors import ServerError, SettingError
from facecue_common.media.pixels import MAX_PIXELS
from facecue_common.model_files import SHIPPED, load_model, save_model
from facecue_common.picture_calls import PICTURE_BYTES, FaceQuery
from facecue_common.v1 import faces_pb2 as pb
from facecue_common.v1.faces_pb2_grpc import FacesServiceStub
from facecue_server import faces_service
from facecue_server.capacity import MESSAGE_BYTES, Limits
from facecue_server.hosting import AttentionServer
from facecue_server.security import Security
from serving import Served, channel_to, ending, eventually, header, hello, open_call
from support import ASTRONAUT_FACE, facecue, overlap

FORM = {"Content-Type": "multipart/form-data; boundary=edge"}
NO_FACES = '{"source": "-", "width": 1, "height": 1, "faces": []}\n'


@pytest.fixture(scope="module")
def photo(astronaut):
    return cv2.imencode(".jpg", astronaut)[1].tobytes()


@pytest.fixture(scope="module")
def finder():
    with FaceFinder() as find:
        yield find


@pytest.fixture(scope="module")
def api(finder):
    with serving(finder) as server:
        yield server


@contextlib.contextmanager
def serving(find, security=None, threads=2, **limits):
    """A server, with `http` for its other port."""
    limits = Limits(**limits)
    settings = {"security": security, "limits": limits, "threads": threads, "find_faces": find}
    with (
        AttentionServer("127.0.0.1:0", **settings) as server,
        serve_http(server, Endpoint("127.0.0.1", 0), limits) as web,
    ):
        server.http = web.endpoint
        yield server


class Held:
    """In place of a finder: answers only once it is released."""

    def __init__(self):
        self.names, self.released = [], threading.Event()

    def __call__(self, file, name, query, most_pixels):
        self.names.append(name)
        assert self.released.wait(100)
        return NO_FACES


def ask(server, body=None, query="", headers=(), path="/v1/faces"):
    with contextlib.closing(HTTPConnection(*server.http, timeout=100)) as connection:
        connection.request(
            "GET" if body is None else "POST", f"{path}?{query}", body, dict(headers)
        )
        response = connection.getresponse()
        response.body = response.read()
    assert response.getheader("Content-Type") == "application/json"
    response.json = json.loads(response.body)
    return response


def call(server, picture, **settings):
    with channel_to(server) as channel:
        request = pb.FindFacesRequest(picture=picture, **settings)
        return FacesServiceStub(channel).FindFaces(request, timeout=100)


def refusal_of(server, picture, **settings):
    with pytest.raises(grpc.RpcError) as caught:
        call(server, picture, **settings)
    return caught.value.code(), caught.value.details()


def form(*files, end=b"--edge--\r\n"):
    head = '--edge\r\nContent-Disposition: form-data; name="file"; filename="{}"\r\n\r\n'
    return b"".join(head.format(name).encode() + file + b"\r\n" for name, file in files) + end


def started(server, body, length=None, headers=""):
    """A connection that has sent a request, or its start, and reads nothing."""
    connection = socket.create_connection(server.http, timeout=100)
    head = f"POST /v1/faces HTTP/1.1\r\nHost: localhost\r\n{headers}"
    connection.sendall(f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body)
    return connection


def in_hand(server):
    return server.pictures.metrics.registry.get_sample_value("facecue_picture_calls")


@pytest.mark.parametrize(
    "settings", [{}, {"threshold": 0, "min_face": 12}, {"max_face": 40}, {"profile": "multiview"}]
)
def test_both_calls_give_what_detect_prints(api, astronaut, tmp_path, settings):
    # Stored on its side, as a phone would.
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    path = tmp_path / "é & ø.jpg"
    PIL.Image.fromarray(np.rot90(astronaut[:300, :, ::-1])).save(path, exif=exif)
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    printed = facecue("detect", path.name, "--format=jsonl", *options, cwd=tmp_path).stdout
    record, file = json.loads(printed), path.read_bytes()
    assert bool(record["faces"]) == ("max_face" not in settings)

    query = "&".join(f"{name}={value}" for name, value in settings.items())
    assert ask(api, form((path.name, file)), query, FORM).body.decode() == printed
    assert ask(api, file, query).json == record | {"source": "-"}
    answer = call(api, file, **{k.replace("_face", "_face_px"): v for k, v in settings.items()})
    assert (answer.width_px, answer.height_px) == (512, 300)
    assert answer == faces_service._response(record)


def test_no_field_of_a_face_or_a_query_is_left_out():
    face = Face((1, 2, 3, 4), 0.5, "profile", 70.0, None, ((5.0, 6.0),) * 5, -8.0)
    sent = faces_service._response({"width": 9, "height": 9, "faces": [face.to_record()]}).faces[0]
    assert sent == pb.Face(
        box=pb.Box(x_px=1, y_px=2, width_px=3, height_px=4),
        score=0.5,
        view="profile",
        yaw_degrees=70,
        landmarks=[pb.Point(x_px=5, y_px=6)] * 5,
        roll_degrees=-8,
    )

    def names(message):
        return {f.name.removesuffix("_px").removesuffix("_degrees") for f in message.fields}

    assert names(pb.Face.DESCRIPTOR) == face.to_record().keys() - {"track"}
    queried = {field.name for field in fields(FaceQuery)}
    assert names(pb.FindFacesRequest.DESCRIPTOR) - {"picture"} == queried == FIELDS.keys()


def test_every_field_reaches_the_detector_either_way(photo):
    asked = []

    def find(file, name, query, most_pixels):
        asked.append(query)
        return NO_FACES

    with serving(find) as server:
        ask(server, photo, "profile=accurate&threshold=0&min_face=30&max_face=90&rotated=true")
        call(
            server,
            photo,
            profile="accurate",
            threshold=0,
            min_face_px=30,
            max_face_px=90,
            rotated=True,
        )
        ask(server, photo, "rotated=false")
        call(server, photo)
    assert asked == [FaceQuery("accurate", 0, 30, 90, True)] * 2 + [FaceQuery()] * 2


def test_the_client_in_the_docs_works(api, photo, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "http.md").read_text("utf-8")
    code = page.split("```python\n")[1].split("```")[0]
    (tmp_path / "photo.jpg").write_bytes(photo)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    exec(code.replace("127.0.0.1:50000", api.address), {})
    assert overlap(list(map(int, capsys.readouterr().out.split()[:4])), ASTRONAUT_FACE) > 0.5


def test_the_api_describes_itself(api, photo):
    described = ask(api, path="/openapi.json").json
    schemas, faces = described["components"]["schemas"], described["paths"]["/v1/faces"]["post"]
    assert list(schemas["Face"]["properties"]) == list(Face((0, 0, 1, 1), 1).to_record())
    assert list(schemas["Faces"]["properties"]) == list(ask(api, photo).json)
    assert faces["parameters"][0]["schema"]["enum"] == list(PROFILES)
    assert ask(api, path="/v1/health").json == {"status": "serving"}
    with channel_to(api) as channel:
        assert faces_service.SERVICE in ProtoReflectionDescriptorDatabase(channel).get_services()


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("treshold=0.5", "unknown query field 'treshold'"),
        ("threshold=high", "must be a number"),
        ("rotated=maybe", "must be a boolean"),
        ("threshold=nan", "from 0 to 1"),
        ("min_face=30&min-face=40", "given twice"),
        ("min_face=1", "at least 10 px"),
        ("min_face=50&max_face=40", "at least min_face"),
        ("profile=../fast", "unknown profile"),
    ],
)
def test_a_wrong_query_is_named(api, photo, query, cause):
    response = ask(api, photo, query)
    assert response.status == 400 and cause in response.json["error"]


def test_each_kind_of_wrong_request_has_its_status(api, photo):
    def outcome(*arguments, **settings):
        response = ask(api, *arguments, **settings)
        return f"{response.status} {response.json['error']}"

    assert outcome(b"") == "422 the picture is empty"
    assert outcome(b"{}").startswith("422 the picture is not a JPEG")
    assert outcome(photo[:5000]) == "422 the picture is truncated or damaged"
    assert "400 a form must hold one" in outcome(form(("a", photo), ("b", photo)), headers=FORM)
    assert "400 the form has no file" in outcome(form(("a", photo), end=b""), headers=FORM)
    assert "400 the form is malformed" in outcome(b"--edge\r\n\0", headers=FORM)
    assert outcome().startswith("405") and outcome(path="/v2/faces").startswith("404")
    assert refusal_of(api, b"") == (StatusCode.INVALID_ARGUMENT, "the picture is empty")
    assert refusal_of(api, photo, threshold=2)[0] is StatusCode.INVALID_ARGUMENT
    assert refusal_of(api, photo, profile="x" * 100_000)[0] is StatusCode.INVALID_ARGUMENT
    eventually(lambda: in_hand(api) == 0)


@given(st.data())
def test_a_damaged_request_never_fails_the_server(api, data):
    body = bytearray(form(("a.png", cv2.imencode(".png", np.eye(24, dtype=np.uint8))[1].tobytes())))
    for _ in range(data.draw(st.integers(0, 3))):
        at = data.draw(st.integers(0, len(body) - 1))
        body[at : at + 1] = data.draw(st.binary(max_size=3))
    values = st.floats().map(str) | st.text(max_size=5)
    query = data.draw(st.dictionaries(st.sampled_from(list(FIELDS)), values, max_size=2))
    text = "&".join(f"{name}={quote(value)}" for name, value in query.items())
    assert ask(api, bytes(body), text, FORM).status in (200, 400, 422)


def test_a_large_photo_fits_in_one_message_but_a_streams_messages_stay_small(api, astronaut):
    large = cv2.imencode(".bmp", cv2.resize(astronaut, None, fx=4, fy=4))[1].tobytes()
    assert len(large) > 12_000_000
    box = call(api, large, min_face_px=200).faces[0].box
    found = box.x_px, box.y_px, box.width_px, box.height_px
    assert overlap(found, [4 * side for side in ASTRONAUT_FACE]) > 0.5
    with (
        channel_to(api) as channel,
        open_call(channel, hello(), header(2000, 2000, bytes(MESSAGE_BYTES))) as stream,
    ):
        assert ending(stream)[0] is StatusCode.RESOURCE_EXHAUSTED


def test_too_many_bytes_are_refused_whether_or_not_they_are_announced(api):
    with started(api, b"", length=10**10) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert ask(api, (bytes(1 << 20) for _ in range(33))).status == 413
    assert refusal_of(api, bytes(PICTURE_BYTES + 1))[0] is StatusCode.RESOURCE_EXHAUSTED


def test_too_many_pixels_are_refused_before_decoding(finder, photo):
    # Decoding would find it truncated.
    photo = photo[:5000]
    with serving(finder, pixels=100_000) as server:
        response = ask(server, photo)
        assert response.status == 422 and "the limit is 100,000" in response.json["error"]
        assert refusal_of(server, photo) == (StatusCode.INVALID_ARGUMENT, response.json["error"])


def test_large_files_share_the_limit_on_memory_which_frees_up_again(finder, photo):
    with serving(finder, payload_bytes=6 << 20) as server:
        assert ask(server, photo.ljust(7 << 20, b"\0")).status == 503
        assert [ask(server, photo.ljust(5 << 20, b"\0")).status for _ in range(2)] == [200, 200]


def test_a_full_server_says_so_and_drops_the_pictures_of_clients_that_leave(photo):
    with serving(held := Held(), threads=1, streams=3) as server, channel_to(server) as channel:
        kind = f"Content-Type: {FORM['Content-Type']}\r\n"
        with started(server, form(("first", photo)), headers=kind) as first:
            eventually(lambda: held.names)
            queued = FacesServiceStub(channel).FindFaces.future(pb.FindFacesRequest(picture=photo))
            with started(server, photo):
                eventually(lambda: in_hand(server) == 3)
                response = ask(server, photo)
                assert (response.status, response.getheader("Retry-After")) == (503, "1")
                assert refusal_of(server, photo)[0] is StatusCode.RESOURCE_EXHAUSTED
                # A stream has a place and a thread of its own all the while.
                with open_call(channel, hello("exhaustive"), header(64, 64)) as stream:
                    assert any(answer.HasField("frame_end") for answer in stream)
            queued.cancel()
            eventually(lambda: in_hand(server) == 1)
            held.released.set()
            assert first.recv(12) == b"HTTP/1.1 200"
        assert ask(server, form(("last", photo)), headers=FORM).status == 200
    assert held.names == ["first", "last"]


def test_stalled_uploads_give_up_their_places(finder, photo):
    with serving(finder, chunk_seconds=0.3) as server, channel_to(server) as channel:
        with started(server, photo[:100], length=len(photo)) as connection:
            assert connection.recv(12) == b"HTTP/1.1 408"
        over = threading.Event()
        silent = channel.stream_unary(f"/{faces_service.SERVICE}/FindFaces")
        stalled = [silent.future(iter(over.wait, True)) for _ in range(faces_service._RECEIVING)]
        eventually(lambda: in_hand(server) == len(stalled))
        assert call(server, photo).faces
        eventually(lambda: any(each.done() for each in stalled))
        over.set()


def test_a_stopping_server_answers_the_pictures_in_hand(photo):
    with serving(held := Held()) as server, ThreadPoolExecutor() as pool:
        answers = pool.submit(ask, server, photo), pool.submit(call, server, photo)
        eventually(lambda: len(held.names) == 2)
        stopped = pool.submit(server.stop)
        eventually(lambda: ask(server, path="/v1/health").status == 503)
        assert ask(server, photo).json == {"error": "the server is stopping"}
        held.released.set()
        stopped.result()
        assert answers[0].result().status == 200 and answers[1].result().width_px == 1


@pytest.mark.parametrize("way", ["http", "grpc"])
def test_200_clients_at_once_each_get_their_own_faces(finder, astronaut, way):
    everyone = threading.Event()

    def find(*arguments):
        assert everyone.wait(100)
        return finder(*arguments)

    def client(width):
        file = cv2.imencode(".jpg", astronaut[:220, 120 : 120 + width])[1].tobytes()
        if way == "http":
            record = ask(server, file).json
            return record["width"], bool(record["faces"])
        answer = call(server, file)
        return answer.width_px, bool(answer.faces)

    widths = range(190, 390)
    with serving(find) as server, ThreadPoolExecutor(len(widths)) as pool:
        answers = pool.map(client, widths)
        eventually(lambda: in_hand(server) == 200, 100)
        everyone.set()
        assert list(answers) == [(width, True) for width in widths]


@pytest.mark.skipif(os.name != "posix", reason="suspends a process")
def test_a_worker_that_dies_fails_one_picture_at_most(photo):
    others = set(multiprocessing.active_children())

    def worker():
        (only,) = set(multiprocessing.active_children()) - others
        return only

    with FaceFinder() as find, ThreadPoolExecutor() as pool:
        line = find(photo, "", FaceQuery(), MAX_PIXELS)
        (idle := worker()).kill()
        idle.join()
        assert find(photo, "", FaceQuery(), MAX_PIXELS) == line

        os.kill(worker().pid, signal.SIGSTOP)
        doomed = pool.submit(find, photo, "", FaceQuery(), MAX_PIXELS)
        eventually(lambda: not find._idle)
        worker().kill()
        with pytest.raises(ServerError, match="died on this picture"):
            doomed.result()
        assert find(photo, "", FaceQuery(), MAX_PIXELS) == line
    assert set(multiprocessing.active_children()) == others


def test_the_servers_own_model_is_the_default(photo, tmp_path):
    save_model(replace(load_model(SHIPPED / "fast"), threshold=0.0), tmp_path / "eager")
    with FaceFinder(tmp_path / "eager") as find:
        own, shipped = (
            find(photo, "", FaceQuery(min_face=10), MAX_PIXELS),
            load_model(SHIPPED / "fast"),
        )
        assert own == find(photo, "", FaceQuery("fast", 0, 10), MAX_PIXELS)
        assert own != find(photo, "", FaceQuery("fast", shipped.threshold, 10), MAX_PIXELS)


def test_on_loopback_a_page_from_elsewhere_cannot_use_it(photo, page):
    post = """([url, file, mode]) => fetch(url, {method: "POST", mode, body: new Uint8Array(file)})
      .then((answer) => answer.status, () => "failed")"""
    with serving(held := Held()) as server, other_site() as elsewhere:
        held.released.set()
        page.goto(elsewhere)
        for mode in ("cors", "no-cors"):
            arguments = [f"http://{server.http}/v1/faces", list(photo), mode]
            assert page.evaluate(post, arguments) == "failed"
        assert ask(server, photo, headers={"Host": "rebound.test"}).status == 403
        assert not held.names
        assert ask(server, photo).status == 200


def test_both_calls_want_the_token(finder, photo, tmp_path):
    with serving(finder, Security(tmp_path, plaintext=True)) as server:
        token = server.connection.token
        for shown, cause in (("", "missing"), ("Bearer 0", "wrong"), (f"Basic {token}", "wrong")):
            response = ask(server, photo, headers={"Authorization": shown})
            assert response.status == 401 and cause in response.json["error"]
        assert ask(server, path="/openapi.json").status == 401
        assert ask(server, path="/v1/health").status == 200
        assert refusal_of(server, photo)[0] is StatusCode.UNAUTHENTICATED
        headers = {"Authorization": f"Bearer {token}", "Host": "attic"}
        assert ask(server, photo, headers=headers).json["faces"]


def test_http_for_other_machines_turns_protection_on_for_both_ports(api, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    loopback, everywhere = Endpoint("127.0.0.1", 0), Endpoint("0.0.0.0", 0)
    assert Security().covering(loopback).load(loopback) == ("", None)
    assert all(Security().covering(everywhere).load(loopback))
    with pytest.raises(SettingError, match="without a token"):
        serve_http(api, everywhere, Limits())


@pytest.mark.skipif(not shutil.which("curl") or os.name != "posix", reason="needs curl and SIGTERM")
def test_the_command_serves_curl_over_tls_and_leaves_no_process(photo, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(photo)
    with Served("--http", 0, "--credentials", tmp_path / "keys") as served:
        address, token = served.url.split("/")[2], Connection.parse(served.string).token
        curl = ["curl", "-sS", "--noproxy", "*", "--cacert", "keys/certificate.pem"]
        curl += ["--connect-to", f"::{address}", "-H", f"Authorization: Bearer {token}"]
        for upload in (["--data-binary", "@photo.jpg"], ["-F", "file=@photo.jpg"]):
            command = [*curl, *upload, "https://facecue/v1/faces"]
            record = json.loads(subprocess.check_output(command, cwd=tmp_path))
            assert overlap(record["faces"][0]["box"], ASTRONAUT_FACE) > 0.5
        workers = psutil.Process(served.process.pid).children()
        served.process.terminate()
        # The pipes end only when every process that holds them has.
        log = served.process.communicate(timeout=60)[1]
        assert workers and served.process.returncode == 0
        assert "Traceback" not in log and token not in log
