"""Two cameras, a server and a broker, each of which is restarted."""

import contextlib
import json
import shutil
import signal
from urllib.request import ProxyHandler, build_opener

import cv2
import pytest

from brokers import HookServer, Mosquitto
from cameras import PASSWORD, Publisher, RtspServer, Running, free_port, until
from facecue import Detector
from footage import number_in, read_clip, scene
from serving import Served

pytestmark = pytest.mark.skipif(
    not (shutil.which("mediamtx") and shutil.which("mosquitto")),
    reason="needs mediamtx and mosquitto",
)


class Doorway:
    """The left half has a visitor on cue. The right half has a television, or a poster."""

    def __init__(self, television):
        self._television, self._here, self.number = television, False, 0
        #: The number of the first frame of each visit.
        self.arrivals = []

    def __call__(self, _):
        self.number = number = self.number + 1
        sway = abs(number % 80 - 40)
        corners = [(180 + sway if self._television else 200, 30)]
        return scene(*corners, *[(10 + sway, 40)] * self._here, number=number)

    def enter(self):
        self.arrivals.append(self.number + 1)
        self._here = True

    def leave(self):
        self._here = False

    def wait(self, frames):
        goal = self.number + frames
        until(lambda: self.number >= goal)


def test_each_visit_gives_one_alert_with_its_evidence_whatever_restarts(tmp_path, monkeypatch):
    door, yard, metrics = Doorway(television=True), Doorway(television=False), free_port()
    monkeypatch.setenv("CAMERA_PASSWORD", PASSWORD)
    with contextlib.ExitStack() as stack:
        rtsp, broker, server, hook, hung_hook = (
            stack.enter_context(part)
            for part in (
                RtspServer(tmp_path),
                Mosquitto(tmp_path),
                Served(),
                HookServer(),
                HookServer(),
            )
        )
        hung_hook.awake.clear()
        url = rtsp.url.replace(PASSWORD, "${CAMERA_PASSWORD}")
        (tmp_path / "watch.toml").write_text(f"""
            server = "{server.string}"
            metrics = {metrics}
            mqtt = {{host = "127.0.0.1", port = {broker.port}}}
            webhooks = [{{url = "{hook.url}"}}, {{url = "{hung_hook.url}"}}]
            [cameras.door]
            source = "{url}1"
            cooldown = 2
            ignore = [[[0.55, 0], [1, 0], [1, 1], [0.55, 1]]]
            [cameras.yard]
            source = "{url}2"
            cooldown = 2
            zones.gate = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]
        """)
        camera = stack.enter_context(Publisher(f"{rtsp.url}1", door))
        stack.enter_context(Publisher(f"{rtsp.url}2", yard))
        run = stack.enter_context(Running(tmp_path / "watch.toml", command=["watch"]))

        def printed(event, name):
            return [e for e in run.lines if (e["event"], e["camera"]) == (event, name)]

        def expect(event, name, count):
            while len(printed(event, name)) < count:
                line = run.next()
                # The files must be there, and whole, by the time that their event is.
                if line["event"] == "start":
                    pictures[line["id"]] = cv2.imread(line["snapshot"])
                if line["event"] == "end":
                    clips[line["id"]] = [number_in(image) for image in read_clip(line["clip"])[1]]

        pictures, clips = {}, {}
        for name in ("door", "yard"):
            broker.wait_for(f"facecue/{name}/availability", b"online")
        door.wait(60)

        # A visit during which the camera restarts, and another during which the broker does.
        door.enter()
        expect("start", "door", 1)
        broker.wait_for("facecue/door/presence", b"ON")
        downs = len(printed("down", "door"))
        camera.close()
        expect("down", "door", downs + 1)
        broker.wait_for("facecue/door/availability", b"offline")
        broker.stop()
        yard.enter()
        stack.enter_context(Publisher(f"{rtsp.url}1", door))
        expect("start", "yard", 1)
        expect("up", "door", downs + 1)
        broker.start()
        broker.wait_for("facecue/yard/zones/gate", b"ON")
        broker.wait_for("facecue/door/availability", b"online")
        door.leave()
        expect("end", "door", 1)

        # The second of those lasts through a restart of the server too.
        downs = len(printed("down", "yard"))
        server.kill()
        expect("down", "yard", downs + 1)
        server.start()
        expect("up", "yard", downs + 1)
        broker.wait_for("facecue/yard/count", b"1")
        yard.leave()
        expect("end", "yard", 1)
        broker.wait_for("facecue/yard/presence", b"OFF")

        # After all that, a visit at each, which a stop cuts short.
        broker.wait_for("facecue/door/availability", b"online")
        door.enter()
        yard.enter()
        expect("start", "door", 2)
        expect("start", "yard", 2)
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{metrics}/metrics") as page:
            figures = page.read().decode()
        run.process.send_signal(signal.SIGTERM)
        expect("end", "door", 2)
        expect("end", "yard", 2)
        hung_hook.awake.set()
        assert run.process.wait(30) == 0
        messages = run.interrupt()
        broker.wait_for("facecue/availability", b"offline")

    detect = Detector().detect
    for name, doorway in (("door", door), ("yard", yard)):
        starts, ends = printed("start", name), printed("end", name)
        assert [end["id"] for end in ends] == [start["id"] for start in starts]
        for start, arrival in zip(starts, doorway.arrivals, strict=True):
            assert any(face.xyxy[2] < 160 for face in detect(pictures[start["id"]]))
            numbers = clips[start["id"]]
            assert numbers[0] < arrival - 10 and number_in(pictures[start["id"]]) in numbers
            assert numbers == sorted(numbers)
        own = [line for line in run.lines if line["camera"] == name]
        for delivered in (broker.events(), hook.taken):
            assert [event for event in delivered if event["camera"] == name] == own
        with open(starts[-1]["snapshot"], "rb") as file:  # noqa: PTH123
            assert broker.on(f"facecue/{name}/snapshot")[-1] == file.read()
    assert [start["zones"] for start in printed("start", "yard")] == [["gate"]] * 2
    assert all(line["utc"] for line in run.lines)
    assert 'facecue_events_total{camera="door",event="start"} 2.0' in figures
    assert 'facecue_events_waiting{outlet="webhook 2 (127.0.0.1)"} 0.0' not in figures
    assert not list(tmp_path.rglob("*partial*"))
    assert PASSWORD not in messages + json.dumps(run.lines) + figures
