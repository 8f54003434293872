"""facecue contacts nobody and leaves nothing, as seen from a network that leads nowhere."""

import json
import os
import shutil
import subprocess
import sys

import cv2
import pytest

_ISOLATED = ["unshare", "--map-root-user", "--net"]
pytestmark = pytest.mark.skipif(
    not (shutil.which("unshare") and shutil.which("ip"))
    or subprocess.run([*_ISOLATED, "true"], capture_output=True).returncode != 0,
    reason="needs unshare and ip",
)

# The kernel counts for each namespace. With only loopback there, a connection or a question to a
# name server either finds no route, or is sent to this host.
_BEFORE = """
import json, socket, subprocess, sys, time
from pathlib import Path
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
photo, command = sys.argv[1], [sys.executable, "-m", "facecue_cli"]

def for_30_seconds(work):
    end = time.monotonic() + 30
    while time.monotonic() < end:
        assert work()
        time.sleep(1)
"""
_AFTER = """
rows = [line.split() for line in Path("/proc/net/snmp").read_text().splitlines()]
counts = {a[0][:-1] + k: v for a, b in zip(rows[::2], rows[1::2]) for k, v in zip(a, b)}
if (six := Path("/proc/net/snmp6")).exists():
    counts |= dict(line.split() for line in six.read_text().splitlines())
wanted = "IpOutNoRoutes Ip6OutNoRoutes UdpOutDatagrams Udp6OutDatagrams TcpActiveOpens".split()
print(json.dumps({name: int(counts[name]) for name in wanted if int(counts.get(name, 0))}))
"""
_EMBEDDED = """
from facecue import Detector
detector = Detector()
for_30_seconds(lambda: detector.detect(photo))
"""
_SERVING = """
with subprocess.Popen([*command, "serve"], stdout=subprocess.PIPE, text=True) as server:
    try:
        address = server.stdout.readline().strip()
        from facecue import Detector
        with Detector(server=address) as detector:
            for_30_seconds(lambda: detector.detect(photo))
    finally:
        server.terminate()
"""


def start(script, photo, home):
    """With a bare environment: ONNX Runtime is silent anyway where it sees CI's variables."""
    home.mkdir()
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    return subprocess.Popen(
        [*_ISOLATED, sys.executable, "-c", _BEFORE + script + _AFTER, photo],
        stdout=subprocess.PIPE,
        cwd=home,
        env=kept | {"HOME": str(home), "TMPDIR": str(home)},
    )


def traffic(process):
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0
    return json.loads(output.splitlines()[-1])


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.fixture
def photo(astronaut, tmp_path):
    cv2.imwrite(str(path := tmp_path / "a.png"), astronaut)
    return path


def test_a_question_for_a_name_would_be_seen(photo, tmp_path):
    script = "try: socket.getaddrinfo('facecue.invalid', 443)\nexcept OSError: pass"
    assert traffic(start(script, photo, tmp_path / "home"))


def test_half_a_minute_of_detecting_and_of_serving_contacts_nobody(photo, tmp_path):
    embedded = start(_EMBEDDED, photo, tmp_path / "embedded")
    serving = start(_SERVING, photo, tmp_path / "serving")
    # The one connection is the client's, to the server that it was given.
    assert (traffic(embedded), traffic(serving)) == ({}, {"TcpActiveOpens": 1})
    assert not list(tmp_path.glob("*/*"))


def test_a_plain_detect_and_its_workers_leave_no_file(photo, tmp_path):
    script = "subprocess.run([*command, 'detect', '--threads=2', *[photo] * 40], check=True)"
    assert traffic(start(script, photo, tmp_path / "home")) == {}
    assert not files_in(tmp_path / "home")


@pytest.mark.parametrize("first", ["facecue_common.graphs", "facecue_server.hosting", "facecue"])
def test_whichever_part_is_imported_first_telemetry_is_off(first, photo, tmp_path):
    assert traffic(start(f"import {first}, onnxruntime", photo, tmp_path / "home")) == {}
    assert not list(tmp_path.glob("home/*"))


def test_after_a_programs_own_import_of_onnx_runtime_our_work_is_not_reported(photo, tmp_path):
    """Most events are sampled, but that of a graph that can't be loaded is always queued."""

    def queued(name, between):
        script = f"""
import contextlib, onnxruntime
from facecue_common.errors import ModelError
from facecue_common.graphs import Graph
{between}
with contextlib.suppress(ModelError):
    Graph(b"damaged", 1)
"""
        traffic(start(script, photo, tmp_path / name))
        return any(b"RuntimeError" in path.read_bytes() for path in files_in(tmp_path / name))

    if not queued("control", "onnxruntime.enable_telemetry_events()"):
        pytest.skip("this ONNX Runtime has no telemetry")
    assert not queued("home", "")
