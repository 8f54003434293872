import pytest

from browser import page  # noqa: F401
from facecue.video import feeds


@pytest.fixture(autouse=True)
def _own_state(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture
def never_behind(monkeypatch):
    """However slow the machine, every frame of a stream is decoded."""
    monkeypatch.setattr(feeds, "_BACKLOG", float("inf"))


@pytest.fixture
def handed_over(monkeypatch, never_behind):
    """The numbers of the frames that a live source has so far offered to its reader."""
    numbers, keeping_up = [], feeds._keeping_up

    def noting(*arguments):
        for frame in keeping_up(*arguments):
            yield frame
            numbers.append(frame.number)

    monkeypatch.setattr(feeds, "_keeping_up", noting)
    return numbers
