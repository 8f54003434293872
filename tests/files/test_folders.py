import os
from pathlib import Path

import pytest

from facecue_common.folders import visible_files, walk

pytestmark = pytest.mark.skipif(os.name == "nt", reason="links need a privilege")


def make(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def test_a_link_that_loops_hides_nothing():
    make("p/a.jpg", "p/z.jpg", "beside.jpg")
    Path("p/loop").symlink_to("loop")
    Path("p/up").symlink_to("..")
    assert list(walk("p")) == ["p/a.jpg", "p/loop", "p/z.jpg"]


def test_folders_that_link_to_one_another_are_read_once_under_their_own_names():
    wanted = [f"p/{name}/a.jpg" for name in "vwxyz"]
    make(*wanted)
    for here in "vwxyz":
        for there in "vwxyz":
            Path(f"p/{here}/{there}").symlink_to(f"../{there}")
    assert list(walk("p")) == wanted
    Path("albums").mkdir()
    Path("albums/all").symlink_to("../p")
    assert len(list(walk("albums"))) == 5


def test_a_pipe_is_no_part_of_a_set():
    make("p/a.jpg")
    os.mkfifo("p/pipe.jpg")
    assert visible_files(Path("p")) == [Path("p/a.jpg")]
