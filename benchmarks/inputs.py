"""Long videos and large photos, made from the test sets."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cache
from itertools import count, islice
from pathlib import Path

import av
import cv2
import numpy as np

from facecue_common.arrays import Image
from facecue_training.datasets import read_dataset
from pages import FULL

RATE = 30
#: This many different photos of a size are made, and then repeated.
_DIFFERENT = 8


def write_full_hd(path: Path, images: Iterable[Image]) -> Path:
    """1080p H.264 at 4 Mbit/s."""
    with av.open(path, "w") as file:
        settings = {"preset": "veryfast", "b": "4M"}
        stream = file.add_stream("libx264", RATE, settings, width=1920, height=1080)
        for image in images:
            frame = av.VideoFrame.from_ndarray(cv2.resize(image, (1920, 1080)), "bgr24")
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def repeated(clip: Path, file) -> Iterator[av.Packet]:
    """A video's packets over and over, for a new stream of `file`."""
    with av.open(clip) as source:
        stream = file.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux(video=0) if packet.size]
        for turn in count():
            for packet in packets:
                copy, shift = av.Packet(bytes(packet)), turn * len(packets) * packet.duration
                copy.pts, copy.dts = packet.pts + shift, packet.dts + shift
                copy.time_base, copy.is_keyframe = Fraction(packet.time_base), packet.is_keyframe
                copy.duration, copy.stream = packet.duration, stream
                yield copy


def looped(clip: Path, length: int) -> Path:
    """A file of so many of those."""
    with av.open(path := clip.with_stem(f"{clip.stem}-{length}"), "w") as file:
        for packet in islice(repeated(clip, file), length):
            file.mux(packet)
    return path


def photos(folder: Path, number: int, size=(4000, 3000), suffix=".jpg") -> Path:
    """A folder of photos with one to five faces, cut and scaled to a size.

    Those over 2 MP get as much noise as makes a camera's size of file.
    """
    (folder := folder / f"{number}-{size[0]}{suffix}".replace(".", "-")).mkdir(exist_ok=True)
    grain = np.random.default_rng(0).normal(0, 2.5, (250, size[0], 3)).astype(np.int16)
    for index in range(number):
        if (path := folder / f"{index:05}{suffix}").exists():
            continue
        if index >= _DIFFERENT:
            path.hardlink_to(folder / f"{index % _DIFFERENT:05}{suffix}")
            continue
        image = cv2.imread(str(_ordinary()[index]))
        zoom = max(size[0] / image.shape[1], size[1] / image.shape[0])
        method = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
        image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=method)
        left = (image.shape[1] - size[0]) // 2
        image = image[: size[1], left : left + size[0]]
        if size[0] * size[1] > 2e6:
            image = cv2.add(image, np.resize(grain, image.shape), dtype=cv2.CV_8U)
        cv2.imwrite(str(path), image)
    return folder


@cache
def _ordinary() -> list[Path]:
    few = [s.path for s in read_dataset(FULL / "test" / "wider").samples if 1 <= len(s.boxes) <= 5]
    return few[:: len(few) // _DIFFERENT]
