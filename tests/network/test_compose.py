"""The compose file, as Compose itself reads it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from facecue_cli.main import _parser

pytestmark = pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")


def services(*options):
    command = ["docker-compose", *options, "config", "--format=json"]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))["services"]


def test_the_cameras_sit_behind_profiles():
    assert set(services()) == {"server", "client"}


def test_each_command_is_one_that_facecue_takes():
    found = services("--profile=*")
    commands = [found[name]["command"] for name in ("server", "client", "camera", "watch")]
    for command in [*commands, found["server"]["healthcheck"]["test"][2:]]:
        assert _parser(command).parse_args(command).run.__module__ == f"facecue_cli.{command[0]}"


def test_the_health_check_does_not_depend_on_the_published_port(monkeypatch):
    monkeypatch.setenv("FACECUE_HOST", "attic")
    command = services()["server"]["command"]
    assert _parser(command).parse_args(command).advertise == ["attic", "server"]


@pytest.mark.parametrize(
    ("named", "address"), [("", "127.0.0.1"), ("192.0.2.7", "192.0.2.7"), ("[::1]", "::1")]
)
def test_ports_are_published_on_loopback_unless_an_address_is_named(monkeypatch, named, address):
    monkeypatch.setenv("FACECUE_PUBLISH", named)
    found = services("--profile=*").values()
    ports = [(p["host_ip"], p["target"]) for service in found for p in service.get("ports", ())]
    assert ports == [(address, 50000), (address, 8080)]


def test_only_the_server_sees_its_key():
    holders = [
        name
        for name, service in services("--profile=*").items()
        if any(volume["source"] == "credentials" for volume in service["volumes"])
    ]
    assert holders == ["server"]
