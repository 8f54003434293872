"""Reading picture files: Pillow reads every header, and the faster OpenCV decodes what it can."""

import contextlib
import io
import os
import struct
import threading
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import IO, TypeAlias

import cv2
import numpy as np
import PIL.Image
from PIL.ImageFile import ImageFile

from facecue_common.arrays import Image
from facecue_common.errors import InputError
from facecue_common.media.pixels import MAX_PIXELS, check_size, from_pillow, plain, upright

PictureSource: TypeAlias = Path | bytes | bytearray | memoryview | IO[bytes]

PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".jfi", ".pjpeg", ".pjp", ".mpo", ".png", ".apng"}
    | {".webp", ".avif", ".heic", ".heif", ".hif", ".tif", ".tiff", ".bmp", ".dib", ".gif"}
    | {".pbm", ".pgm", ".ppm", ".pnm"}
)
#: Pillow's readers, tried in turn. `PIL.Image.open` would also run those of unwanted formats.
_READERS = (
    ("PIL.JpegImagePlugin", "JpegImageFile", (b"\xff\xd8",)),
    ("PIL.PngImagePlugin", "PngImageFile", (b"\x89PNG",)),
    ("PIL.WebPImagePlugin", "WebPImageFile", (b"RIFF",)),
    ("PIL.TiffImagePlugin", "TiffImageFile", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")),
    ("PIL.BmpImagePlugin", "BmpImageFile", (b"BM",)),
    ("PIL.GifImagePlugin", "GifImageFile", (b"GIF8",)),
    ("PIL.PpmImagePlugin", "PpmImageFile", (b"P1", b"P2", b"P3", b"P4", b"P5", b"P6")),
)
_ORIENTATION, _BITS, _PLANES = 0x0112, 0x0102, 0x011C
#: What the decoders raise on a damaged file.
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, LookupError, TypeError)
_PILLOWS_LIMIT = threading.Lock()


class PictureFile:
    """An open picture, of which only the header has been read."""

    def __init__(self, file: IO[bytes], header: ImageFile) -> None:
        self._file, self._header = file, header
        if header.format == "PNG":
            header.info.setdefault("exif", _png_exif(file))
        # Both libraries turn a TIFF upright themselves.
        self._orientation = 1 if header.format == "TIFF" else orientation_of(header)
        #: Width and height of the upright picture.
        self.size = header.size[::-1] if self._orientation >= 5 else header.size

    @property
    def colour_profile(self) -> bytes | None:
        """The ICC profile, if the decoded pixels are still in its colour space."""
        profile: bytes | None = self._header.info.get("icc_profile")
        return profile if profile and profile[16:20] in (b"RGB ", b"GRAY") else None

    def decode(self) -> Image:
        """Upright 8-bit grey or BGR; of several frames or pages, the first."""
        if not self._suits_opencv():
            image = from_pillow(self._header)
            self._header.close()
            return upright(image, self._orientation)
        self._file.seek(0)
        # An interrupted copy leaves zeros, which a JPEG decoder would take for pixels.
        content = self._file.read().rstrip(b"\0" if self._header.format == "JPEG" else b"")
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
        del content
        if pixels is None:
            raise EOFError
        return upright(plain(pixels), self._orientation)

    def _suits_opencv(self) -> bool:
        header = self._header
        match header.format:
            case "JPEG" | "PNG":
                return True
            case "WEBP":
                return not getattr(header, "is_animated", False)
            case "TIFF":
                return header.mode not in ("CMYK", "LAB", "LA", "PA")
            case "PPM":
                # Pillow cuts deep colour to its top 8 bits; OpenCV doesn't stretch shallow data.
                return header.tile[0].codec_name != "raw" and _ppm_peak(header) > 255
        return False


