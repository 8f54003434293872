import threading

import av
import cv2
import numpy as np
import PIL.Image
import PIL.ImageCms
import pytest

from facecue import Detector
from facecue.blur.review import Review
from facecue.run.config import RunConfig
from facecue.run.run import Run
from facecue.run.sources import find_sources
from footage import detect, face_at, read_clip, read_sound, scene, walk, write_clip


def is_blank(image, box):
    """Whether a box holds none of the detail that a face has."""
    x, y, width, height = box
    return np.abs(cv2.Laplacian(image, cv2.CV_32F))[y : y + height, x : x + width].mean() < 4


def test_the_check_for_detail_can_tell_a_face():
    assert not is_blank(scene((20, 30)), face_at(20, 30))


@pytest.mark.parametrize("size", [(320, 160), (1001, 701)])
@pytest.mark.parametrize("quarters", range(4))
def test_faces_are_found_whichever_way_up(tmp_path, quarters, size):
    cv2.imwrite(str(tmp_path / "a.png"), np.rot90(scene((200, 30), size=size), quarters))
    assert detect(tmp_path / "a.png", "--blur", "--out", tmp_path / "out")[0] == 0
    copy = np.rot90(cv2.imread(str(tmp_path / "out" / "a.png")), -quarters).copy()
    assert is_blank(copy, face_at(200, 30))


def test_a_face_below_the_usual_size_is_hidden(tmp_path):
    small = cv2.resize(scene((20, 30)), None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
    cv2.imwrite(str(tmp_path / "a.png"), small)
    assert not Detector(min_face=20).detect(small)
    assert detect(tmp_path / "a.png", "--blur", "--out", tmp_path / "out")[0] == 0
    box = [side // 3 for side in face_at(20, 30)]
    assert is_blank(cv2.imread(str(tmp_path / "out" / "a.png")), box)


def test_a_photo_keeps_only_its_pixels_and_colour_profile(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "private name"
    exif.get_ifd(0x8825)[0x1C] = "private place"
    profile = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()
    stored = PIL.Image.fromarray(np.rot90(scene((20, 30)))[..., ::-1])
    path = tmp_path / "a.jpg"
    stored.save(path, exif=exif, icc_profile=profile, comment="private", xmp=b"private")
    path.write_bytes(path.read_bytes() + b"private motion clip")

    assert detect(path, "--blur", "--out", tmp_path / "out")[0] == 0
    copy = tmp_path / "out" / "a.jpg"
    assert b"private" not in copy.read_bytes()
    with PIL.Image.open(copy) as image:
        assert (image.size, image.info["icc_profile"]) == ((320, 160), profile)
        assert [name for name, _ in image.applist] == ["APP0", "APP2"]
    assert is_blank(cv2.imread(str(copy)), face_at(20, 30))


def test_a_video_keeps_only_its_pixels_and_sound(tmp_path):
    def tagged(file, _):
        file.metadata.update(title="private", location="+12.3456+065.4321/")
        for stream in file.streams:
            stream.metadata.update(title="private", handler_name="private")
        file.add_attachment("cover.jpg", "image/jpeg", b"private cover")

    images = walk(30)
    # No detector finds these: the track must carry the cover over them.
    for number in (0, 1, 2, 3, *range(10, 20), 26, 27, 28, 29):
        x, y, width, height = face_at(20 + 2 * number, 30)
        noise = np.random.default_rng(number).integers(0, 256, (height, width, 3))
        images[number][y : y + height, x : x + width] = noise
    path = write_clip(tmp_path / "a.mkv", images, sound="aac", prepare=tagged)

    status, lines, _ = detect(path, "--blur", "--out", tmp_path / "out")
    copy = tmp_path / "out" / "a.mkv.mp4"
    assert (status, len(lines)) == (0, 30)
    assert b"private" not in copy.read_bytes() and b"12.3456" not in copy.read_bytes()
    with av.open(copy) as file:
        assert [stream.type for stream in file.streams] == ["video", "audio"]
    assert read_sound(copy)[1:] == pytest.approx(read_sound(path)[1:], abs=0.5)
    copied = read_clip(copy)[1]
    assert len(copied) == 30
    assert all(is_blank(image, face_at(20 + 2 * n, 30)) for n, image in enumerate(copied))


def test_a_file_that_fails_is_not_copied(tmp_path):
    path = write_clip(tmp_path / "a.mkv", [scene(size=(64, 48))] * 400)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    status, lines, _ = detect(path, "--blur", "--out", tmp_path / "out")
    assert status == 1 and "frame" in lines[0] and "cut off" in lines[-1]["error"]
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("mute", [False, True])
def test_a_run_says_that_sound_was_kept(tmp_path, mute):
    path = write_clip(tmp_path / "a.mp4", walk(3), sound="aac")
    status, _, messages = detect(path, "--blur", "--out", tmp_path / "out", *["--mute"] * mute)
    with av.open(tmp_path / "out" / "a.mp4") as file:
        assert (status, len(file.streams.audio)) == (0, not mute)
    assert ("kept the sound" in messages) != mute and "facecue review" in messages


def test_a_stopped_search_leaves_the_part_that_was_searched(tmp_path):
    path, stop = write_clip(tmp_path / "a.mp4", walk(40)), threading.Event()
    config = RunConfig(find_sources([str(path)]).sources, out=tmp_path / "out", blur=True)
    with Run(config, stop) as run:
        for report in run.reports():
            if report.frame == 9:
                stop.set()
    copied = read_clip(tmp_path / "out" / "a.mp4")[1]
    assert len(copied) == 10 and not Review(tmp_path / "out").copies()[0].whole
    assert all(is_blank(image, face_at(20 + 2 * n, 30)) for n, image in enumerate(copied))


def test_a_users_own_review_page_is_not_overwritten(tmp_path):
    (tmp_path / "out").mkdir()
    (mine := tmp_path / "out" / "review.html").write_text("mine")
    cv2.imwrite(str(tmp_path / "a.jpg"), scene())
    assert detect(tmp_path / "a.jpg", "--blur", "--out", tmp_path / "out")[0] == 0
    assert mine.read_text() == "mine"
