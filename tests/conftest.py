import cv2
import pytest
from hypothesis import settings
from skimage import data as samples

from facecue import Detector
from facecue_server.hosting import AttentionServer
from support import DATA

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(scope="session")
def astronaut():
    """NASA's public-domain portrait of Eileen Collins: 512 x 512, BGR, one face."""
    image = cv2.cvtColor(samples.astronaut(), cv2.COLOR_RGB2BGR)
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def detector():
    with Detector() as default:
        yield default


@pytest.fixture(scope="session")
def server():
    with AttentionServer("127.0.0.1:0") as running:
        yield running


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the research data sets are not beside this checkout")
    return DATA
