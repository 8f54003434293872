import cv2
import numpy as np
import pytest

from facecue_server.hosting import AttentionServer
from facecue_server.security import Security


@pytest.fixture(autouse=True)
def _no_settings_of_the_user(monkeypatch, tmp_path):
    monkeypatch.delenv("FACECUE_SERVER", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture(scope="session")
def portrait(astronaut):
    return np.ascontiguousarray(astronaut[:240, 80:400])


@pytest.fixture(scope="session")
def clip(portrait):
    """A face that sways, for long enough to pass a key frame."""
    sway = [(40 * np.sin(n / 9), 20 * np.sin(n / 14)) for n in range(130)]
    shifts = [np.array([(1, 0, x), (0, 1, y)]) for x, y in sway]
    return [cv2.warpAffine(portrait, m, (320, 240), borderMode=cv2.BORDER_REFLECT) for m in shifts]


@pytest.fixture(scope="session")
def photos(clip, tmp_path_factory):
    """A folder of 40 pictures, no two alike."""
    folder = tmp_path_factory.mktemp("photos")
    for number, frame in enumerate(clip[:120:3]):
        cv2.imwrite(str(folder / f"{number:02}.jpg"), frame)
    return folder


@pytest.fixture(scope="session")
def credentials(tmp_path_factory):
    return tmp_path_factory.mktemp("server") / "credentials"


@pytest.fixture(scope="session")
def secure(credentials):
    with AttentionServer("127.0.0.1:0", security=Security(credentials)) as running:
        yield running
