"""`facecue watch`: CPU for a 1080p camera, the delay of its alerts, and memory over many events.

Needs mediamtx and mosquitto. With --quick it measures less, and only prints.
"""

import argparse
import contextlib
import itertools
import json
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import psutil
from skimage import data as samples

from pages import publish, table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from brokers import HookServer, Mosquitto
from cameras import RtspServer, Running
from footage import scene, write_clip
from serving import Served

RATE, MIN_DURATION = 25, 1
#: The scene repeats after this many frames. In the busy one, people are there from this frame on.
LOOP, ARRIVAL = 125, 38


class Measured(NamedTuple):
    #: Shares of one core.
    client: float
    server: float
    delays: list[float]


def frames(people: int) -> Iterator[np.ndarray]:
    room = cv2.resize(samples.coffee()[..., ::-1], (1920, 1080))
    head = samples.astronaut()[16:216, 128:320, ::-1]
    rng = np.random.default_rng(0)
    grainy = [cv2.add(room, rng.integers(0, 5, room.shape, np.uint8)) for _ in range(7)]
    for number in range(LOOP):
        image = grainy[number % len(grainy)].copy()
        for person in range(people if number >= ARRIVAL else 0):
            x, y = 100 + 500 * person + 4 * (number - ARRIVAL), 200 + 200 * person
            image[y : y + 200, x : x + 192] = head
        yield image


def encode(path: Path, people: int) -> Path:
    with av.open(path, "w") as file:
        options = {"preset": "superfast", "tune": "zerolatency", "g": "25", "sc_threshold": "0"}
        stream = file.add_stream("libx264", RATE, options)
        codec = stream.cctx
        codec.width, codec.height, codec.bit_rate, codec.thread_count = 1920, 1080, 4_000_000, 1
        for image in frames(people):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        file.mux(stream.encode())
    return path


def decoding_share(path: Path) -> float:
    """Of one core, for PyAV to decode the clip at its own speed and make BGR pixels."""
    start = time.thread_time()
    with av.open(path) as file:
        file.streams.video[0].cctx.thread_count = 1
        converter = av.video.reformatter.VideoReformatter()
        for frame in file.decode(video=0):
            converter.reformat(frame, format="bgr24", threads=1).to_ndarray()
    return (time.thread_time() - start) * RATE / LOOP


@contextlib.contextmanager
def looped(path: Path, url: str) -> Iterator[list[float]]:
    """Send a clip's packets round and round. Gives the times at which frame ARRIVAL was sent."""
    arrivals, stop = [], threading.Event()

    def send() -> None:
        options = {"rtsp_transport": "tcp"}
        with av.open(path) as file, av.open(url, "w", "rtsp", container_options=options) as out:
            stream = out.add_stream_from_template(file.streams.video[0])
            coded = [(bytes(p), p.is_keyframe) for p in file.demux(video=0) if p.size]
            start = time.monotonic()
            for number, (data, key) in enumerate(itertools.cycle(coded)):
                if stop.wait(start + number / RATE - time.monotonic()):
                    return
                packet = av.Packet(data)
                packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, RATE), key
                packet.pts = packet.dts = number
                if number % LOOP == ARRIVAL:
                    arrivals.append(time.time())
                out.mux(packet)

    (thread := threading.Thread(target=send)).start()
    try:
        yield arrivals
    finally:
        stop.set()
        thread.join()


def cpu_seconds(pid: int | None) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2]) if pid else 0


