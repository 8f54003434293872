"""The real commands on two hosts, with a bad network between them."""

import json
import os
import subprocess
from contextlib import closing

import av
import cv2
import numpy as np
import pytest

from coding import OPEN_GOP, SECRET, coded, jpeg
from facecue_common.connection import Connection
from footage import detect as embedded
from links import Network, can_make_namespaces
from serving import Served, eventually
from support import FACECUE

pytestmark = pytest.mark.skipif(not can_make_namespaces(), reason="needs root, unshare and ip")


@pytest.fixture
def network(tmp_path):
    with closing(Network(tmp_path)) as made:
        yield made


@pytest.fixture
def video(clip, tmp_path):
    return coded(tmp_path / "clip.mp4", clip, params=OPEN_GOP, sound="pcm_s16le")


def serve(network, *arguments):
    return Served(*arguments, listen="0.0.0.0:50000", command=[*network.server.prefix, *FACECUE])


def detect(network, string, *arguments):
    return subprocess.Popen(
        [*network.client.prefix, *FACECUE, "detect", "--format=jsonl", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"FACECUE_SERVER": string, "PYTHONUNBUFFERED": "1"},
    )


def opens_a_connection(packet):
    """Whether this is TCP over IPv4, with SYN alone."""
    return packet[0] == 0x45 and packet[9] == 6 and packet[33] & 0x12 == 0x02


def test_a_file_run_comes_through_loss_a_partition_a_kill_and_a_move(network, photos, video):
    def read(count):
        lines.extend(run.stdout.readline() for _ in range(count))

    def hear(start):
        assert any(line.startswith(f"facecue: {start}") for line in run.stderr)

    with serve(network) as served:
        string, lines = served.string, []
        clean = embedded(photos, video)[1]
        assert sum(len(line["faces"]) for line in clean) >= 170

        network.delay, network.jitter, network.loss = 0.04, 0.01, 0.02
        with detect(network, string, photos, video) as run:
            read(5)
            served.kill()
            served.start()
            assert served.string == string
            hear("lost")
            hear("reached")

            read(60)
            assert network.lost
            network.loss = 1
            while "no answer" not in (line := run.stderr.readline()):
                assert line
            # The partition lasts until the client has tried in vain to connect again.
            heard = len(network.captured)
            eventually(lambda: any(map(opens_a_connection, network.captured[heard:])))
            network.loss = 0.02
            hear("reached")

            read(80)
            served.kill()
            network.move_server("10.7.0.3")
            served.start()
            lines += run.stdout
            errors = run.stderr.read()
    assert run.returncode == 0 and "lost" in errors, errors
    assert list(map(json.loads, lines)) == clean


@pytest.mark.parametrize(("options", "readable"), [([], False), (["--plaintext"], True)])
def test_a_capture_shows_nothing_unless_plaintext_is_asked_for(
    network, portrait, tmp_path, options, readable
):
    cv2.imwrite(str(tmp_path / "a.png"), portrait)
    with serve(network, *options) as served:
        output, _ = detect(
            network, served.string, tmp_path / "a.png", "--compression=none"
        ).communicate()
    assert '"box"' in output
    capture = b"".join(network.captured)
    assert len(capture) > portrait.size
    assert any(row[100:108].tobytes() in capture for row in portrait[:150]) == readable
    assert (Connection.parse(served.string).token.encode() in capture) == readable


def test_a_plaintext_capture_holds_pictures_but_no_metadata_and_no_sound(
    network, portrait, video, tmp_path
):
    def captured(content):
        # In pieces, since some are split between packets.
        pieces = [content[at : at + 32] for at in range(0, len(content) - 32, 500)]
        return sum(piece in capture for piece in pieces) / len(pieces)

    (tmp_path / "a.jpg").write_bytes(photo := jpeg(portrait))
    with serve(network, "--plaintext") as served:
        output, _ = detect(network, served.string, tmp_path / "a.jpg", video).communicate()
    assert output.count('"box"') > 100
    capture = b"".join(network.captured)
    with av.open(str(video)) as file:
        packets = [(packet.stream.type, bytes(packet)) for packet in file.demux()]
    picture, sound = (b"".join(p for kind, p in packets if kind == k) for k in ("video", "audio"))
    assert captured(photo) > 0.8 and captured(picture) > 0.8 and captured(sound) == 0
    assert not any(text in capture for text in (SECRET, b"Exif", b"x264"))


def test_a_bare_address_off_loopback_is_refused_before_anything_is_sent(network, photos):
    run = detect(network, f"{network.server.address}:50000", photos)
    assert "token is missing" in run.communicate()[1] and run.returncode == 1
    assert not [packet for packet in network.captured if packet[0] >> 4 == 4]


def test_a_server_that_never_answers_is_an_error_at_the_start(network, photos):
    network.loss = 1
    with detect(network, f"facecue://token@attic/{'A' * 43}", photos) as run:
        assert "no answer" in run.stderr.readline()
    assert run.returncode == 1 and any(map(opens_a_connection, network.captured))


def test_a_slow_link_is_not_taken_for_a_dead_one(network, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (640, 640, 3), np.uint8)
    cv2.imwrite(str(tmp_path / "a.bmp"), noise)
    network.bits_a_second = 1.2e6
    with serve(network) as served:
        run = detect(network, served.string, tmp_path / "a.bmp", "--compression=none")
        assert run.communicate()[1] == "" and run.returncode == 0
