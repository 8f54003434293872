"""What a server costs and gains, for docs/deployment.md. Linux only.

python benchmarks/network.py [PART ...] [--share 0.25]

client     the client's CPU, memory and upload on 1080p video and 12 MP photos
cameras    how many 1080p cameras a core carries
otherwise  the runs in which a server gains little or nothing
lossy      bandwidth and recall of frames that are encoded again
large      memory for 100 megapixels
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import psutil

from facecue import Detector, Server
from facecue_common.connection import Connection
from facecue_common.model_files import NETWORK_PROFILES
from facecue_training.datasets import read_dataset
from facecue_training.evaluation import judge
from facecue_training.scoring import Curve, match
from inputs import RATE, looped, photos, repeated, write_full_hd
from pages import DATA, publish, table
from processes import FACECUE, measured, peak_megabytes

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import cameras as camera_tools
from coding import picture_data
from links import Relay
from serving import Served, string_for

PAGE = "deployment.md"
VIDEO = DATA / "test" / "video"
HD = (1280, 720)
KEY_EVERY = 60


@contextmanager
def serving():
    """A server with TLS and a token, as off loopback."""
    with tempfile.TemporaryDirectory() as folder, Served("--credentials", folder) as served:
        served.connection = Connection.parse(served.string)
        yield served


def frames_of(name):
    video = cv2.VideoCapture(str(VIDEO / name))
    while (frame := video.read()[1]) is not None:
        yield frame


def mosaic(length):
    """720p with detail and movement everywhere: the CIF clips side by side, at their own size."""
    clips = [frames_of(path.name) for path in sorted(VIDEO.glob("*_cif.mp4"))]
    for tiles in islice(zip(*clips, strict=False), length):
        rows = [np.hstack([tiles[(4 * y + x) % len(tiles)] for x in range(4)]) for y in range(3)]
        yield np.ascontiguousarray(np.vstack(rows)[: HD[1], : HD[0]])


def enlarged(name, length):
    return (cv2.resize(frame, HD) for frame in islice(frames_of(name), length))


@cache
def full_hd(folder, length):
    """Two people talking, enlarged and with sensor noise, at 4 Mbit/s. Two seconds repeat."""
    if length > KEY_EVERY:
        return looped(full_hd(folder, KEY_EVERY), length)
    grain = np.random.default_rng(0).normal(0, 2, (1080 + length, 1920, 3)).astype(np.int16)

    def noisy(n, frame):
        noise = np.roll(grain[n : n + 1080], 97 * n, 1)
        return cv2.add(cv2.resize(frame[20:218], (1920, 1080)), noise, dtype=cv2.CV_8U)

    frames = map(noisy, range(length), frames_of("paris_cif.mp4"))
    return write_full_hd(folder / f"{length}.mp4", frames)


@cache
def fddb():
    return [sample.path for sample in read_dataset(DATA / "test" / "fddb").samples]


class Cost(NamedTuple):
    """Of one command. Seconds are of CPU time."""

    seconds: float
    server_seconds: float
    megabytes: float
    uploaded: int
    output: str


def _cpu(pid):
    return sum(psutil.Process(pid).cpu_times()[:2])


def costs(served, source, least, *options):
    """Alone and with the server, less what the same command takes for the `least` input."""

    def run(source, *link):
        relay.sent.clear()
        own, server = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), _cpu(pid)
        ended = measured([*FACECUE, "detect", source, "--format=jsonl", *options, *link])
        own = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - own
        return Cost(own, _cpu(pid) - server, ended.megabytes, len(relay.sent), ended.output)

    with closing(Relay(served.address)) as relay:
        pid, both = served.process.pid, []
        for link in [], ["--server", string_for(served, relay.address)]:
            start_up, whole = min(run(least, *link).seconds for _ in "ab"), run(source, *link)
            both.append(whole._replace(seconds=whole.seconds - start_up))
    return both


@cache
def _tiny(folder, suffix):
    if suffix != ".mp4":
        return photos(folder, 2, (64, 48), suffix)
    with av.open(path := folder / "tiny.mp4", "w") as file:
        stream = file.add_stream("libx264", RATE, width=64, height=48)
        file.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), "u1"), "bgr24")))
        file.mux(stream.encode())
    return path


def client(folder, share):
    rows = []
    with serving() as served:
        for profile in NETWORK_PROFILES:
            # Slower profiles need less input for as steady a figure.
            own = share if profile == "fast" else share / 2
            frames, number = max(int(20 * own), 1) * KEY_EVERY, max(int(40 * own), 1)
            video, stills = full_hd(folder, frames), photos(folder, number)
            stored = sum(path.stat().st_size for path in stills.iterdir())
            each = f"{stored / number / 1e6:.1f} MB each"
            for name, source, suffix, size in (
                (f"{frames:,} frames of 1080p", video, ".mp4", picture_data(video)),
                (f"{number} photos of 12 MP, {each}", stills, ".jpg", stored),
            ):
                alone, split = costs(served, source, _tiny(folder, suffix), "--profile", profile)
                rows.append(
                    [
                        name,
                        f"`{profile}`",
                        f"{alone.seconds:.2f} s, {alone.megabytes:.0f} MB",
                        f"{split.seconds:.2f} s, {split.megabytes:.0f} MB",
                        f"{split.seconds / alone.seconds:.2f}",
                        f"{split.server_seconds:.2f} s",
                        f"{split.uploaded / size:.3f}",
                        "identical" if split.output == alone.output else "differs",
                    ]
                )
    header = ["input", "profile", "alone", "client", "ratio", "server", "upload", "output"]
    publish(PAGE, "client", table(header, rows))


def otherwise(folder, share):
    clip, tiny = full_hd(folder, 2 * KEY_EVERY), _tiny(folder, ".mp4")
    small, lossless = (
        photos(folder, int(number * share), (640, 480), suffix)
        for number, suffix in ((120, ".jpg"), (60, ".png"))
    )
    cases = {
        "video of 352 x 288": (VIDEO / "paris_cif.mp4", tiny),
        "JPEG files of 640 x 480": (small, _tiny(folder, ".jpg")),
        "PNG files of 640 x 480": (lossless, _tiny(folder, ".png"), "--compression=lossy"),
        "1080p with `--crops`": (clip, tiny, "--crops", folder / "crops"),
        "1080p with `--compression lossy`": (clip, tiny, "--compression=lossy"),
    }
    with serving() as served:
        pairs = {name: costs(served, *case) for name, case in cases.items()}
    rows = [
        [name, f"{split.seconds / alone.seconds:.2f}"] for name, (alone, split) in pairs.items()
    ]
    publish(PAGE, "otherwise", table(["with `fast`", "the client's CPU, as a ratio"], rows))


def cameras(folder, share):
    """The camera waits for each frame's result, so that none is skipped on a busy machine."""
    clip, rows, answered = full_hd(folder, KEY_EVERY), [], threading.Event()

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            patience = 0
            with suppress(OSError, av.FFmpegError), av.open(self.wfile, "w", "mpegts") as file:
                for packet in repeated(clip, file):
                    answered.clear()
                    file.mux(packet)
                    time.sleep(1 / RATE)
                    patience = 1 if answered.wait(patience) else patience

        def log_message(self, *_):
            pass

    with camera_tools.serving(Camera) as camera:
        url, seconds = f"http://127.0.0.1:{camera.server_port}/", max(int(2 * share), 1) * 2
        for profile in NETWORK_PROFILES:
            with serving() as served:
                arguments, server = [url, "--profile", profile], served.process.pid
                alone, _, _ = _watched(arguments, server, seconds, answered)
                own, theirs, searched = _watched(
                    [*arguments, "--server", served.string], server, seconds, answered
                )
                memory = f"{peak_megabytes(server):.0f} MB"
            carried = [f"{1 / load:.1f}" for load in (alone, theirs, own)]
            rows.append([f"`{profile}`", *carried, f"{searched:.0%}", memory])
    header = ["profile", "a core without a server", "a server core", "a client core"]
    publish(PAGE, "cameras", table([*header, "frames searched", "server's memory"], rows))