def watch_camera(folder: Path, clip: Path, remote: bool, loops: int) -> Measured:
    folder.mkdir()
    with contextlib.ExitStack() as stack:
        rtsp, broker = (stack.enter_context(part(folder)) for part in (RtspServer, Mosquitto))
        server = stack.enter_context(Served()) if remote else None
        (config := folder / "watch.toml").write_text(f"""
            server = "{server.string if server else ""}"
            mqtt = {{host = "127.0.0.1", port = {broker.port}}}
            cameras.door = {{source = "{rtsp.url}", min_duration = {MIN_DURATION}, cooldown = 1}}
        """)
        arrivals = stack.enter_context(looped(clip, rtsp.url))
        run = stack.enter_context(Running(config, command=["watch"]))
        broker.wait_for("facecue/door/availability", b"online")
        time.sleep(2)
        pids, start = [run.process.pid, server and server.process.pid], time.time()
        before = [cpu_seconds(pid) for pid in pids]
        time.sleep(seconds := loops * LOOP / RATE)
        shares = [(cpu_seconds(pid) - old) / seconds for pid, old in zip(pids, before, strict=True)]
        time.sleep(MIN_DURATION + 1)
    starts = [
        message.came
        for message in broker.messages
        if message.topic == "facecue/events" and json.loads(message.payload)["event"] == "start"
    ]
    # A visit without an alert of its own shows as a delay of a whole loop, or without end.
    delays = [
        min((came for came in starts if came > arrival), default=np.inf) - arrival
        for arrival in arrivals
        if start <= arrival < start + seconds
    ]
    return Measured(*shares, delays)


def cameras(folder: Path, quick: bool) -> Iterator[tuple[str, str]]:
    cpu, delay = [], []
    for name, people, loops in (("idle", 0, 2), ("busy", 3, 6)):
        clip = encode(folder / f"{name}.mp4", people)
        decoding = decoding_share(clip)
        for remote in (False, True):
            got = watch_camera(folder / f"{name}{remote}", clip, remote, 2 if quick else loops)
            where, served = ("yes", f"{got.server:.0%}") if remote else ("no", "")
            client = f"{got.client:.0%} ({got.client / decoding:.2f})"
            cpu.append([name, where, f"{decoding:.0%}", client, served])
            if people:
                late = [1000 * (seconds - MIN_DURATION) for seconds in got.delays]
                figures = (f"{pick(late):.0f} ms" for pick in (statistics.median, max))
                delay.append([where, len(late), *figures])
    yield "cpu", table(["scene", "server", "decoding alone", "`watch`", "`serve`"], cpu)
    yield "delay", table(["server", "visits", "median", "longest"], delay)


def memory(folder: Path, events: int) -> str:
    visit = [scene(*corners, size=(192, 120)) for corners in ([], [], [], [(10, 10)], [(30, 10)])]

    def keys(_: object, stream: av.VideoStream) -> None:
        stream.cctx.gop_size = len(visit)

    # More visits than are counted, so that the process is still there to be measured.
    images = visit * (events // 2 + 200)
    write_clip(folder / "visits.mp4", images, times=range(len(images)), prepare=keys)
    marks, rows = [events * tenths // 10 for tenths in (1, 2, 5, 8, 10)], []
    with Mosquitto(folder) as broker, HookServer() as hook:
        (config := folder / "watch.toml").write_text(f"""
            mqtt = {{host = "127.0.0.1", port = {broker.port}}}
            webhooks = [{{url = "{hook.url}"}}]
            clips.max_size = "1MB"
            cameras.door = {{source = "visits.mp4", cooldown = 1}}
        """)
        with Running(config, command=["watch"]) as run:
            process = psutil.Process(run.process.pid)
            for mark in marks:
                # The fewest of several counts, since a clip or a request may happen to be open.
                files = []
                while len(run.lines) < mark:
                    run.next()
                    files.append(process.num_fds())
                rows.append(
                    (f"{process.memory_info().rss / 1e6:.1f}", min(files), process.num_threads())
                )
    assert all(line["clip"] for line in run.lines if line["event"] == "end")
    names = ("resident MB", "open files", "threads")
    columns = [[name, *row] for name, row in zip(names, zip(*rows, strict=True), strict=True)]
    return table(["events", *(f"{mark:,}" for mark in marks)], columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["cameras", "memory"], help="default: both")
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        blocks = list(cameras(Path(scratch), args.quick)) if args.part != "memory" else []
        if args.part != "cameras":
            blocks.append(("memory", memory(Path(scratch), 200 if args.quick else 2000)))
    for block, text in blocks:
        if args.quick:
            print(text, end="\n\n")
        else:
            publish("watch.md", block, text)


if __name__ == "__main__":
    main()
