import cv2
import pytest


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FACECUE_SERVER", raising=False)


@pytest.fixture(scope="session")
def portrait(astronaut):
    """Wider than high, with the face off centre, so that any turn or flip shows."""
    return astronaut[:288, 96:480]


@pytest.fixture(scope="session")
def jpeg(portrait):
    """The bytes of the plain file."""
    return cv2.imencode(".jpg", portrait, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes()


@pytest.fixture(scope="session")
def plain_face(detector, jpeg, tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "plain.jpg"
    path.write_bytes(jpeg)
    [face] = detector.detect(path)
    return face
