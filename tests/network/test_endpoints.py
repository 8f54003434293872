import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from facecue_common.connection import Endpoint

SAMPLE = Path(__file__).parents[2] / "samples" / "astronaut.jpg"


@pytest.mark.parametrize("text", ["127.0.0.1:7", "[::1]:7", "[fe80::1%1]:7"])
def test_an_address_comes_back_from_a_socket_with_its_scope(text):
    found = socket.getaddrinfo(*Endpoint.parse(text), flags=socket.AI_NUMERICHOST)
    assert str(Endpoint.of(found[0][4])) == text


@pytest.mark.skipif(
    not shutil.which("ip") or not shutil.which("unshare"), reason="needs unshare and ip"
)
def test_a_server_on_a_link_local_address_is_reached(tmp_path):
    """In a network namespace of its own, which has loopback alone."""
    script = f"""
from facecue import Detector
from facecue_server.hosting import AttentionServer
with AttentionServer("[fe80::1%lo]:0") as server:
    with Detector(server=server.connection.reveal()) as detector:
        print(len(detector.detect({str(SAMPLE)!r})))
"""
    set_up = 'ip link set lo up && ip address add fe80::1/64 dev lo nodad && exec "$@"'
    command = [
        "unshare",
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        set_up,
        "sh",
        sys.executable,
        "-c",
        script,
    ]
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path)}
    assert subprocess.check_output(command, env=environment, timeout=120) == b"1\n"
