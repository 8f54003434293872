"""The examples in docs/python.md, each run as a program of its own."""

import json
import re
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from footage import walk, write_clip
from support import ASTRONAUT_FACE, overlap

_PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text("utf-8")
EXAMPLES = [
    (section.splitlines()[0].lstrip("# "), code)
    for section in _PAGE.split("\n## ")
    for code in re.findall(r"```python\n(.*?)```", section, re.DOTALL)
]
_POST = """
import socket, threading, urllib.error, urllib.request, uvicorn
listener = socket.create_server(("127.0.0.1", 0))
server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
threading.Thread(target=server.run, args=([listener],), daemon=True).start()
url = f"http://127.0.0.1:{listener.getsockname()[1]}/faces"
post = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
try:
    raise AssertionError(post(url, b"no picture"))
except urllib.error.HTTPError as error:
    assert error.code == 400
box = json.load(post(url, open("photo.jpg", "rb").read()))[0]["box"]
"""
#: For the examples that print nothing: code that sets `box` from their results.
_BOX = {
    "In an async service": _POST,
    "With supervision": "x, y, r, b = detections.xyxy[0].tolist(); box = x, y, r - x, b - y",
    "Moving from YuNet": "box = boxes[0]",
    "Moving from MediaPipe": "box = [512 * share for share in relative[0]]",
    "Moving from face_recognition": "y, r, b, x = locations[0]; box = x, y, r - x, b - y",
    "Moving from `cv2.CascadeClassifier`": "box = boxes[0]",
}


def test_the_page_has_the_examples():
    assert {heading for heading, _ in EXAMPLES} > _BOX.keys()


@pytest.mark.parametrize(("heading", "code"), EXAMPLES, ids=[heading for heading, _ in EXAMPLES])
def test_an_example_finds_the_face(heading, code, astronaut, tmp_path):
    cv2.imwrite(str(tmp_path / "photo.jpg"), astronaut)
    write_clip(tmp_path / "clip.mp4", walk(4))
    if heading in _BOX:
        code += f"import json\n{_BOX[heading]}\nprint(json.dumps(box))"
    (tmp_path / "example.py").write_text(code, "utf-8")
    output = subprocess.check_output([sys.executable, "example.py"], cwd=tmp_path, text=True)
    if heading in _BOX:
        assert overlap(json.loads(output), ASTRONAUT_FACE) > 0.6
    else:
        assert re.search(r"\(\d+, \d+, \d+, \d+\)|photo\.jpg 1", output)
