"""From JPEG file to faces through every interface: `python benchmarks/interfaces.py`. For Linux."""

import json
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

import cv2
import psutil

import peers
from facecue import Detector
from facecue_common.model_files import NETWORK_PROFILES
from facecue_common.v1.faces_pb2 import FindFacesRequest
from facecue_common.v1.faces_pb2_grpc import FacesServiceStub
from inputs import photos
from pages import publish, table
from processes import FACECUE, measured

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from serving import Served, channel_to

#: Each size, and how many photos of it take long enough to be timed.
SIZES = {
    "QCIF": ((176, 144), 800),
    "VGA": ((640, 480), 200),
    "1080p": ((1920, 1080), 32),
    "12 MP": ((4000, 3000), 8),
}
PEER = "YuNet-n, halved"
#: Gives the number of faces in a folder's photos, and the CPU seconds that finding them took.
Way = Callable[[list[Path]], tuple[int, float]]


def timed(served: Served, count_faces: Callable[[list[Path]], Iterator[int]]) -> Way:
    """The CPU time of this process, the server and its workers together."""
    server = psutil.Process(served.process.pid)

    def cpu() -> float:
        others = (server, *server.children())
        return time.process_time() + sum(sum(other.cpu_times()[:2]) for other in others)

    def way(paths: list[Path]) -> tuple[int, float]:
        sum(count_faces(paths[:1]))
        start = cpu()
        return sum(count_faces(paths)), cpu() - start

    return way


def command(profile: str, paths: list[Path]) -> tuple[int, float]:
    """Less the start-up, which a run on one of the photos shows."""
    detect = [*FACECUE, "detect", "--profile", profile, "--threads", 1, "--format", "jsonl"]
    one, whole = measured([*detect, paths[0]]), measured([*detect, paths[0].parent])
    faces = sum(len(json.loads(line)["faces"]) for line in whole.output.splitlines())
    return faces, (whole.cpu_seconds - one.cpu_seconds) * len(paths) / (len(paths) - 1)


def post(connection: socket.socket, answers: BinaryIO, target: str, path: Path) -> int:
    """Written by hand, so that a client library's time doesn't count as facecue's."""
    file = path.read_bytes()
    head = f"POST {target} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(file)}\r\n\r\n"
    connection.sendall(head.encode() + file)
    for line in iter(answers.readline, b"\r\n"):
        if not line:
            raise ConnectionError("the server closed the connection")
        if line.startswith(b"content-length"):
            length = int(line.split()[1])
    return len(json.loads(answers.read(length))["faces"])


def ways(profile: str, served: Served, stack: ExitStack) -> dict[str, Way]:
    local = Detector(profile, threads=1)
    remote = stack.enter_context(Detector(profile, server=served.string, threads=1))
    find = FacesServiceStub(stack.enter_context(channel_to(served))).FindFaces

    def call(path: Path) -> int:
        return len(find(FindFacesRequest(picture=path.read_bytes(), profile=profile)).faces)

    def over_http(paths: list[Path]) -> Iterator[int]:
        url = urlsplit(served.url)
        with (
            socket.create_connection((url.hostname, url.port)) as link,
            link.makefile("rb") as file,
        ):
            yield from map(partial(post, link, file, f"{url.path}?profile={profile}"), paths)

    return {
        "`detect`": timed(served, lambda paths: map(len, map(local.detect, paths))),
        "`detect_many`": timed(served, lambda paths: map(len, local.detect_many(paths))),
        "the command": partial(command, profile),
        "gRPC, `server=`": timed(served, lambda paths: map(len, map(remote.detect, paths))),
        "gRPC, one call": timed(served, partial(map, call)),
        "HTTP": timed(served, over_http),
    }


def main() -> None:
    cv2.setNumThreads(1)
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        served = stack.enter_context(Served("--http", 0, "--threads", 1))

        def peer(halved: bool) -> Way:
            detect = peers.yunet(halved, 0.6)
            return timed(served, lambda paths: (len(detect(cv2.imread(str(p)))) for p in paths))

        every = {(PEER, "Python"): peer(True), ("YuNet-n", "Python"): peer(False)}
        for profile in NETWORK_PROFILES:
            every |= {(f"`{profile}`", n): way for n, way in ways(profile, served, stack).items()}
        rows = {key: [*key] for key in every}
        for name, (size, count) in SIZES.items():
            paths = sorted(photos(work, count, size).iterdir())
            results = {key: way(paths) for key, way in every.items()}
            counts = {(key[0], faces) for key, (faces, _) in results.items()}
            if len(counts) > len(dict(counts)):
                sys.exit(f"{name}: the interfaces disagree on the faces: {results}")
            for key, (_, seconds) in results.items():
                speed = results[PEER, "Python"][1] / seconds
                rows[key].append(f"{1000 * seconds / count:.3g} ms ({speed:.2f})")
        small = next(photos(work, 1, SIZES["QCIF"][0]).iterdir())
        start = min(
            (measured([*FACECUE, "detect", small]) for _ in range(3)), key=lambda r: r.cpu_seconds
        )
    note = f"The command starts in {start.cpu_seconds:.2f} s of CPU and {start.megabytes:.0f} MB."
    text = table(["", "through", *SIZES], rows.values())
    publish("performance.md", "interfaces", f"{text}\n\n{note}")


if __name__ == "__main__":
    main()
