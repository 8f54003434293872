"""`facecue review`, as a person uses it, judged by the pixels of the saved copies."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest

from facecue.blur.corrections import Drawn
from facecue.blur.frames import Frames
from facecue.blur.review import Review
from facecue.video.files import open_video
from facecue.web.review import ReviewServer
from facecue_cli.main import main
from footage import detect, face_at, number_in, read_clip, read_sound, scene, write_clip
from support import FACECUE

LEFT, RIGHT = face_at(20, 30), face_at(200, 30)
#: Stripes, which stand for a face that no search finds.
MISSED = 130, 110, 40, 40
WHOLE = Drawn(0.4, 0.68, 0.54, 0.95, 0, 0)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()


def two_people(number=None):
    image, (x, y, width, height) = scene((20, 30), (200, 30), number=number), MISSED
    image[y : y + height, x : x + width] = 255 * (np.arange(width)[:, None] // 3 % 2)
    return image


def blurred(*names, options=()):
    for name in names:
        cv2.imwrite(f"in/{name}", two_people())
    assert detect("in", "--blur", "--out", "out", "--threads", 1, *options)[0] == 0


def showing(image):
    """Which of the left face, the right face and the stripes are as they were."""
    image = cv2.imread(image) if isinstance(image, str) else image
    off = cv2.absdiff(image, two_people())
    return [off[y : y + h, x : x + w].mean() < 9 for x, y, w, h in (LEFT, RIGHT, MISSED)]


@contextlib.contextmanager
def reviewing(page):
    with ReviewServer(Review(Path("out"))) as server:
        page.set_viewport_size({"width": 1000, "height": 800})
        page.goto(server.url)
        settle(page)
        yield server


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")


def press(page, key):
    page.keyboard.press(key)
    settle(page)


def point_at(page, x, y):
    stage = page.locator("#stage").bounding_box()
    page.mouse.move(stage["x"] + x / 320 * stage["width"], stage["y"] + y / 160 * stage["height"])


def drag(page, box):
    x, y, width, height = box
    point_at(page, x, y)
    page.mouse.down()
    point_at(page, x + width, y + height)
    page.mouse.up()
    settle(page)


def click_on(page, box):
    drag(page, (box[0] + box[2] / 2, box[1] + box[3] / 2, 0, 0))


def save(page):
    page.click("#save")
    page.wait_for_selector("#save:text('All saved')")


def on_screen(page):
    page.uncheck("#marked")
    shot = np.frombuffer(page.locator("#stage").screenshot(), np.uint8)
    page.check("#marked")
    image = cv2.resize(
        cv2.imdecode(shot, cv2.IMREAD_COLOR), (320, 160), interpolation=cv2.INTER_AREA
    )
    x, y, width, height = LEFT
    return np.abs(cv2.Laplacian(image, cv2.CV_32F))[y : y + height, x : x + width].mean() > 8


def test_add_a_missed_face_unhide_an_object_undo_and_tick_off(page):
    blurred("a.png", "b.png")
    untouched = Path("out/b.png").stat()
    with reviewing(page):
        assert showing("out/a.png") == [False, False, True] and not on_screen(page)
        drag(page, MISSED)
        click_on(page, LEFT)
        click_on(page, RIGHT)
        assert on_screen(page)
        page.reload()
        settle(page)
        assert page.locator("svg .kept").count() == 2
        press(page, "Control+z")
        save(page)
        assert showing("out/a.png") == [True, False, False]
        assert Path("out/b.png").stat().st_ino == untouched.st_ino
        press(page, "Enter")
        assert page.inner_text("#name") == "b.png"
        assert page.inner_text("#progress") == "1 of 2 checked"

        page.keyboard.press("o")
        click_on(page, RIGHT)
        assert on_screen(page)
        page.keyboard.press("f")
        assert page.locator("#stage").bounding_box()["width"] == 320
        # Ticking a file off saves it.
        press(page, "Enter")
        page.wait_for_selector("#save:text('All saved')")
        assert showing("out/b.png") == [False, True, True]
        press(page, "ArrowLeft")
        assert page.inner_text("#name") == "a.png"
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.png", "b.png"]


def test_keep_one_person_of_two_and_hide_a_box_for_a_while(page):
    write_clip(Path("in/a.mp4"), [two_people(n) for n in range(20)], sound="aac")
    blurred()
    with reviewing(page):
        assert page.locator("#tracks .row").count() >= 2
        click_on(page, LEFT)
        drag(page, MISSED)
        for steps, shown, button in (5, 6, "Start here"), (7, 13, "End here"):
            for _ in range(steps):
                page.keyboard.press(".")
            page.wait_for_selector(f"#clock:has-text('frame {shown} of 20')")
            page.click(f"text={button}")
            settle(page)
        save(page)
        frames = read_clip("out/a.mp4")[1]
        assert [showing(f) for f in frames] == [[True, False, not 5 <= n <= 12] for n in range(20)]
        assert read_sound("out/a.mp4")[2] == pytest.approx(440, abs=5)
        page.click("#tracks button:text('Showing')")
        settle(page)
        save(page)
    assert not any(showing(frame)[0] for frame in read_clip("out/a.mp4")[1])


def test_the_page_names_every_file_as_text_shows_tiff_pages_and_fits_a_phone(page):
    odd = "<img src=x> &amp; #1.png" if sys.platform != "win32" else "&amp; #1.png"
    pages = [PIL.Image.fromarray(image[..., ::-1]) for image in (scene(), two_people())]
    pages[0].save("in/scan.tif", save_all=True, append_images=pages[1:])
    cv2.imwrite(f"in/{odd}", two_people())
    Path("in/broken.jpg").write_text("x"), Path("in/notes.txt").write_text("x")
    assert detect("in", "--blur", "--out", "out")[0] == 1
    cv2.imwrite("out/mine.png", two_people())
    with reviewing(page):
        names = page.locator("#copies .name").all_inner_texts()
        assert names[0] == "mine.png" and set(names[1:]) == {odd, "scan.tif"}
        assert "facecue did not make" in page.inner_text("#note") and on_screen(page)
        missing = page.locator("#missing b").all_inner_texts()
        assert [Path(name).name for name in missing] == ["broken.jpg", "notes.txt"]
        page.click("#copies a:has-text('scan.tif')")
        settle(page)
        page.keyboard.press(".")
        page.wait_for_selector("#clock:text('page 2 of 2')")
        drag(page, MISSED)
        save(page)
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    first, second = cv2.imreadmulti("out/scan.tif")[1]
    assert np.array_equal(first, scene()) and showing(second) == [False] * 3


def asked(url, body=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, body and json.dumps(body).encode(), timeout=60) as answer:
        return json.load(answer)


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_no_edit_is_lost_when_the_command_ends(how):
    blurred("a.png")
    with subprocess.Popen([*FACECUE, "review", "out"], stderr=subprocess.PIPE, text=True) as run:
        try:
            url = run.stderr.readline().split()[-1]
            [copy] = asked(url + "files")["copies"]
            asked(url + "edit", {"file": copy["id"], "name": "box", "box": WHOLE})
        finally:
            run.send_signal(getattr(signal, how))
    if how == "SIGKILL":
        assert showing("out/a.png")[2] and main(["review", "out", "--save"]) == 0
    assert showing("out/a.png") == [False] * 3


@pytest.mark.parametrize(
    "edit",
    [
        {"name": "b", "box": [0, 0, 2, 1, 0, 0]},
        {"name": "b", "box": [0]},
        {"track": "", "hidden": 1},
        {},
    ],
)
def test_a_faulty_edit_is_refused_and_not_kept(edit):
    blurred("a.png")
    with ReviewServer(Review(Path("out"))) as server:
        [copy] = asked(server.url + "files")["copies"]
        with pytest.raises(urllib.error.HTTPError, match="Error 40"):
            asked(server.url + "edit", {"file": copy["id"], **edit})
        assert asked(f"{server.url}file?file={copy['id']}")["edits"] == 0


def corrected(name="a.png"):
    """The left face is to show, and the stripes are not."""
    review = Review(Path("out"))
    review.draw(name, "box", WHOLE)
    tracks = review.corrected(review.copy(name)).plan.tracks
    sure = (track for track in tracks if track.sightings[0][-1] > 0.9)
    review.decide(name, min(sure, key=lambda track: track.sightings[0][1]).name, False)
    return review


def test_corrections_survive_a_new_search_but_a_tick_does_not():
    blurred("a.png")
    corrected().tick("a.png", True)
    blurred(options=["--profile", "fast", "--look", "mosaic"])
    assert showing("out/a.png") == [True, False, False]
    [copy] = Review(Path("out")).copies()
    assert not (copy.unsaved or copy.checked)


def test_a_changed_original_is_refused_and_inherits_no_corrections():
    cv2.imwrite("in/a.bmp", two_people())
    blurred()
    review, before, status = (
        corrected("a.bmp.png"),
        Path("out/a.bmp.png").read_bytes(),
        Path("in/a.bmp").stat(),
    )
    cv2.imwrite("in/a.bmp", two_people(1))
    os.utime("in/a.bmp", ns=(status.st_atime_ns, status.st_mtime_ns))
    [(_, error)] = review.save()
    assert "has changed" in error and Path("out/a.bmp.png").read_bytes() == before
    blurred()
    assert showing("out/a.bmp.png") == [False, False, True]


def test_a_retouched_copy_is_never_rendered_over():
    blurred("a.png")
    review = corrected()
    cv2.imwrite("out/a.png", scene())
    assert not list(review.save()) and "changed" in review.copies()[0].locked
    assert np.array_equal(cv2.imread("out/a.png"), scene())


def test_a_plan_that_is_edited_by_hand_is_rendered():
    blurred("a.png")
    review = Review(Path("out"))
    path = review.plan_path(review.copy("a.png"))
    path.write_text(path.read_text().replace('"hidden": true', '"hidden": false'))
    assert review.copy("a.png").risk > 0.99 and main(["review", "out", "--save"]) == 0
    assert showing("out/a.png") == [True] * 3


def test_a_kill_while_saving_leaves_a_copy_that_can_be_corrected(monkeypatch):
    blurred("a.png")
    review, real = corrected(), Path.replace
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", lambda *paths: (real(*paths), sys.exit()))
        list(review.save())
    [copy] = Review(Path("out")).copies()
    assert not (copy.locked or copy.unsaved) and showing("out/a.png") == [True, False, False]


def test_another_folder_is_refused(capsys):
    cv2.imwrite("in/a.png", scene())
    assert main(["review", "in"]) == 1 and "--blur" in capsys.readouterr().err
    assert not list(Path(os.environ["XDG_STATE_HOME"]).iterdir())


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.h264"])
def test_any_frame_is_found_by_its_number(name):
    def short_groups(_, stream):
        stream.cctx.gop_size, stream.cctx.max_b_frames = 20, 2

    images = [scene(size=(128, 16), number=n) for n in range(200)]
    path = write_clip(Path(name), images, prepare=short_groups)
    with open_video(path) as decoded:
        times = [round(frame.time, 6) for frame in decoded]
    wanted = [150, 151, 149, 3, 199, 70, 0, 100]
    with contextlib.closing(Frames()) as frames:
        assert [number_in(frames.get(path, n, times)[0]) for n in wanted] == wanted
