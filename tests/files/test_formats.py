"""Every form of a picture gives the face that the plain JPEG gives."""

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
from facecue_common.media.pictures import picture_size, read_picture
from support import overlap

TURN = Image.Transpose
#: What a camera does to the upright picture when it records each orientation.
STORED = {
    **{1: None, 2: TURN.FLIP_LEFT_RIGHT, 3: TURN.ROTATE_180, 4: TURN.FLIP_TOP_BOTTOM},
    **{5: TURN.TRANSPOSE, 6: TURN.ROTATE_90, 7: TURN.TRANSVERSE, 8: TURN.ROTATE_270},
}
QUICK = {"avif": {"speed": 10}, "webp": {"method": 0}, "png": {"compress_level": 1}}


@pytest.fixture(scope="module")
def rgb(portrait):
    return Image.fromarray(portrait[..., ::-1])


@pytest.fixture
def check(detector, plain_face, portrait):
    def same_as_plain(path):
        [face] = detector.detect(path)
        assert overlap(face.box, plain_face.box) > 0.8
        assert face.view == plain_face.view and abs(face.score - plain_face.score) < 0.05
        assert picture_size(Path(path)) == (384, 288)
        # A face is found in spite of swapped channels or a wrong brightness, so compare pixels too.
        pixels = read_picture(Path(path))
        grey = pixels.ndim == 2 or np.ptp(pixels, axis=2).max() < 4
        expected = cv2.cvtColor(portrait, cv2.COLOR_BGR2GRAY) if grey else portrait
        difference = np.atleast_3d(pixels).astype(int) - np.atleast_3d(expected)
        assert abs(difference).mean() < 7

    return same_as_plain


def save(image, name, **settings):
    suffix = name.rpartition(".")[2]
    if suffix == "heic":
        heif = pillow_heif.from_bytes(image.mode, image.size, image.tobytes())
        heif.save(name, quality=70, enc_params={"preset": "ultrafast"}, **settings)
    else:
        image.save(name, **QUICK.get(suffix, {}), **settings)
    return name


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "cmyk.tif", "avif", "heic"])
def test_orientations(check, rgb, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = rgb if orientation == 1 else rgb.transpose(STORED[orientation])
    stored = stored.convert("CMYK") if "cmyk" in suffix else stored
    check(save(stored, f"a.{suffix}", exif=exif.tobytes()))


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        (suffix, mode)
        for suffix, modes in {
            "jpg": "L CMYK",
            "png": "L LA P RGBA",
            "webp": "L RGBA",
            "avif": "L RGBA",
            "heic": "L RGBA",
            "tif": "L LA P RGBA CMYK",
            "bmp": "L P RGB RGBA",
            "gif": "L P",
            "pgm": "L",
            "ppm": "RGB",
        }.items()
        for mode in modes.split()
    ],
)
def test_colour_modes(check, rgb, suffix, mode):
    check(save(rgb.quantize() if mode == "P" else rgb.convert(mode), f"a.{suffix}"))


@pytest.mark.parametrize(
    ("suffix", "settings"),
    [
        ("jpg", {"progressive": True}),
        ("jpg", {"keep_rgb": True}),
        ("jpg", {"exif": b"Exif\0\0damaged"}),
        ("webp", {"lossless": True}),
        ("tif", {"compression": "tiff_lzw"}),
        ("tif", {"compression": "jpeg"}),
        ("tif", {"big_tiff": True}),
    ],
)
def test_encodings(check, rgb, suffix, settings):
    check(save(rgb, f"a.{suffix}", **settings))


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "tif", "mpo", "avif"])
def test_of_several_frames_the_first_is_read(check, rgb, suffix, caplog):
    check(save(rgb, f"a.{suffix}", save_all=True, append_images=[rgb.rotate(180)]))
    assert f"only the first of the 2 pages of 'a.{suffix}'" in caplog.text


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ppm", "grey.png", "grey.tif", "grey.pgm"])
def test_deep_pictures(check, portrait, name, bits):
    pixels = cv2.cvtColor(portrait, cv2.COLOR_BGR2GRAY) if "grey" in name else portrait
    cv2.imwrite(name, pixels.astype(np.uint16) << (bits - 8))
    check(name)


@pytest.mark.parametrize("peak", [63, 255, 4095])
@pytest.mark.parametrize("kind", ["P2", "P3", "P5", "P6"])
def test_netpbm_with_any_peak(check, rgb, kind, peak):
    levels = (np.asarray(rgb.convert("L") if kind in "P2 P5" else rgb) * (peak / 255)).round()
    body = levels.astype(">u2" if peak > 255 else "u1").tobytes()
    if kind in "P2 P3":
        body = " ".join(map(str, levels.astype(int).ravel().tolist())).encode() + b"\n"
    Path("a.pnm").write_bytes(f"{kind}\n# a comment\n384 288\n{peak}\n".encode() + body)
    check("a.pnm")


@pytest.mark.parametrize("form", ["big-endian", "planar", "tiled", "float", "white"])
def test_tiffs_of_scanners_and_instruments(check, rgb, form):
    colour, grey = np.asarray(rgb), np.asarray(rgb.convert("L"))
    planar = {"planarconfig": "separate", "photometric": "rgb"}
    pixels, settings = {
        "big-endian": (grey.astype(np.uint16) << 4, {"byteorder": ">"}),
        "planar": (colour.transpose(2, 0, 1), planar),
        "tiled": (colour, {"tile": (64, 64)}),
        "float": (grey / np.float32(255), {}),
        "white": (255 - grey, {"photometric": "miniswhite"}),
    }[form]
    tifffile.imwrite("a.tif", pixels, **settings)
    check("a.tif")


