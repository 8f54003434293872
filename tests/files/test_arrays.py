from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image

from facecue import Detector, InputError, SettingError
from support import overlap

SAME_PIXELS = {
    "strided": lambda bgr: bgr.repeat(2, axis=1)[:, ::2],
    "reversed": lambda bgr: bgr[..., ::-1].copy()[..., ::-1],
    "Fortran": np.asfortranarray,
    "read-only": lambda bgr: np.frombuffer(bgr.tobytes(), np.uint8).reshape(bgr.shape),
    "BGRA": lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA),
    "padded": lambda bgr: np.dstack([bgr, np.zeros_like(bgr[..., 0])]),
    "16-bit": lambda bgr: bgr.astype(np.uint16) * 257,
    "PIL": lambda bgr: Image.fromarray(bgr[..., ::-1]),
    "PIL with alpha": lambda bgr: Image.fromarray(bgr[..., ::-1]).convert("RGBA"),
}


@pytest.mark.parametrize("form", SAME_PIXELS)
def test_the_same_pixels_give_the_same_faces(detector, portrait, form):
    assert detector.detect(SAME_PIXELS[form](portrait)) == detector.detect(portrait.copy()) != []


def test_grey_in_any_form(detector, portrait, plain_face):
    grey = cv2.cvtColor(portrait, cv2.COLOR_BGR2GRAY)
    [face] = detector.detect(grey)
    assert overlap(face.box, plain_face.box) > 0.8
    for form in grey[..., None], Image.fromarray(grey), Image.fromarray(grey.astype("u2") * 257):
        assert detector.detect(form) == [face]


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_an_opened_pil_image_is_turned_upright(detector, portrait, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(portrait[..., ::-1])).save(f"a.{suffix}", exif=exif)
    with Image.open(f"a.{suffix}") as image:
        assert detector.detect(image) == detector.detect(portrait)


def test_the_callers_pixels_are_left_alone(detector, portrait):
    given = cv2.cvtColor(portrait, cv2.COLOR_BGR2BGRA)
    given[:9, :, 3] = 0
    before = given.copy()
    detector.detect(given)
    assert np.array_equal(given, before)


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (np.zeros((50, 60, 3), np.float32), "which value is white"),
        (np.zeros((3, 50, 60), np.uint8), "channels first"),
        (np.zeros((2, 50, 60, 3), np.uint8), "one picture"),
        (np.zeros((50, 60, 2), np.uint8), "one picture"),
        (np.zeros((0, 60), np.uint8), "no pixels"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "250 megapixels"),
        (None, "failed read"),
        (b"\xff\xd8\xff", "the picture is truncated"),
    ],
)
def test_what_is_ambiguous_gets_a_message(detector, picture, message):
    with pytest.raises(InputError, match=message):
        detector.detect(picture)


@pytest.mark.parametrize("remote", [False, True])
def test_threads_share_a_detector_which_then_closes(portrait, server, remote):
    pictures = [portrait[shift:, 2 * shift :] for shift in range(24)]
    with Detector(server=server.address if remote else None) as shared:
        alone = [shared.detect(picture) for picture in pictures]
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(shared.detect, pictures)) == alone
    assert all(alone)
    shared.close()
    with pytest.raises(SettingError, match="closed"):
        shared.detect(portrait)