@contextlib.contextmanager
def open_picture(source: PictureSource) -> Iterator[PictureFile]:
    """Whatever goes wrong with the file, here or in `decode`, becomes an `InputError`."""
    path = source if isinstance(source, Path) else "the picture"
    try:
        with _opened(source) as file:
            picture = PictureFile(file, _read_header(file, path))
            check_size(*picture.size, path)
            yield picture
    except InputError:
        raise
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning) as error:
        raise InputError(f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except (*_DAMAGE, struct.error, cv2.error) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"can't read {path}: {error.strerror}") from error
        raise InputError(f"{path} is truncated or damaged") from error


@contextlib.contextmanager
def _opened(source: PictureSource) -> Iterator[IO[bytes]]:
    if isinstance(source, Path):
        with source.open("rb") as file:
            yield file if file.seekable() else io.BytesIO(file.read())
    else:
        is_bytes = isinstance(source, bytes | bytearray | memoryview)
        yield io.BytesIO(source if is_bytes else source.read())  # type: ignore[arg-type,union-attr]


def read_picture(source: PictureSource) -> Image:
    """Decode to upright 8-bit grey or BGR. An open file is read from where it stands."""
    with open_picture(source) as picture:
        return picture.decode()


def picture_size(path: Path) -> tuple[int, int]:
    """Width and height of the upright picture, without decoding it."""
    with open_picture(path) as picture:
        return picture.size


def colour_profile(path: Path) -> bytes | None:
    """The ICC profile that describes what `read_picture` gives, if the file has one."""
    with open_picture(path) as picture:
        return picture.colour_profile


def looks_like_picture(path: Path) -> bool:
    """Whether a file starts as a picture does, whatever its name."""
    try:
        return path.is_file() and bool(picture_size(path))
    except InputError:
        return False


def orientation_of(image: PIL.Image.Image) -> int:
    """The EXIF orientation, from 1 to 8. As in viewers, damaged EXIF data counts as none."""
    if not image.info.get("exif"):
        return 1
    exif = PIL.Image.Exif()
    with contextlib.suppress(*_DAMAGE, struct.error):
        exif.load(image.info["exif"])
        if exif.get(_ORIENTATION) in range(1, 9):
            return int(exif[_ORIENTATION])
    return 1


def _read_header(file: IO[bytes], path: object) -> ImageFile:
    start = file.read(32)
    file.seek(0)
    if not start:
        raise InputError(f"{path} is empty")
    if start[4:8] == b"ftyp":
        module, reader = "pillow_heif", "HeifImageFile"
        if b"avif" in start or b"avis" in start:
            module, reader = "PIL.AvifImagePlugin", "AvifImageFile"
    else:
        module, reader = next((r[:2] for r in _READERS if start.startswith(r[2])), ("", ""))
    if not module:
        raise InputError(
            f"{path} is not a JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP, GIF or PGM/PPM picture"
        )
    read = getattr(import_module(module), reader)
    with _our_limit():
        header: ImageFile = read(file)
    tags = getattr(header, "tag_v2", {})
    if tags.get(_PLANES) == 2 and max(tags.get(_BITS, ())[1:], default=0) > 8:
        # OpenCV would scramble it without a word.
        raise InputError(f"{path} keeps 16-bit colour in separate planes: save it interleaved")
    return header


@contextlib.contextmanager
def _our_limit() -> Iterator[None]:
    """Pillow's limit on pixels is lower than ours, and it has only a process-wide one."""
    with _PILLOWS_LIMIT:
        theirs = PIL.Image.MAX_IMAGE_PIXELS
        PIL.Image.MAX_IMAGE_PIXELS = theirs and max(theirs, MAX_PIXELS)
        try:
            yield
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = theirs


def _png_exif(file: IO[bytes]) -> bytes:
    """Pillow finds EXIF data that follows a PNG's pixels only by decoding them."""
    file.seek(8)
    while len(head := file.read(8)) == 8 and head[4:] != b"IEND":
        length = int.from_bytes(head[:4])
        if head[4:] == b"eXIf":
            return file.read(length)
        file.seek(length + 4, os.SEEK_CUR)
    return b""


def _ppm_peak(header: ImageFile) -> int:
    arguments = header.tile[0].args
    return int(arguments[-1]) if isinstance(arguments, tuple) else 1
