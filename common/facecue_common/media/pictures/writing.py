"""Write the pages or frames of one picture to one file, without holding them all."""

import contextlib
import itertools
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeAlias

import PIL.Image

from facecue_common.arrays import Image

#: Takes grey or BGR pixels, their ICC profile, and for how many milliseconds they are shown.
AddPage: TypeAlias = Callable[[Image, bytes | None, float], None]


@contextlib.contextmanager
def tiff_pages(path: Path) -> Iterator[AddPage]:
    from PIL.TiffImagePlugin import AppendingTiffWriter

    def add(image: Image, profile: bytes | None, _: float) -> None:
        _for_pillow(image).save(file, "TIFF", compression="tiff_adobe_deflate", icc_profile=profile)
        file.newFrame()

    with path.open("w+b") as opened, AppendingTiffWriter(opened) as file:
        yield add


@contextlib.contextmanager
def png_frames(path: Path, count: int, plays: int) -> Iterator[AddPage]:
    """An animated PNG, which plays for ever if `plays` is 0. Pillow would keep every frame."""
    from PIL.PngImagePlugin import getchunks, putchunk

    sequence = itertools.count()

    def add(image: Image, profile: bytes | None, duration: float) -> None:
        # A GIF's first frame may be grey where its others are not.
        frame, number = _for_pillow(image).convert("RGB"), next(sequence)
        chunks = getchunks(
            frame, compress_level=3, icc_profile=profile if image.ndim == 3 else None
        )
        if not number:
            for kind, content, _ in (c for c in chunks if c[0] not in (b"IDAT", b"IEND")):
                putchunk(file, kind, content)
            putchunk(file, b"acTL", struct.pack(">II", count, plays))
        unit = 1000 if duration < 2**16 else 1
        delay = min(round(duration * unit / 1000), 2**16 - 1)
        putchunk(file, b"fcTL", struct.pack(">5I3H", number, *frame.size, 0, 0, delay, unit, 0))
        pixels = [content for kind, content, _ in chunks if kind == b"IDAT"]
        if number:
            putchunk(file, b"fdAT", next(sequence).to_bytes(4), *pixels)
        else:
            putchunk(file, b"IDAT", *pixels)

    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        yield add
        putchunk(file, b"IEND")


def _for_pillow(image: Image) -> PIL.Image.Image:
    return PIL.Image.fromarray(image if image.ndim == 2 else image[..., ::-1])
