from pathlib import Path

import pytest

from facecue.watch.config import read_config
from facecue_common.errors import SettingError

DOOR = '[cameras.door]\nsource = "rtsp://admin:hunter2@127.0.0.1:9/a"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cameras: there is none"),
        ("[camera.door]", "camera: no such setting; did you mean cameras?"),
        ('[cameras]\nsource = "0"', "cameras.source: must be a table"),
        ("[cameras.door]", "cameras.door.source: is missing"),
        ('cameras."a/#".source = "0"', 'cameras."a/#": a name is'),
        ('cameras.a.source = "0"\ncameras.A.source = "1"', "cameras.A: another name"),
        ('cameras.a.source = "rtsp:/admin:hunter2@host"', "cameras.a.source: a source is neither"),
        ('cameras.a.source = "gone.mp4"', "cameras.a.source: there is no file"),
        ('cameras.a.source = "rtsp://a:${UNSET_}@h"', "source: the environment variable UNSET_ is"),
        ('cameras.a.source = "${file:gone}"', "cameras.a.source: can't read"),
        (DOOR + "cooldwn = 3", "cameras.door.cooldwn: no such setting; did you mean cooldown?"),
        (DOOR + 'cooldown = "3s"', "cameras.door.cooldown: must be a number, not text"),
        (DOOR + "cooldown = nan", "cameras.door.cooldown: must be from 0 to"),
        (DOOR + "min_face = 30\nthreshold = 70", "cameras.door.threshold: threshold must be from"),
        (DOOR + 'profile = "quick"', "cameras.door.profile: "),
        (DOOR + "options.speed = 2", "cameras.door.options: "),
        (DOOR + "ignore = [[[0, 0], [640, 0], [640, 90]]]", "cameras.door.ignore: corners are"),
        (DOOR + "ignore = [[0, 0], [1, 0], [1, 1]]", "cameras.door.ignore: areas must be a list"),
        (DOOR + "zones.step = [[0, 0], [1, 0]]", "cameras.door.zones.step: a polygon needs"),
        (DOOR + 'required_zones = ["step"]', "cameras.door.required_zones: may list only"),
        (DOOR + 'certificate = "watch.toml"', "holds no certificate"),
        (DOOR + '[clips]\nmax_size = "lots"', "clips.max_size: 'lots' is not a size"),
        (DOOR + '[mqtt]\nhost = "mqtt://a:hunter2@h"', "mqtt.host: must be only a name"),
        (DOOR + '[mqtt]\nhost = "h"\ntopic_prefix = "a/#"', "mqtt.topic_prefix: must be"),
        (DOOR + '[webhooks]\nurl = "http://h"', "webhooks: each must start with [[webhooks]]"),
        (DOOR + '[[webhooks]]\nurl = "h/hunter2"', "webhooks[1].url: must be an http"),
        (
            DOOR + '[[webhooks]]\nurl = "http://h"\nheaders.A = "hunter2\\nB: c"',
            "headers.A: a head",
        ),
        ('server = "@gone"\n' + DOOR, "server: "),
        (DOOR + "source = 1", "is not valid TOML"),
    ],
)
def test_a_mistake_is_named_by_its_key_and_shows_no_secret(tmp_path, text, message):
    (path := tmp_path / "watch.toml").write_text(text)
    with pytest.raises(SettingError) as raised:
        read_config(path)
    assert message in str(raised.value) and "hunter2" not in str(raised.value)


def test_the_example_is_read_as_windows_saves_it_with_its_secrets(tmp_path, monkeypatch):
    example = (Path(__file__).parents[2] / "examples" / "watch.toml").read_text()
    (tmp_path / "watch.toml").write_text(example, "utf-8-sig", newline="\r\n")
    (tmp_path / "mqtt-password").write_bytes(b"p@ss/word\r\n")
    monkeypatch.setenv("DOOR_PASSWORD", "p@ss/word#")
    config = read_config(tmp_path / "watch.toml")
    assert config.cameras[0].source.location == "rtsp://admin:p%40ss%2Fword%23@door.local/stream"
    assert config.broker.password == "p@ss/word" and config.folder == tmp_path / "events"
    assert (config.clip_limits.size, config.snapshot_limits.days) == (20e9, 30)
