"""What viewers do with real files, and Pillow does not."""

import io
import os
import re
import struct
import sys
from typing import IO, Any

import cv2
import numpy as np
import PIL.Image
from PIL.ExifTags import Base as Tag
from PIL.ImageFile import ImageFile

from facecue_common.arrays import Image
from facecue_common.errors import InputError
from facecue_common.media.pixels import BAND_PIXELS, from_pillow, plain

_RAW_SUFFIXES = tuple(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mos"}
    | {".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srw", ".x3f"}
)
_CANONS = (b"CR\2\0", b"crx ")
RAW = "{} is a camera's raw file: export it as a JPEG or TIFF"
#: The bits of a TIFF page's type that mark a reduced copy and a mask.
_NOT_A_PAGE = 0b101
_JPEG_END = b"\xff\xd9"
#: Stands in for missing JPEG data, also after any of the eight restart markers.
_FILLER = b"".join(b"\x55" * 64 + bytes([0xFF, 0xD0 + n % 8]) for n in range(9))
_PNG_ESSENTIALS = {b"IHDR", b"PLTE", b"IDAT", b"tRNS", b"eXIf", b"acTL", b"fcTL", b"fdAT", b"IEND"}


def is_raw(start: bytes, name: object) -> bool:
    """Most raw files pass for a TIFF of their preview, and Canon's newest for a video."""
    return str(name).lower().endswith(_RAW_SUFFIXES) or start[8:12] in _CANONS


def main_page(image: ImageFile, name: object) -> int:
    """A TIFF may begin with a thumbnail."""
    tags = _tags(image)
    if Tag.DNGVersion in tags or (not _is_page(image) and Tag.SubIFDs in tags):
        raise InputError(RAW.format(name))
    return image.tell() if _is_page(image) else next(iter(other_pages(image, 0)), 0)


def other_pages(image: ImageFile, main: int) -> list[int]:
    count = getattr(image, "n_frames", 1) if getattr(image, "is_animated", False) else 1
    pages = [page for page in range(count) if page != main]
    if not pages or image.format not in ("TIFF", "MPO"):
        return pages
    now, form, kept = image.tell(), (image.size, image.mode), []
    for page in pages:
        try:
            image.seek(page)
        except (SyntaxError, ValueError):
            if image.format == "TIFF":
                raise
            continue  # Editors drop a JPEG's extra pictures, and keep the list of them.
        # Beside a stereo pair's other half, a JPEG may carry previews, depth maps and gain maps.
        if _is_page(image) if image.format == "TIFF" else (image.size, image.mode) == form:
            kept.append(page)
    image.seek(now)
    return kept


def _tags(image: ImageFile) -> Any:
    return getattr(image, "tag_v2", {})


def _is_page(image: ImageFile) -> bool:
    return not _tags(image).get(Tag.NewSubfileType, 0) & _NOT_A_PAGE


def shown_part(image: ImageFile, file: IO[bytes], name: object) -> tuple[int, int, int, int]:
    """The x, y, width and height that a viewer shows, before any turn. Completes the header."""
    tags = _tags(image)
    if tags.get(Tag.PlanarConfiguration) == 2 and max(tags[Tag.BitsPerSample][1:], default=0) > 8:
        # Pillow would scramble it without a word.
        raise InputError(f"{name} keeps 16-bit colour in separate planes: save it interleaved")
    if image.format == "PNG" and "exif" not in image.info and not image.tell():
        # Pillow finds EXIF data that follows the pixels only by decoding them.
        place = file.tell()
        file.seek(max(file.seek(0, os.SEEK_END) - 2**17, 0))
        if late := re.search(rb"(.{4})eXIf((?:Exif\0\0)?(?:II|MM).*)", file.read(), re.DOTALL):
            image.info["exif"] = late[2][: int.from_bytes(late[1])]
        file.seek(place)
    return (image.format == "AVIF" and _avif_crop(file, *image.size)) or (0, 0, *image.size)


def _avif_crop(file: IO[bytes], width: int, height: int) -> tuple[int, int, int, int] | None:
    """The main item's clean aperture (ISO 23008-12, 6.5.9)."""
    file.seek(0)
    meta = dict(_boxes(dict(_boxes(file.read())).get(b"meta", b"")[4:]))
    if b"pitm" not in meta:
        return None
    properties = dict(_boxes(meta[b"iprp"]))
    known, links = _boxes(properties[b"ipco"]), io.BytesIO(properties[b"ipma"])
    version, _, _, flags = links.read(4)
    for _ in range(int.from_bytes(links.read(4))):
        item, size = int.from_bytes(links.read(4 if version else 2)), 1 + flags % 2
        for _ in range(links.read(1)[0]):
            # The top bit only says whether the property is essential.
            index = int.from_bytes(links.read(size)) % 2 ** (8 * size - 1)
            if (
                item == int.from_bytes(meta[b"pitm"][4:])
                and index
                and known[index - 1][0] == b"clap"
            ):
                parts = struct.unpack(">8i", known[index - 1][1])
                w, h, x, y = (a / (b or 1) for a, b in zip(parts[::2], parts[1::2], strict=True))
                left, top = max(int(x + (width - w) / 2), 0), max(int(y + (height - h) / 2), 0)
                crop = left, top, min(round(w), width - left), min(round(h), height - top)
                return crop if min(crop[2:]) > 0 else None
    return None