def _watched(arguments, server, seconds, answered):
    """The cores that a camera takes in the command and in the server, and the share searched."""
    command = [*FACECUE, "detect", "--format=jsonl", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        numbers = (answered.set() or json.loads(line).get("frame", 0) for line in run.stdout)
        first = next(number for number in numbers if number >= KEY_EVERY)
        before = np.array([_cpu(run.pid), _cpu(server)])
        searched = 0
        for last in numbers:
            searched += 1
            if last >= first + RATE * seconds:
                break
        used = np.array([_cpu(run.pid), _cpu(server)]) - before
        run.kill()
    return *(used * RATE / (last - first)), searched / (last - first)


def lossy(folder, share):
    rng = np.random.default_rng(0)
    grain = rng.normal(0, 8, (HD[1] + 100, HD[0], 3)).astype(np.int16)
    scenes = {
        "`foreman`, enlarged: a shaking camera": enlarged("foreman_cif.mp4", 100),
        "twelve CIF clips side by side": mosaic(100),
        "the same with heavy sensor noise": (
            cv2.add(frame, np.roll(grain[n:][: HD[1]], 97 * n, 1), dtype=cv2.CV_8U)
            for n, frame in enumerate(mosaic(100))
        ),
    }
    with serving() as served, closing(Relay(served.address)) as relay:
        server = Server(string_for(served, relay.address), "lossy")
        with Detector(threads=1) as embedded, Detector(server=server, threads=1) as remote:
            rows = []
            for name, frames in scenes.items():
                relay.sent.clear()
                seconds = sum(1 for _ in remote.track(frames)) / 30
                rows.append([name, f"{8 * len(relay.sent) / seconds / 1e6:.1f}"])
            publish(PAGE, "bandwidth", table(["720p at 30 frames a second", "Mbit/s"], rows))

            relay.sent.clear()
            samples = read_dataset(DATA / "test" / "fddb").samples
            curves = [Curve.of(judge(detector, samples)) for detector in (embedded, remote)]
            size = f"{len(relay.sent) / len(samples) / 1000:.0f} kB a picture"
            threshold = embedded.pipeline.threshold
            rows = [
                [f"`fddb` at 115 false positives; {size}", *(c.recall_at(115) for c in curves)],
                ["`fddb` at the default threshold", *(c.recall(threshold) for c in curves)],
                [
                    f"the clips, {(length := int(40 * share))} frames of each",
                    *(_video_recall(detector, length) for detector in (embedded, remote)),
                ],
            ]
    rows = [[name, *(f"{recall:.3f}" for recall in recalls)] for name, *recalls in rows]
    publish(PAGE, "recall", table(["recall", "embedded", "lossy"], rows))


def _video_recall(detector, length):
    hits = wanted = 0
    for name, labels in json.loads((VIDEO / "faces.json").read_bytes()).items():
        found = detector.track(list(islice(frames_of(name), length)))
        for faces, rows in zip(found, labels, strict=False):
            rows = np.array(rows, float).reshape(-1, 5)
            boxes = np.array([face.box for face in faces], float).reshape(-1, 4)
            hits += (match(boxes, rows[:, :4], rows[:, 4] > 0) >= 0).sum()
            wanted += (rows[:, 4] == 0).sum()
    return hits / wanted


def large(folder, _):
    tile = cv2.resize(next(mosaic(1)), None, fx=3, fy=3)
    cv2.imwrite(str(path := folder / "large.jpg"), np.tile(tile, (4, 4, 1))[:8200, :12200])
    with serving() as served:
        run = measured([*FACECUE, "detect", path, "--format=jsonl", "--server", served.string])
        peaks = run.megabytes, peak_megabytes(served.process.pid)
    row = [len(json.loads(run.output)["faces"]), *(f"{peak:.0f} MB" for peak in peaks)]
    publish(PAGE, "large", table(["faces", "client", "server"], [row]))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (client, cameras, otherwise, lossy, large)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", type=parts.__getitem__, default=[*parts.values()])
    parser.add_argument("--share", type=float, default=1, help="of the full size of each input")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in args.parts:
            part(Path(scratch), args.share)
