"""Reading picture files. Pillow opens and decodes them all; `quirks` holds what it overlooks."""

import contextlib
import io
import logging
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

import numpy as np
import PIL.Image
from PIL.ExifTags import Base as Tag

from facecue_common.arrays import Image
from facecue_common.errors import InputError
from facecue_common.media.pictures import quirks
from facecue_common.media.pictures.opening import DAMAGE, faults_named, identify
from facecue_common.media.pixels import check_size, upright

PictureSource: TypeAlias = Path | bytes | bytearray | memoryview | IO[bytes]

PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".jfi", ".pjpeg", ".pjp", ".mpo", ".png", ".apng"}
    | {".webp", ".avif", ".heic", ".heif", ".hif", ".tif", ".tiff", ".bmp", ".dib", ".gif"}
    | {".pbm", ".pgm", ".ppm", ".pnm"}
)
_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")

_log = logging.getLogger(__name__)


class BareJpeg(NamedTuple):
    """A JPEG file without its metadata."""

    content: bytes
    #: Of the upright picture.
    size: tuple[int, int]
    orientation: int


class PictureFile:
    """An open picture, at one of its pages or frames. Whatever is wrong raises `InputError`."""

    def __init__(self, file: IO[bytes], name: object) -> None:
        self._name = name
        with faults_named(name):
            self._image, self._file = identify(file, name)
            self._main = quirks.main_page(self._image, name)
            self._turn_to(self._main)
        #: Pillow's name for it, such as "JPEG".
        self.format = self._image.format
        #: For how many milliseconds an animation shows the frame that was last decoded.
        self.duration: float | None = None
        #: How often an animation plays; 0 is for ever.
        self.plays: int = self._image.info.get("loop", int(self.format == "GIF"))

    @cached_property
    def pages(self) -> list[int]:
        """What `turn_to` takes, from the main page. Thumbnails and gain maps are not pages."""
        with faults_named(self._name):
            return [self._main, *quirks.other_pages(self._image, self._main)]

    def turn_to(self, page: int) -> None:
        with faults_named(self._name):
            self._turn_to(page)

    def decode(self) -> Image:
        """This page as upright 8-bit grey or BGR. A page can be decoded only once."""
        with faults_named(self._name):
            pixels = quirks.pixels(self._image, self._file)
        several = getattr(self._image, "is_animated", False)
        if several and self.format in _ANIMATED:
            asked = self._image.info.get("duration", 0)
            # Browsers take 10 ms or less to mean a tenth of a second.
            self.duration = asked if asked > 10 else 100
        if not several or (self.format == "MPO" and len(self.pages) == 1):
            self._image.close()
        return upright(np.ascontiguousarray(pixels[self._shown]), self._orientation)

    def bare_jpeg(self) -> BareJpeg | None:
        """This page, not yet decoded, if it is the first of a JPEG file."""
        if self.format not in ("JPEG", "MPO") or self._image.tell():
            return None
        from facecue_common.media.stripping import bare_jpeg

        with faults_named(self._name):
            self._file.seek(0)
            content = bare_jpeg(self._file.read())
        return BareJpeg(content, self.size, self._orientation) if content else None

    def _turn_to(self, page: int) -> None:
        image = self._image
        image.seek(page)
        check_size(*image.size, self._name)
        left, top, width, height = quirks.shown_part(image, self._file, self._name)
        self._shown = slice(top, top + height), slice(left, left + width)
        # Pillow turns a TIFF upright itself.
        self._orientation = 1 if image.format == "TIFF" else orientation_of(image)
        #: Width and height of the upright page.
        self.size = (height, width) if self._orientation >= 5 else (width, height)
        profile: bytes | None = image.info.get("icc_profile")
        #: The ICC profile, if the decoded pixels are still in its colour space.
        self.colour_profile = profile if profile and profile[16:20] in (b"RGB ", b"GRAY") else None


@contextlib.contextmanager
def open_picture(source: PictureSource) -> Iterator[PictureFile]:
    """Read the header alone. An open file is read from where it stands, and is left open."""
    name = source if isinstance(source, Path) else "the picture"
    with contextlib.ExitStack() as opened:
        with faults_named(name):
            if isinstance(source, bytes | bytearray | memoryview):
                file: IO[bytes] = io.BytesIO(source)
            else:
                file = (
                    opened.enter_context(source.open("rb")) if isinstance(source, Path) else source
                )
                if file is source or not file.seekable():
                    file = io.BytesIO(file.read())
        yield PictureFile(file, name)


def read_picture(source: PictureSource) -> Image:
    """Decode the main page to upright 8-bit grey or BGR, and log that any others are left out."""
    with open_picture(source) as picture:
        image = picture.decode()
        with contextlib.suppress(InputError):
            if (count := len(picture.pages)) > 1:
                name = repr(str(source)) if isinstance(source, Path) else "a picture"
                _log.warning("facecue: read only the first of the %d pages of %s", count, name)
        return image


def picture_size(source: PictureSource) -> tuple[int, int]:
    """Width and height of the upright picture, without decoding it."""
    with open_picture(source) as picture:
        return picture.size


def orientation_of(image: PIL.Image.Image) -> int:
    """The EXIF orientation, from 1 to 8. As in viewers, damaged EXIF data counts as none."""
    if image.info.get("exif"):
        exif = PIL.Image.Exif()
        with contextlib.suppress(*DAMAGE):
            exif.load(image.info["exif"])
            if exif.get(Tag.Orientation) in range(1, 9):
                return int(exif[Tag.Orientation])
    return 1