def _boxes(content: bytes) -> list[tuple[bytes, bytes]]:
    boxes, at = [], 0
    while (size := int.from_bytes(content[at : at + 4])) >= 8:
        boxes.append((content[at + 4 : at + 8], content[at + 8 : at + size]))
        at += size
    return boxes


def pixels(image: ImageFile, file: IO[bytes]) -> Image:
    """The present page as it is stored, in 8-bit grey or BGR."""
    if image.format in ("JPEG", "MPO") and not image.tell():
        return _jpeg(image, file)
    if image.format == "PPM" and image.tile[0].codec_name == "ppm":
        _speed_up_ppm(image)
    layout = "".join(re.findall(r"RGB[AX]?;16[BLN]", str(image.tile[:1])))
    page = image.tell()
    try:
        image.load()
    except (OSError, SyntaxError, ValueError):
        if image.format != "PNG":
            raise
        image = _reopened(io.BytesIO(bare_png(file)), image, page)
    high = from_pillow(image)
    if not layout or high.max() >= 64:
        return high
    # Pillow keeps the top 8 bits of 16, where a camera's 10 to 14 leave little: read the rest.
    other = layout[:-1] + (
        "L" if layout[-1] == "B" or (layout[-1], sys.byteorder) == ("N", "big") else "B"
    )
    low = _reopened(file, image, page)
    if low.format == "PPM":
        _speed_up_ppm(low)
    low.tile = [
        t._replace(args=(other, *t.args[1:]) if isinstance(t.args, tuple) else other)
        for t in low.tile
    ]
    return plain(high.astype(np.uint16) << 8 | from_pillow(low))


def _reopened(file: IO[bytes], like: ImageFile, page: int = 0) -> ImageFile:
    image = PIL.Image.open(file, formats=["JPEG" if like.format == "MPO" else str(like.format)])
    image.seek(page)
    return image


def _speed_up_ppm(image: ImageFile) -> None:
    """Pillow's own decoder of two-byte samples runs in Python, and drops the low byte."""
    tile = image.tile[0]
    if isinstance(tile.args, tuple) and tile.args[-1] > 255:
        image.tile = [tile._replace(codec_name="raw", args=f"{image.mode};16B")]


def bare_png(file: IO[bytes]) -> bytes:
    """A PNG without its optional chunks, of which Pillow refuses a large or damaged one."""
    file.seek(0)
    content, at = file.read(), 8
    kept = [content[:at]]
    while at < len(content) and kept[-1][4:8] != b"IEND":
        end = at + int.from_bytes(content[at : at + 4]) + 12
        kept += [content[at:end]] if content[at + 4 : at + 8] in _PNG_ESSENTIALS else []
        at = end
    return b"".join(kept)


def _jpeg(image: ImageFile, file: IO[bytes]) -> Image:
    """The decoder wants an end marker, and paints grey whatever is missing before one."""
    try:
        decoded = _quickly(image)
        file.seek(-8, os.SEEK_CUR)
        if (decoded[-1, -1] != 128).any() and any(file.read(8)):
            return decoded
        del decoded
    except OSError:
        pass
    # The data is whole if nothing that follows it makes a difference. An interrupted copy leaves
    # zeros, but one zero may belong to the data.
    file.seek(0)
    content = file.read().rstrip(b"\0").removesuffix(_JPEG_END) + b"\0"
    first, second = (
        _quickly(_reopened(io.BytesIO(content + filler + _JPEG_END), image))
        for filler in (b"", _FILLER)
    )
    if not np.array_equal(first, second):
        raise EOFError
    return first


def _quickly(image: ImageFile) -> Image:
    """Decoding straight into an array saves two copies, which would double the time."""
    if image.mode != "RGB":
        return from_pillow(image)
    rgbx = np.empty((image.height, image.width, 4), np.uint8)
    image.im = PIL.Image.frombuffer("RGBX", image.size, rgbx, "raw", "RGBX", 0, 1).im
    image.load()
    # Into the same memory, a few rows at a time, which is quicker than filling more.
    bgr = rgbx.reshape(-1)[: rgbx.size // 4 * 3].reshape(image.height, image.width, 3)
    rows = max(BAND_PIXELS // image.width, 1)
    for top in range(0, image.height, rows):
        bgr[top : top + rows] = cv2.cvtColor(rgbx[top : top + rows], cv2.COLOR_RGBA2BGR)
    return bgr
