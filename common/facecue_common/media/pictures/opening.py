"""Have Pillow open a file, within our limit on pixels, and put its faults in plain words."""

import contextlib
import io
import re
import struct
import threading
import warnings
from collections.abc import Iterator
from importlib import import_module
from typing import IO

import PIL.Image
from PIL.ImageFile import ImageFile

from facecue_common.errors import InputError
from facecue_common.media.pictures import quirks
from facecue_common.media.pixels import MAX_PIXELS, TooLargeError, check_size

#: What the decoders raise on a damaged file.
DAMAGE = (
    OSError,
    SyntaxError,
    ValueError,
    EOFError,
    RuntimeError,
    LookupError,
    TypeError,
    struct.error,
)
#: Pillow's other readers are little used, and one of them runs Ghostscript.
_FORMATS = ("Jpeg", "Png", "WebP", "Tiff", "Gif", "Bmp", "Ppm", "Avif", "Heif")

# Pillow only warns up to twice its limit. This matches no limit but ours.
warnings.filterwarnings(
    "error", f".* limit of {MAX_PIXELS} pixels", PIL.Image.DecompressionBombWarning
)


def formats_of(start: bytes) -> Iterator[str]:
    """The formats that a file with these first 32 bytes may have. Readers load only if needed."""
    for name in _FORMATS:
        if (kind := name.upper()) not in PIL.Image.OPEN:
            if kind == "HEIF":
                import_module("pillow_heif").register_heif_opener()
            else:
                import_module(f"PIL.{name}ImagePlugin")
        if (accepts := PIL.Image.OPEN[kind][1]) and accepts(start):
            yield kind


def identify(file: IO[bytes], name: object) -> tuple[ImageFile, IO[bytes]]:
    """The picture, of which only the header has been read, and the file that it reads from."""
    if not (start := file.read(32)):
        raise InputError(f"{name} is empty")
    if quirks.is_raw(start, name):
        raise InputError(quirks.RAW.format(name))
    cause = "not a JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP, GIF or PGM/PPM picture"
    for kind in formats_of(start):
        cause = "truncated or damaged" + ", or is a rare kind of TIFF" * (kind == "TIFF")
        with contextlib.suppress(PIL.UnidentifiedImageError, ValueError):
            return PIL.Image.open(file, formats=[kind]), file
        if kind == "AVIF":
            file.seek(0)
            # Its decoder has a limit of its own, and calls a file that is over it damaged.
            for size in re.findall(rb"ispe\0{4}(.{8})", file.read(2**16), re.DOTALL):
                check_size(int.from_bytes(size[:4]), int.from_bytes(size[4:]), name)
        if kind == "PNG":
            mended = io.BytesIO(quirks.bare_png(file))
            return PIL.Image.open(mended, formats=[kind]), mended
    raise InputError(f"{name} is {cause}")


@contextlib.contextmanager
def faults_named(name: object) -> Iterator[None]:
    try:
        with _our_limit:
            yield
    except InputError:
        raise
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning) as error:
        raise TooLargeError(
            f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels"
        ) from error
    except DAMAGE as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"can't read {name}: {error.strerror}") from error
        raise InputError(f"{name} is truncated or damaged") from error


class _OurLimit:
    """Pillow's limit is lower than ours, and process-wide: raise it only while we are reading."""

    def __init__(self) -> None:
        self._lock, self._readers, self._theirs = threading.Lock(), 0, PIL.Image.MAX_IMAGE_PIXELS

    def __enter__(self) -> None:
        with self._lock:
            if not self._readers:
                self._theirs = PIL.Image.MAX_IMAGE_PIXELS
                PIL.Image.MAX_IMAGE_PIXELS = self._theirs and max(self._theirs, MAX_PIXELS)
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._readers -= 1
            if not self._readers:
                PIL.Image.MAX_IMAGE_PIXELS = self._theirs


_our_limit = _OurLimit()