def test_ten_bit_heic(check, rgb):
    deep = (np.asarray(rgb).astype(np.uint16) << 8).tobytes()
    pillow_heif.from_bytes("RGB;16", rgb.size, deep).save("a.heic")
    check("a.heic")


def test_a_motion_photo_has_a_video_after_its_pixels(check, jpeg):
    Path("a.jpg").write_bytes(jpeg + b"\0\0\0\x18ftypmp42" + bytes(5000))
    check("a.jpg")


@pytest.mark.parametrize("name", ["A.JPG", "a.jfif", "really a jpeg.png", "née 写真.jpeg", "bare"])
def test_the_name_does_not_matter(detector, jpeg, plain_face, name):
    Path(name).write_bytes(jpeg)
    assert detector.detect(name) == [plain_face]


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
def test_what_is_wholly_transparent_is_not_seen(detector, rgb, suffix):
    alpha = np.full((288, 384), 255, np.uint8)
    alpha[:, :250] = 0
    hidden = Image.merge("RGBA", [*rgb.split(), Image.fromarray(alpha)])
    assert detector.detect(save(hidden, f"a.{suffix}", exact=True)) == []


@pytest.mark.parametrize("share", [0.001, 0.5, 0.95])
@pytest.mark.parametrize(
    "suffix", ["jpg", "png", "webp", "avif", "heic", "tif", "bmp", "gif", "ppm"]
)
def test_a_truncated_file_is_an_error(detector, rgb, suffix, share):
    path = Path(save(rgb, f"a.{suffix}"))
    whole = path.read_bytes()
    path.write_bytes(whole[: max(int(len(whole) * share), 20)])
    with pytest.raises(InputError, match=f"a.{suffix} is truncated"):
        detector.detect(path)


def test_a_jpeg_whose_end_was_never_written_is_an_error(detector, jpeg):
    Path("a.jpg").write_bytes(jpeg[: len(jpeg) // 2].ljust(4 * len(jpeg), b"\0"))
    with pytest.raises(InputError, match="truncated"):
        detector.detect("a.jpg")


def test_other_faults_are_named(detector):
    Path("empty.jpg").touch()
    Path("page.jpg").write_text("<html>Not found</html>")
    planes = np.zeros((3, 20, 30), np.uint16)
    tifffile.imwrite("planes.jpg", planes, planarconfig="separate", photometric="rgb")
    causes = {"empty": "is empty", "page": "not a JPEG", "gone": "No such", "planes": "interleaved"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            detector.detect(f"{name}.jpg")


@pytest.mark.filterwarnings("error")
def test_too_large_a_picture_is_refused_from_its_header(detector):
    png = bytearray(cv2.imencode(".png", np.zeros((1, 1), np.uint8))[1])
    png[16:24] = struct.pack(">II", 20_000, 12_501)
    png[29:33] = zlib.crc32(png[12:29]).to_bytes(4)
    Path("a.png").write_bytes(png)
    with pytest.raises(InputError, match="over the limit of 250 megapixels"):
        detector.detect("a.png")


@pytest.mark.filterwarnings("error")
def test_our_limit_counts_and_pillows_is_left_as_it_was(jpeg):
    def claiming(side):
        size = jpeg.index(b"\xff\xc0") + 5
        Path("a.jpg").write_bytes(jpeg[:size] + side.to_bytes(2) * 2 + jpeg[size + 4 :])
        return Path("a.jpg")

    before = Image.MAX_IMAGE_PIXELS
    assert picture_size(claiming(15_000)) == (15_000, 15_000)
    for side in 16_000, 30_000:
        with pytest.raises(InputError, match="over the limit of 250 megapixels"):
            picture_size(claiming(side))
    assert before == Image.MAX_IMAGE_PIXELS


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM"])
@given(place=st.floats(0, 0.999), byte=st.integers(0, 255))
def test_a_damaged_byte_gives_pixels_or_an_input_error(rgb, kind, place, byte):
    file = io.BytesIO()
    rgb.resize((12, 9)).save(file, kind)
    content = bytearray(file.getvalue())
    content[int(place * len(content))] = byte
    Path("a").write_bytes(content)
    try:
        pixels = read_picture(Path("a"))
    except InputError as error:
        assert str(error).startswith(("a ", "can't read a"))
    else:
        assert pixels.dtype == np.uint8 and pixels.shape[2:] in ((), (3,))


@pytest.mark.parametrize("suffix", ["jpg", "gif", "heic"])
def test_bytes_and_open_files_are_read_as_a_path_is(rgb, suffix):
    path = Path(save(rgb, f"a.{suffix}"))
    content, expected = path.read_bytes(), read_picture(path)
    file = io.BytesIO(b"skip" + content)
    file.seek(4)
    for source in content, bytearray(content), memoryview(content), file:
        assert np.array_equal(read_picture(source), expected)
    assert not file.closed
    with pytest.raises(InputError, match="the picture is truncated"):
        read_picture(content[: len(content) // 2])
