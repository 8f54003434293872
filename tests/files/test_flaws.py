"""Pictures with pages, crops and flaws give what a viewer shows."""

import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from facecue import InputError
from facecue_common.media.pictures import open_picture, picture_size, read_picture

CASES = Path(__file__).parent / "cases"
JPEG_FORMS = {
    "baseline": {},
    "progressive": {"progressive": True},
    "restarts": {"restart_marker_blocks": 2},
}


@pytest.fixture(scope="module")
def rgb(portrait):
    return Image.fromarray(portrait[40:168, 60:220, ::-1])


def saved(image, kind, **settings):
    image.save(file := io.BytesIO(), kind, **settings)
    return file.getvalue()


def chunk(kind, content, damage=0):
    check = zlib.crc32(kind + content) ^ damage
    return len(content).to_bytes(4) + kind + content + check.to_bytes(4)


def pages_of(content):
    with open_picture(content) as picture:
        return [picture.turn_to(page) or picture.decode() for page in picture.pages]


def test_a_jpeg_gives_opencvs_pixels(jpeg):
    assert np.array_equal(read_picture(jpeg), cv2.imdecode(np.frombuffer(jpeg, "u1"), 1))


@pytest.mark.parametrize("form", JPEG_FORMS)
@pytest.mark.parametrize("end", [b"", b"\xff", bytes(5000), b"\xff\xd9" + bytes(5000)], ids=len)
@given(quality=st.integers(30, 95))
def test_a_jpeg_needs_no_end_marker(rgb, form, end, quality):
    whole = saved(rgb, "JPEG", quality=quality, **JPEG_FORMS[form])
    assert np.array_equal(read_picture(whole[:-2] + end), read_picture(whole))


@pytest.mark.parametrize("form", ["baseline", "restarts"])
@pytest.mark.parametrize("end", [b"", b"\xff\xd9", bytes(50_000)], ids=len)
@given(share=st.floats(0.3, 0.97))
def test_a_jpeg_that_lacks_pixels_is_refused(rgb, form, end, share):
    whole = saved(rgb, "JPEG", **JPEG_FORMS[form])
    cut = int(len(whole) * share)
    for place in {cut, max(whole.rfind(b"\xff\xd3", 0, cut), 0) or cut}:
        with pytest.raises(InputError, match="truncated"):
            read_picture(whole[:place] + end)


PNG_FLAWS = {
    "large text": chunk(b"zTXt", b"Raw profile\0\0" + zlib.compress(bytes(3 << 20))),
    "large profile": chunk(b"iCCP", b"icc\0\0" + zlib.compress(bytes(3 << 20))),
    "wrong profile": chunk(b"iCCP", b"icc\0\0" + zlib.compress(bytes(200))),
    "wrong checksum": chunk(b"tEXt", b"Title\0a", damage=1),
}


@pytest.mark.parametrize("place", [33, -12])
@pytest.mark.parametrize("flaw", PNG_FLAWS)
def test_a_pngs_optional_chunks_do_not_matter(rgb, flaw, place, capfd):
    whole = saved(rgb, "PNG")
    flawed = whole[:place] + PNG_FLAWS[flaw] + whole[place:]
    assert np.array_equal(read_picture(flawed), np.asarray(rgb)[..., ::-1])
    assert capfd.readouterr().err == ""


def test_a_png_may_end_with_its_orientation_or_without_its_last_chunk(rgb):
    whole, exif = saved(rgb, "PNG"), Image.Exif()
    exif[0x0112] = 6
    turned = whole[:-12] + chunk(b"eXIf", exif.tobytes()[6:]) + whole[-12:]
    assert picture_size(turned) == read_picture(turned).shape[1::-1] == (128, 160)
    assert np.array_equal(read_picture(whole[:-12]), read_picture(whole))


@pytest.mark.parametrize("compression", ["zstd", "lzma", "packbits", "tiff_adobe_deflate"])
def test_tiff_compressions(rgb, compression):
    pixels = read_picture(saved(rgb, "TIFF", compression=compression))
    assert np.array_equal(pixels, np.asarray(rgb)[..., ::-1])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compression", [None, "lzma"])
def test_ten_bit_colour_keeps_its_levels(rgb, order, compression):
    deep = np.rint(np.asarray(rgb) * (1023 / 255)).astype("u2")
    tifffile.imwrite("a.tif", deep, byteorder=order, compression=compression)
    assert np.array_equal(read_picture(Path("a.tif")), np.asarray(rgb)[..., ::-1])


def test_an_avifs_crop_may_lie_anywhere():
    content = (CASES / "cropped.avif").read_bytes()
    at, whole = (
        content.index(b"clap") + 4,
        read_picture(content.replace(b"clap", b"free", 1).replace(b"\x05\x84", b"\x05\x04", 1)),
    )
    moved = content[:at] + struct.pack(">8i", 400, 2, 100, 1, 44, 1, -412, 2) + content[at + 32 :]
    assert picture_size(moved) == (200, 100)
    assert np.array_equal(read_picture(moved), whole[:100, 200:400])


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "TIFF", "MPO", "AVIF", "HEIF"])
def test_every_page_is_read(rgb, kind):
    pillow_heif.register_heif_opener()
    images = [rgb, rgb.rotate(180), rgb.transpose(Image.Transpose.FLIP_LEFT_RIGHT)]
    pages = pages_of(saved(rgb, kind, save_all=True, append_images=images[1:]))
    for page, image in zip(pages, images, strict=True):
        assert cv2.absdiff(page[..., ::-1], np.asarray(image)).mean() < 7


def test_previews_are_not_pages(rgb):
    small = rgb.resize((40, 32))
    with tifffile.TiffWriter("a.tif") as file:
        for image in small, rgb, small, rgb.resize((90, 70)):
            file.write(np.asarray(image), subfiletype=int(image is small))
    assert [page.shape[1] for page in pages_of(Path("a.tif"))] == [160, 90]
    phones = saved(rgb, "MPO", save_all=True, append_images=[small.convert("L")])
    edited = phones[: phones.rindex(b"\xff\xd8\xff")]
    for content in phones, edited:
        assert [page.shape for page in pages_of(content)] == [(128, 160, 3)]


def test_raw_files_are_refused_by_content_or_name(rgb):
    with tifffile.TiffWriter("nikon.tif") as file:
        file.write(np.asarray(rgb), subfiletype=1, subifds=1)
        file.write(np.zeros((400, 600), "u2"))
    Path("a.ORF").write_bytes(b"IIRO" + bytes(99))
    for source in Path("nikon.tif"), Path("a.ORF"), (CASES / "raw-preview.dng").read_bytes():
        with pytest.raises(InputError, match="raw file"):
            read_picture(source)
