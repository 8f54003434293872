"""Pictures a second over HTTP and unary gRPC, beside `facecue detect`, for docs/http.md.

python benchmarks/serving_pictures.py [--publish]

Linux only. With $FACECUE_FULL_DATA it also runs on WIDER's pictures.
"""

import json
import os
import resource
import socket
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from urllib.parse import urlsplit

import cv2
import psutil

from facecue_common.cores import usable_cores
from facecue_common.v1.faces_pb2 import FindFacesRequest
from facecue_common.v1.faces_pb2_grpc import FacesServiceStub
from pages import DATA, publish, table
from processes import FACECUE, measured

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from serving import Served, channel_to

CLIENTS = 4 * usable_cores()


def picture_sets(scratch):
    fddb = sorted((DATA / "test" / "fddb" / "images").rglob("*.jpg"))
    yield "`fddb`, 0.15 MP", fddb
    if full := os.environ.get("FACECUE_FULL_DATA"):
        yield "`wider`, 0.9 MP", sorted(Path(full, "test", "wider", "images").rglob("*.jpg"))[:300]
    large = [scratch / f"{number}.jpg" for number in range(24)]
    for source, path in zip(fddb, large, strict=False):
        cv2.imwrite(str(path), cv2.resize(cv2.imread(str(source)), (4000, 3000)))
    yield "enlarged to 12 MP", large


def detect(paths):
    """Seconds, CPU seconds and faces, less the start-up that a run on two tiny pictures shows."""

    def run(sources):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        ended = measured([*FACECUE, "detect", *sources, "--format", "jsonl"])
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return ended, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        for name in ("a.png", "b.png"):
            cv2.imwrite(f"{folder}/{name}", cv2.imread(str(paths[0]))[:32, :32])
        start, start_cpu = min((run([folder]) for _ in range(2)), key=lambda ran: ran[0].seconds)
    whole, cpu = run(paths)
    faces = sum(len(json.loads(line)["faces"]) for line in whole.output.splitlines())
    return whole.seconds - start.seconds, cpu - start_cpu, faces


def http_client(served, stack):
    """Written by hand, since `http.client` would take a tenth of the cores that are measured."""
    url = urlsplit(served.url)
    connection = stack.enter_context(socket.create_connection((url.hostname, url.port)))
    answers = stack.enter_context(connection.makefile("rb"))
    head = f"POST {url.path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n".encode()

    def count_faces(file):
        connection.sendall(head % len(file) + file)
        for line in iter(answers.readline, b"\r\n"):
            if not line:
                raise ConnectionError("the server closed the connection")
            if line.startswith(b"content-length"):
                length = int(line.split()[1])
        return len(json.loads(answers.read(length))["faces"])

    return count_faces


def grpc_client(served, stack):
    call = FacesServiceStub(stack.enter_context(channel_to(served))).FindFaces
    return lambda file: len(call(FindFacesRequest(picture=file)).faces)


def serve(served, connect, paths):
    """Seconds, the server's CPU seconds and faces. Each client asks again when it is answered."""
    server = psutil.Process(served.process.pid)

    def cpu():
        return sum(sum(process.cpu_times()[:2]) for process in (server, *server.children()))

    def work_through(queue, client):
        return sum(map(client, iter(queue.get, None)))

    def run(files):
        queue = SimpleQueue()
        for file in [*files, *[None] * CLIENTS]:
            queue.put(file)
        return sum(pool.map(partial(work_through, queue), clients))

    files = [path.read_bytes() for path in paths]
    with ExitStack() as stack, ThreadPoolExecutor(CLIENTS) as pool:
        clients = [connect(served, stack) for _ in range(CLIENTS)]
        run(files[:CLIENTS])
        start, start_cpu = time.perf_counter(), cpu()
        faces = run(files)
        return time.perf_counter() - start, cpu() - start_cpu, faces


def main():
    rows = []
    with tempfile.TemporaryDirectory() as scratch, Served("--http", 0) as served:
        for name, paths in picture_sets(Path(scratch)):
            seconds, cpu, faces = detect(paths)
            calls = [serve(served, connect, paths) for connect in (http_client, grpc_client)]
            if any(call[2] != faces for call in calls):
                sys.exit(f"{name}: detect found {faces} faces, and the calls {calls}")
            by_clock = [f"{seconds / call[0]:.0%}" for call in calls]
            by_cpu = [f"{cpu / call[1]:.0%}" for call in calls]
            rows.append([name, f"{len(paths) / seconds:.0f}", *by_clock, *by_cpu])
    header = ["pictures", "`detect`, a second", "HTTP", "gRPC", "HTTP by CPU", "gRPC by CPU"]
    if "--publish" in sys.argv:
        publish("http.md", "serving-pictures", table(header, rows))
    else:
        print(table(header, rows))


if __name__ == "__main__":
    main()
