"""Every profile through every interface, at four sizes: `python benchmarks/interfaces.py`."""

import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from facecue import Detector
from facecue.profiles.names import PROFILES
from pages import DATA, publish, table
from processes import FACECUE, measured, peak_megabytes

SIZES = {"QCIF": (176, 144), "VGA": (640, 480), "1080p": (1920, 1080), "12 MP": (4000, 3000)}
TILE = (400, 300)


def mosaic(width: int, height: int) -> np.ndarray:
    """Photos side by side, so that detail and faces grow with the area."""
    paths = iter(sorted((DATA / "test" / "fddb" / "images").rglob("*.jpg"))[3::7])
    tile_width, tile_height = min(TILE[0], width), min(TILE[1], height)

    def tile() -> np.ndarray:
        photo = cv2.imread(str(next(paths)))
        zoom = max(tile_width / photo.shape[1], tile_height / photo.shape[0])
        photo = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        return photo[:tile_height, :tile_width]

    columns, rows = range(0, width, tile_width), range(0, height, tile_height)
    return np.vstack([np.hstack([tile() for _ in columns]) for _ in rows])[:height, :width]


def time_calls(path: str, profile: str, server: str | None = None) -> None:
    """Print the median seconds of a call. Each measurement runs this in a process of its own."""
    if profile == "yunet":
        import peers

        detect = peers.yunet(threshold=0.6)
    else:
        detect = Detector(profile, server=server, threads=1).detect
    image, times = cv2.imread(path), []
    detect(image[:144, :176])
    while sum(times) < 0.7:
        start = time.perf_counter()
        detect(image)
        times.append(time.perf_counter() - start)
    print(statistics.median(times))


def in_python(path: Path, *arguments: str) -> tuple[float, float]:
    finished = measured([sys.executable, __file__, path, *arguments])
    return float(finished.output), finished.megabytes


def through_cli(path: Path, profile: str) -> tuple[float, float]:
    return measured([*FACECUE, "detect", path, "--profile", profile, "--threads", 1])[:2]


def through_grpc(path: Path, profile: str) -> tuple[float, float]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    serve = [*FACECUE, "serve", "--listen", address]
    with subprocess.Popen(serve, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            seconds, megabytes = in_python(path, profile, address)
            return seconds, megabytes + peak_megabytes(server.pid)
        finally:
            server.terminate()


def cell(seconds: float, megabytes: float, peer_seconds: float | None = None) -> str:
    taken = f"{seconds:.2f} s" if seconds > 0.2 else f"{1000 * seconds:.3g} ms"
    speed = f" ({peer_seconds / seconds:.2g}x)" if peer_seconds else ""
    return f"{taken}{speed}, {megabytes:.0f} MB"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{name}.jpg") for name in SIZES]
        for path, size in zip(paths, SIZES.values(), strict=True):
            cv2.imwrite(str(path), mosaic(*size))
        peer = [in_python(path, "yunet") for path in paths]
        rows = [["YuNet-n", "Python", *(cell(*taken) for taken in peer)]]
        for profile in PROFILES:
            for name, run in (("Python", in_python), ("gRPC", through_grpc), ("CLI", through_cli)):
                cells = [
                    cell(*run(path, profile), None if run is through_cli else peer_seconds)
                    for path, (peer_seconds, _) in zip(paths, peer, strict=True)
                ]
                rows.append([f"`{profile}`", name, *cells])
    publish("performance.md", "interfaces", table(["", "through", *SIZES], rows))


if __name__ == "__main__":
    time_calls(*sys.argv[1:]) if sys.argv[1:] else main()
