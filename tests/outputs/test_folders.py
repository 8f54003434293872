"""What may and may not happen to an output folder over several runs."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from cameras import Running, until
from facecue.blur.review import Review
from footage import detect, read_clip, scene, walk, write_clip
from support import FACECUE

posix = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def photo(name, x=20):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(name, scene((x, 30)))
    return Path(name)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def copies(folder):
    return {name: content for name, content in contents(folder).items() if name[0] != "."}


def reviewed():
    """The names of the copies in `o`, and of the originals that have none."""
    review = Review(Path("o"))
    return sorted(copy.name for copy in review.copies()), [each[0] for each in review.not_copied()]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("--out o", "--blur --out o"),
        ("--crops o", "--blur --out o"),
        ("--out o/inner", "--blur --out o"),
        ("--out .", "--blur --out more"),
        ("--blur --out o", "--out o"),
        ("--blur --out o", "--crops o/inner"),
        ("--blur --out o/more", "--out o"),
    ],
)
def test_blurred_and_clear_copies_never_share_a_folder(first, second, monkeypatch):
    Path("work").mkdir()
    monkeypatch.chdir("work")
    photo("../in/more/a.png")
    assert detect("../in", *first.split())[0] == 0
    before = contents(".")
    status, _, messages = detect("../in", *second.split())
    assert status == 1 and "name a" in messages
    assert contents(".") == before


@pytest.mark.parametrize("blur_first", [False, True])
def test_a_renamed_folder_is_still_known(blur_first):
    assert detect(photo("a.png"), "--out", "o", *["--blur"] * blur_first)[0] == 0
    Path("o").rename("renamed")
    assert detect("a.png", "--out", "renamed", *["--blur"] * (not blur_first))[0] == 1
    assert detect("a.png", "--out", "renamed", *["--blur"] * blur_first)[0] == 0
    assert len(copies("renamed")) == 1


def test_an_emptied_folder_can_change_its_use():
    photo("a.jpg")
    for options in [], ["--blur"], [], [], ["--blur"], ["--blur"]:
        Path("o/a.jpg").unlink(missing_ok=True)
        assert detect("a.jpg", "--out", "o", *options)[0] == 0
    assert list(contents("o")) == ["a.jpg"]


@posix
def test_a_run_that_has_saved_nothing_yet_keeps_the_other_kind_out():
    clip = write_clip(Path("a.mp4"), walk(50) * 20)
    with Running(clip, "--out", "o", lazy=True) as run:
        run.next()
        status, _, messages = detect(photo("a.jpg"), "--blur", "--out", "o")
    assert status == 1 and "another run" in messages


def test_a_blurred_folder_holds_only_copies_and_the_review_covers_every_run():
    photo("secret-one/a.jpg"), photo("secret-two/b.jpg")
    Path("secret-one/broken.jpg").touch()
    detect("secret-one", "--blur", "--out", "o")
    detect("secret-two", "--blur", "--out", "o")
    assert sorted(path.name for path in Path("o").iterdir()) == ["a.jpg", "b.jpg"]
    assert reviewed() == (["a.jpg", "b.jpg"], [str(Path("secret-one/broken.jpg"))])
    photo("secret-one/broken.jpg")
    detect("secret-one", "--blur", "--out", "o")
    assert reviewed() == (["a.jpg", "b.jpg", "broken.jpg"], [])


def test_blurred_copies_are_not_read_back():
    photo("in/a.jpg")
    detect("in", "--blur", "--out", "in/deep/share")
    assert len(detect("in")[1]) == 1


@pytest.mark.parametrize("options", [[], ["--blur"]])
def test_equal_names_from_two_runs_keep_a_copy_each(options):
    photo("card1/IMG_1.jpg"), photo("card2/IMG_1.jpg", 200)
    detect("card1", "--out", "o", *options)
    first = copies("o")
    for card in "card2", "card1", "card2":
        assert detect(card, "--out", "o", *options)[0] == 0
    assert sorted(copies("o")) == ["IMG_1.jpg", "IMG_1~2.jpg"]
    assert first.items() < copies("o").items()


def test_another_card_at_the_same_path_is_another_source_but_an_edit_is_not():
    photo("card/IMG_1.jpg"), photo("other/IMG_1.jpg", 200)
    detect("card", "--out", "o")
    first = copies("o")
    Path("card").rename("ejected"), Path("other").rename("card")
    detect("card", "--out", "o")
    second = copies("o")
    photo("card/IMG_1.jpg", 100)
    detect("card", "--out", "o")
    assert len(second) == len(copies("o")) == 2 and second != copies("o")
    assert first.items() < copies("o").items()


def test_two_runs_at_once_keep_every_copy():
    for number in range(30):
        photo(f"card1/{number}.jpg"), photo(f"card2/{number}.jpg", 200)
    command = [*FACECUE, "detect", "--out", "o", "--threads", "1"]
    runs = [subprocess.Popen([*command, f"card{n}"], stdout=subprocess.DEVNULL) for n in (1, 2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert len(copies("o")) == 60 and len(set(copies("o").values())) == 2


def test_a_retouched_copy_is_kept_even_if_its_size_and_time_are_the_same():
    detect(photo("a.jpg"), "--out", "o")
    status, retouched = Path("o/a.jpg").stat(), Path("o/a.jpg").read_bytes()[:-3] + b"\2\xff\xd9"
    Path("o/a.jpg").write_bytes(retouched)
    os.utime("o/a.jpg", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert detect("a.jpg", "--out", "o")[0] == detect("a.jpg", "--out", "o")[0] == 0
    assert copies("o")["a.jpg"] == retouched and len(copies("o")) == 2


def test_a_name_that_was_never_written_is_the_users():
    photo("in/a.jpg")
    Path("in/b.jpg").touch()
    for _ in range(2):
        detect("in", "--out", "o")
    photo("in/b.jpg")
    mine = photo("o/b.jpg", 200).read_bytes()
    detect("in", "--out", "o")
    assert Path("o/b.jpg").read_bytes() == mine
    photo("o/c.jpg")
    assert [Path(line["source"]).name for line in detect("o")[1]] == ["b.jpg", "c.jpg"]


def test_resuming_makes_deleted_copies_again():
    photo("in/a.jpg"), photo("in/b.jpg"), photo("in/c.jpg")
    Path("in/d.jpg").touch()
    command = "in", "--out", "o", "--crops", "c"
    first = detect(*command)[1]
    Path("o/a.jpg").unlink(), Path("c/b-face1.jpg").unlink()
    _, lines, messages = detect(*command, "--resume")
    assert lines == first and "1 pictures were done" in messages
    assert len(copies("o")) == len(copies("c")) == 3


@posix
@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_after_a_signal_the_review_lists_every_copy_and_every_file_not_reached(how):
    # So many lines that they overfill the pipe: the run can't end before the signal.
    tiny = cv2.imencode(".jpg", scene(size=(16, 16)))[1].tobytes()
    Path("in").mkdir()
    for number in range(500):
        Path("in", f"{number:03}{'-' * 180}.jpg").write_bytes(tiny)
    with Running("in", "--blur", "--out", "o", "--threads", 2, lazy=True) as run:
        run.next(lambda _: len(run.lines) == 3)
        run.process.send_signal(getattr(signal, how))
        run.process.communicate()
    made, missing = reviewed()
    assert len(made) == len(list(Path("o").iterdir())) >= 3
    assert missing and sorted(made + [Path(name).name for name in missing]) == sorted(
        path.name for path in Path("in").iterdir()
    )


@posix
def test_a_killed_runs_drafts_are_cleared_away_but_not_a_working_ones():
    clip = write_clip(Path("a.mp4"), walk(50) * 20)
    with Running(clip, "--out", "o", lazy=True) as run:
        run.next(lambda line: line["frame"] == 100)
        drafts = until(lambda: list(Path("o").glob("*.partial")))
        detect(photo("a.jpg"), "--out", "o")
        assert list(Path("o").glob("*.partial")) == drafts
    detect("a.jpg", "--out", "o")
    assert not list(Path("o").rglob("*.partial"))


@posix
def test_a_stopped_rerun_does_not_replace_a_whole_video():
    clip = write_clip(Path("a.mp4"), [scene(size=(32, 32))] * 1500)
    detect(clip, "--out", "o")
    with Running(clip, "--out", "o", lazy=True) as run:
        run.next()
        run.interrupt()
    assert len(run.lines) < 1500 == len(read_clip("o/a.mp4")[0]) and len(copies("o")) == 1


def test_a_plain_run_leaves_nothing_in_the_state_folder():
    assert detect(photo("a.jpg"), photo("b.jpg"))[0] == 0
    assert not list(Path(os.environ["XDG_STATE_HOME"]).iterdir())


def test_blurring_works_without_a_state_folder(monkeypatch):
    Path("file").touch(), Path("temporary").mkdir()
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("file").absolute()))
    monkeypatch.setattr("tempfile.tempdir", str(Path("temporary").absolute()))
    status = detect(photo("a.jpg"), "--blur", "--out", "o")[0]
    assert status == 0 and list(contents("o")) == ["a.jpg"]


def as_written_by_0_1_0(folder, names, on_sheet=None):
    """It listed bare names, each after a NUL, and wrote its sheet last."""
    for name in names:
        photo(f"{folder}/{name}", 200)
    if on_sheet is not None:
        pictures = (f'<img loading="lazy" alt="" src="./{name}"><b>in/{name}' for name in on_sheet)
        Path(folder, "review.html").write_text(
            "<h1>Review of blurred copies</h1>" + "".join(pictures)
        )
        names = ["review.html", *names]
    listed = "".join(f"\0{name}" for name in [*names, "never-written.jpg"])
    Path(folder, ".facecue-outputs").write_text(listed)


def test_an_old_folder_of_clear_copies_is_understood_and_loses_nothing():
    photo("in/a.jpg")
    as_written_by_0_1_0("in/o", ["a.jpg", "deep/b.jpg"])
    before = copies("in/o")
    Path("in/o/deep/.c.mp4.0123abcd.partial").touch()
    for _ in range(2):
        status, lines, _ = detect("in", "--out", "in/o")
        assert (status, len(lines)) == (0, 1)
    assert before.items() < copies("in/o").items() and len(copies("in/o")) == 3
    assert detect("in", "--blur", "--out", "in/o")[0] == 1


def test_an_old_blurred_folder_keeps_its_copies_and_gives_up_the_names():
    as_written_by_0_1_0("o", ["a.jpg", "b.jpg"], on_sheet=["a.jpg", "b.jpg"])
    before = contents("o")
    assert detect(photo("a.jpg"), "--out", "o")[0] == 1 and contents("o") == before
    assert reviewed() == (["a.jpg", "b.jpg"], [])
    assert detect("a.jpg", "--blur", "--out", "o")[0] == 0
    assert [bool(copy.locked) for copy in Review(Path("o")).copies()] == [True, True, False]
    assert sorted(contents("o")) == ["a.jpg", "a~2.jpg", "b.jpg"]
    kept = [*contents("o").values(), *contents(os.environ["XDG_STATE_HOME"]).values()]
    assert all(content in kept for content in before.values())


@pytest.mark.parametrize("stray", ["b.jpg", "door-20260101T000000.000Z.mp4"])
def test_an_old_folder_that_may_be_mixed_takes_no_blurred_copies(stray):
    as_written_by_0_1_0("o", ["a.jpg", "b.jpg"], on_sheet=["a.jpg"])
    shutil.move("o/b.jpg", f"o/{stray}")
    before = contents("o")
    status, _, messages = detect(photo("c.jpg"), "--blur", "--out", "o")
    assert status == 1 and stray in messages and contents("o") == before
