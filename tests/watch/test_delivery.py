import json
import re
import shutil
import signal
import time

import pytest

from brokers import HookServer, Mosquitto
from cameras import PATIENCE, HttpCamera, Running, until
from facecue.sinks.mqtt import Broker, Mqtt
from facecue.sinks.outlets import MOST_WAITING, CameraState
from facecue.sinks.webhooks import Hook, Webhook

needs_broker = pytest.mark.skipif(not shutil.which("mosquitto"), reason="needs mosquitto")


def alert(number, event="up"):
    return {"event": event, "camera": "door", "number": number}


def close(outlet):
    outlet.close(time.monotonic() + PATIENCE)


def test_a_hook_gets_its_events_in_order_once_it_is_back(tmp_path, caplog):
    (snapshot := tmp_path / "a.jpg").write_bytes(b"abc")
    with HookServer(503) as server:
        url = server.url.replace("//", "//me:p%40ss@") + "?key=hunter2"
        hook = Webhook(Hook(url, {"X-Key": "k"}, ["up", "start"], attach_snapshot=True), 1)
        for event in (alert(0), alert(1, "down"), alert(2, "start") | {"snapshot": str(snapshot)}):
            hook.alert(event)
        until(lambda: len(server.requests) > 1)
        server.status = 200
        until(lambda: not hook.waiting)
        close(hook)
    assert [(e["number"], e.get("snapshot_base64")) for e in server.taken] == [
        (0, None),
        (2, "YWJj"),
    ]
    path, headers = server.requests[-1]
    assert path == "/hook?key=hunter2"
    assert (headers["Authorization"], headers["X-Key"]) == ("Basic bWU6cEBzcw==", "k")
    assert caplog.text.count("503") == 1 and "hunter2" not in caplog.text


@pytest.mark.parametrize("status", [302, 404])
def test_a_refused_event_is_dropped_and_no_redirect_is_followed(status):
    with HookServer(status) as server:
        hook = Webhook(Hook(server.url), 1)
        hook.alert(alert(0))
        close(hook)
    assert [path for path, _ in server.requests] == ["/hook"] and hook.dropped == 1


@needs_broker
def test_a_broker_that_is_down_gets_the_newest_events_and_the_latest_state_later(tmp_path):
    with Mosquitto(tmp_path) as broker:
        broker.stop()
        mqtt = Mqtt(Broker("127.0.0.1", broker.port), {"door": []})
        for number in range(MOST_WAITING + 200):
            mqtt.alert(alert(number))
            mqtt.state("door", CameraState(True, True, number))
        assert (mqtt.waiting, mqtt.dropped) == (MOST_WAITING, 200)
        broker.start()
        broker.wait_for("facecue/door/count", b"1199")
        broker.wait_for("facecue/events", json.dumps(alert(1199)).encode())
        close(mqtt)
    assert [event["number"] for event in broker.events()][-1000:] == list(range(200, 1200))
    assert set(broker.on("facecue/door/count")) == {b"1199"}


@needs_broker
def test_home_assistant_is_told_of_topics_that_exist_and_of_a_crash(tmp_path):
    with Mosquitto(tmp_path) as broker, HttpCamera() as camera:
        (config := tmp_path / "watch.toml").write_text(f"""
            mqtt = {{host = "127.0.0.1", port = {broker.port}, topic_prefix = "my home/faces"}}
            [cameras.door]
            source = "{camera.url}"
            still_after = inf
            zones.step = [[0, 0], [1, 0], [1, 1], [0, 1]]
        """)
        with Running(config, command=["watch"]) as run:
            broker.wait_for("my home/faces/door/zones/step", b"ON")
            run.process.send_signal(signal.SIGKILL)
            broker.wait_for("my home/faces/availability", b"offline")
    form = r"homeassistant/(\w+)/[a-zA-Z0-9_-]+/([a-zA-Z0-9_-]+)/config"
    entities = {
        re.fullmatch(form, topic).groups(): json.loads(payload)
        for topic, payload, _ in broker.messages
        if topic.startswith("homeassistant")
    }
    latest = {
        name: broker.on(entity.get("state_topic") or entity["image_topic"])[-1][:3]
        for name, entity in entities.items()
    }
    assert latest == {
        ("binary_sensor", "presence"): b"ON",
        ("binary_sensor", "zones_step"): b"ON",
        ("sensor", "count"): b"1",
        ("image", "snapshot"): b"\xff\xd8\xff",
    }
    assert len({entity["unique_id"] for entity in entities.values()}) == 4
    for entity in entities.values():
        assert all(b"online" in broker.on(each["topic"]) for each in entity["availability"])
