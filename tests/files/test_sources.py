import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecue import InputError
from facecue.run.sources import find_sources
from facecue.sinks.outputs import output_name


def make(*names, content=b""):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def names_in(found):
    return [Path(source.name).as_posix() for source in found.sources]


def test_nested_folders_are_read_in_order_and_strays_are_counted(jpeg):
    wanted = ["p/A.JPG", "p/bare", "p/deep/er/c.jfif", "p/née 写真.heic"]
    make(*wanted, content=jpeg)
    make("p/Thumbs.db", "p/README", "p/._A.JPG", "p/deep/a.xmp", "p/@eaDir/A.JPG/small.jpg")
    found = find_sources(["p"])
    assert names_in(found) == wanted and found.skipped == 5


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_links_are_followed_but_not_in_a_circle():
    make("p/a.jpg", "elsewhere/b.jpg")
    Path("p/loop").symlink_to(".")
    Path("p/more").symlink_to("../elsewhere")
    assert names_in(find_sources(["p"])) == ["p/a.jpg", "p/more/b.jpg"]


def test_a_pattern_that_the_shell_left_is_expanded():
    make("b.jpg", "a.jpg", "c.png")
    assert names_in(find_sources(["*.jpg"])) == ["a.jpg", "b.jpg"]


def test_a_folder_without_pictures_is_an_error():
    make("p/notes.txt")
    with pytest.raises(InputError, match="no pictures"):
        find_sources(["p"])


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["x/", "y/"]),
            st.sampled_from(["a", "A", "a~2", "a.jpg", "a.HEIC", "\xe9", "e\u0301", "n" * 250]),
            st.sampled_from([".jpg", ".JPG", ".HEIC", ".png"]),
        ).map("".join),
        min_size=2,
        max_size=30,
    ),
    st.sampled_from([".jpg", ".png"]),
)
def test_outputs_never_collide_even_where_case_is_ignored(names, suffix):
    sources = find_sources(names).sources
    outputs = [output_name(source, suffix) for source in sources]
    assert len({name.replace("e\u0301", "\xe9").lower() for name in outputs}) == len(names)
    assert max(len(name.encode()) for name in outputs) <= 255
