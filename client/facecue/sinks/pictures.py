"""Turn pixels into the bytes of a picture file."""

import contextlib
import io
from pathlib import Path, PurePath

import cv2
import PIL.Image

from facecue_common.arrays import Image
from facecue_common.errors import InputError
from facecue_common.media.pictures import PictureFile
from facecue_common.media.pictures.writing import AddPage, png_frames, tiff_pages

_JPEG_QUALITY, _JPEG_LONGEST_SIDE = 95, 65500


def encode_picture(name: str, image: Image, profile: bytes | None = None) -> memoryview:
    """A JPEG or a PNG, as the name's suffix says, with no metadata but an ICC profile."""
    is_jpeg = PurePath(name).suffix.lower() != ".png"
    if is_jpeg and max(image.shape[:2]) > _JPEG_LONGEST_SIDE:
        raise InputError(f"it can't be saved: a JPEG's sides end at {_JPEG_LONGEST_SIDE} px")
    if not profile or profile[16:20] != (b"GRAY" if image.ndim == 2 else b"RGB "):
        settings = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY] if is_jpeg else []
        return cv2.imencode(".jpg" if is_jpeg else ".png", image, settings)[1].data
    mode, order = ("L", "L") if image.ndim == 2 else ("RGB", "BGR")
    pixels = image if image.flags.c_contiguous else image.copy()
    PIL.Image.frombytes(mode, image.shape[1::-1], pixels.data, "raw", order).save(
        file := io.BytesIO(),
        "JPEG" if is_jpeg else "PNG",
        icc_profile=profile,
        quality=_JPEG_QUALITY,
        compress_level=1,
    )
    return file.getbuffer()


def picture_writer(
    path: Path, original: PictureFile, animated: bool
) -> contextlib.AbstractContextManager[AddPage]:
    """Takes a page for each of the original's, and makes one file of them."""

    def only_page(image: Image, profile: bytes | None, _: float) -> None:
        path.write_bytes(encode_picture(path.name, image, profile))

    if len(original.pages) == 1:
        return contextlib.nullcontext(only_page)
    return png_frames(path, len(original.pages), original.plays) if animated else tiff_pages(path)
