"""Random histories of one output folder."""

import os
import random
import signal
import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest

from footage import detect, face_at, scene

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks")
OUT = Path("o")
#: Each source has a grey of its own around the face, by which its copies are known.
SOURCES = {
    Path(card, name): 20 + 35 * (3 * row + column)
    for row, card in enumerate(["card1", "card2"])
    for column, name in enumerate(["a.jpg", "b.png", "deep/a.jpg"])
}


def make_sources():
    for path, grey in SOURCES.items():
        image = np.full((140, 140, 3), grey, np.uint8)
        x, y, width, height = face_at(20, 30)
        area = np.s_[y - 12 : y + height + 6, x - 8 : x + width + 8]
        image[area] = scene((20, 30))[area]
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), image)
    # It fails every run, so that there is always something to resume.
    Path("card1/z.jpg").touch()


def files():
    return {path: path.read_bytes() for path in sorted(OUT.rglob("*")) if path.is_file()}


def look_at(content):
    """Which source a picture is a copy of, and whether it shows a face. A crop has no source."""
    image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR) if content else None
    if image is None or image.shape[:2] != (140, 140):
        return None, image is not None
    x, y, width, height = face_at(20, 30)
    detail = np.abs(cv2.Laplacian(image, cv2.CV_32F))[y : y + height, x : x + width].mean()
    return min(SOURCES, key=lambda path: abs(SOURCES[path] - int(image[-1, -1, 0]))), detail > 4


def killed_run(arguments, steps):
    """A run that is killed just before it changes the output folder for the `steps`th time."""
    if child := os.fork():
        os.waitpid(child, 0)
        return

    def count(event, details):
        nonlocal steps
        if event in ("open", "os.rename", "os.remove", "os.mkdir"):
            steps -= str(details[0]).startswith(str(OUT.absolute()))
            if not steps:
                os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(count)
        detect(*arguments)
    finally:
        os._exit(0)


@pytest.mark.parametrize("seed", range(int(os.environ.get("FACECUE_TEST_SEEDS", 8))))
def test_nothing_is_lost_and_no_face_joins_blurred_copies(seed):
    rng, users, done = random.Random(seed), {}, Counter()
    make_sources()
    OUT.mkdir()
    usual = seed % 2
    for _ in range(30):
        step = rng.choice(["run"] * 4 + ["kill"] * 3 + ["edit", "add", "delete", "empty"])
        visible = [path for path in files() if not path.parts[1].startswith(".")]
        if step == "edit" and visible:
            path = rng.choice(visible)
            path.write_bytes(users.setdefault(path, path.read_bytes() + b"retouched"))
        elif step == "add":
            path = OUT / rng.choice(["a.jpg", "a~2.jpg", "b.png", "b.png.jpg", "a-face1.jpg"])
            if not path.exists():
                path.write_bytes(users.setdefault(path, rng.randbytes(20)))
        elif step in ("delete", "empty") and visible:
            for path in visible if step == "empty" else [rng.choice(visible)]:
                path.unlink()
                users.pop(path, None)
        elif step in ("run", "kill"):
            card, blur = rng.choice(["card1", "card2"]), usual ^ (rng.random() < 0.3)
            options = ["--blur"] if blur else rng.choice([[], ["--crops", OUT]])
            arguments = [card, "--out", OUT, "--threads", 1, *options]
            arguments += ["--resume"] * rng.randrange(2)
            before = files()
            if step == "kill":
                killed_run(arguments, rng.randrange(1, 25))
            else:
                done[card] += check_run(card, blur, *detect(*arguments))
            check_folder(before, card, users)
    assert done.total()


def check_run(card, blur, status, lines, messages):
    """Gives whether the run was let in. If so, each of its sources has a copy of the right kind."""
    if not lines:
        assert status == 1 and "name a" in messages
        return False
    copies = [look_at(content) for content in files().values()]
    assert all((path, not blur) in copies for path in SOURCES if path.parts[0] == card)
    assert not list(OUT.rglob("*.partial"))
    if blur:
        assert not any(path.name.startswith(".") for path in files())
    return True


def check_folder(before, card, users):
    now = files()
    assert users.items() <= now.items()
    for path, content in before.items():
        source = look_at(content)[0]
        if source and source.parts[0] != card and not path.parts[1].startswith("."):
            assert now.get(path) == content
    seen = [look_at(content) for content in now.values()]
    if any(source and not face for source, face in seen):
        assert not any(face for _, face in seen)
