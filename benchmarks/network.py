"""What a server costs and gains, for docs/deployment.md. Linux only.

python benchmarks/network.py streams    frames a second, delay and memory, by number of streams
python benchmarks/network.py overlap    embedded against a server, for each profile
python benchmarks/network.py traffic    bandwidth, and recall through lossy frames
python benchmarks/network.py large      memory for 100 megapixels
"""

import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np

from facecue import Detector, Server
from facecue.link.dialler import Dialler
from facecue.link.packing import EncodedFrame, Packer
from facecue.tracking.sequence import KEY_EVERY
from facecue_common import wire
from facecue_common.connection import Connection
from facecue_common.frames import Frame
from facecue_common.media.pictures import read_picture
from facecue_common.pyramid import Pyramid
from facecue_common.targets import Targets
from facecue_common.v1 import attention_pb2 as pb
from facecue_training.datasets import read_dataset
from facecue_training.evaluation import judge
from facecue_training.scoring import Curve, match
from pages import DATA, publish, table
from processes import FACECUE, measured, peak_megabytes

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from links import Relay
from serving import Served, string_for

PAGE = "deployment.md"
SECONDS = float(os.environ.get("SECONDS_A_CASE", 5))
VIDEO = DATA / "test" / "video"
HD = (1280, 720)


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


def streams():
    """Cameras are other machines, so frames are encoded beforehand and nothing is classified."""
    packer = Packer("lossy", local=False, video=True, kept=False)
    encoded = [
        packer.pack(Frame(number, *HD, Pyramid(image), key=number == 0))
        for number, image in enumerate(enlarged("foreman_cif.mp4", KEY_EVERY))
    ]
    rows = []
    for number in (1, 8, 32):
        with serving() as served:
            most, flat_out = _load(served, encoded, number, rate=None)
            rate = min(30, int(0.6 * most / number) or 1)
            _, paced = _load(served, encoded, number, rate)
            delays = [f"{1000 * np.percentile(each, 99):.0f} ms" for each in (flat_out, paced)]
            memory = f"{peak_megabytes(served.process.pid):.0f} MB"
            rows.append([number, f"{most:.0f}", delays[0], f"{delays[1]} at {rate} each", memory])
    header = ["streams", "frames a second in all", "p99 delay", "p99 delay when paced", "memory"]
    publish(PAGE, "streams", table(header, rows))


def _load(served, encoded, number, rate):
    """Frames a second and each frame's delay, from streams that have a connection each."""

    def camera(index):
        call, delays, likely = calls[index], [], []
        for sent in count():
            due = start + (sent + index / number) / rate if rate else time.perf_counter()
            if due > start + SECONDS:
                return delays
            time.sleep(max(due - time.perf_counter(), 0))
            frame = encoded[sent % len(encoded)]
            # The client's feedback, near enough: the targets that attention is sure of.
            header = pb.FrameHeader(feedback=wire.encode_targets(likely[-4]) if sent >= 4 else [])
            header.MergeFrom(frame.header)
            call.send(EncodedFrame(header, frame.payload))
            targets = Targets.join(list(call.answer()))
            delays.append(time.perf_counter() - due)
            likely.append(targets[targets.saliencies > 0])

    hello = pb.Hello(method="learned", source_kind=pb.SOURCE_KIND_VIDEO)
    with ExitStack() as stack, ThreadPoolExecutor(number) as pool:
        diallers = [Dialler(Server(served.string)) for _ in range(number)]
        calls = [stack.enter_context(closing(dialler)).dial(hello) for dialler in diallers]
        # The server loads its decoder on first use.
        calls[0].send(encoded[0])
        list(calls[0].answer())
        start = time.perf_counter()
        delays = np.concatenate(list(pool.map(camera, range(number))))
        return len(delays) / (time.perf_counter() - start), delays


def overlap():
    photos = [read_picture(s.path) for s in read_dataset(DATA / "test" / "fddb").samples[:200]]
    clip = list(islice(frames_of("paris_cif.mp4"), 200))
    rows = []
    with Served() as served:
        for profile in ("fast", "thesis", "multiview"):
            embedded = Detector(profile, threads=1)
            with Detector(profile, server=served.string, threads=1) as remote:
                for name, inputs, run in ("photos", photos, _each), ("video", clip, _in_turn):
                    took = [
                        min(_timed(run, d, inputs[:2]) for _ in "ab") for d in (embedded, remote)
                    ]
                    some = inputs[: max(int(SECONDS / 2 / took[0]), 4)]
                    before = embedded.stats
                    pairs = [[_timed(run, d, some) for d in (embedded, remote)] for _ in "ab"]
                    alone, split = np.min(pairs, axis=0)
                    attention = embedded.stats.attention_seconds - before.attention_seconds
                    share = attention / len(some) / np.sum(pairs, axis=0)[0]
                    times = [f"{1000 * seconds:.1f}" for seconds in (alone, split)]
                    rows.append(
                        [f"`{profile}`", name, f"{share:.0%}", *times, f"{alone / split:.2f}"]
                    )
    header = ["profile", "input", "attention's share", "embedded, ms", "with a server, ms", "gain"]
    publish(PAGE, "overlap", table(header, rows))


def _each(detector, images):
    return [detector.detect(image) for image in images]


def _in_turn(detector, frames):
    return list(detector.track(frames))


def _timed(run, detector, inputs):
    start = time.perf_counter()
    run(detector, inputs)
    return (time.perf_counter() - start) / len(inputs)


def traffic():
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
        lossy = Server(string_for(served, relay.address), "lossy")
        with Detector(threads=1) as embedded, Detector(server=lossy, threads=1) as remote:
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
                ["the 12 clips, 200 frames each", *(_video_recall(d) for d in (embedded, remote))],
            ]
    rows = [[name, *(f"{recall:.3f}" for recall in recalls)] for name, *recalls in rows]
    publish(PAGE, "recall", table(["recall", "embedded", "lossy"], rows))


def _video_recall(detector):
    hits = wanted = 0
    for name, labels in json.loads((VIDEO / "faces.json").read_bytes()).items():
        found = detector.track(list(islice(frames_of(name), 200)))
        for faces, rows in zip(found, labels, strict=False):
            rows = np.array(rows, float).reshape(-1, 5)
            boxes = np.array([face.box for face in faces], float).reshape(-1, 4)
            hits += (match(boxes, rows[:, :4], rows[:, 4] > 0) >= 0).sum()
            wanted += (rows[:, 4] == 0).sum()
    return hits / wanted


def large():
    tile = cv2.resize(next(mosaic(1)), None, fx=3, fy=3)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.jpg"
        cv2.imwrite(str(path), np.tile(tile, (4, 4, 1))[:8200, :12200])
        for compression in ("none", "lossy"):
            with serving() as served:
                link = ["--server", served.string, "--compression", compression]
                run = measured([*FACECUE, "detect", path, "--format=jsonl", *link])
                peaks = run.megabytes, peak_megabytes(served.process.pid)
            faces = len(json.loads(run.output)["faces"])
            rows.append([f"`{compression}`", faces, *(f"{peak:.0f} MB" for peak in peaks)])
    publish(PAGE, "large", table(["100 megapixels", "faces", "client", "server"], rows))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (streams, overlap, traffic, large)}
    if len(sys.argv) != 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]]()
