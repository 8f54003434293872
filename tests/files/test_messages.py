import errno
import sys

import pytest

from facecue_cli.main import main


@pytest.mark.parametrize(("platform", "status"), [("win32", 141), ("linux", 1)])
def test_windows_calls_a_closed_pipe_an_invalid_argument(monkeypatch, capsys, platform, status):
    def write_to_closed_pipe():
        monkeypatch.setattr(sys, "platform", platform)
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr("facecue_cli.main._version", write_to_closed_pipe)
    assert main(["--version"]) == status
    assert bool(capsys.readouterr().err) == (status == 1)


@pytest.mark.parametrize("arguments", [["a.jpg", "--stats"], ["a.jpg", "--format"], ["--threads"]])
def test_a_mistaken_command_line_shows_no_password(capsys, arguments):
    with pytest.raises(SystemExit):
        main(["detect", *arguments, "rtsp://admin:top secret@127.0.0.1/a"])
    message = capsys.readouterr().err
    assert "rtsp://..." in message and "secret" not in message
