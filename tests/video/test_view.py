import base64
import contextlib
import json
import os
import re
import select
import signal
import subprocess
import time
import tomllib
from dataclasses import replace
from http.client import HTTPConnection
from urllib.parse import urlsplit

import av
import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from cameras import PASSWORD, PATIENCE, HttpCamera, Running, until
from facecue import Face
from facecue.sinks.base import Searched
from facecue.sinks.reports import Result
from facecue.web.screens import Screen
from facecue.web.server import ViewServer
from facecue_common.boxes import iou
from facecue_common.errors import SettingError
from facecue_common.media.footage import Footage, VideoFrame
from facecue_common.targets import NO_TARGETS
from footage import scene, walk, write_clip
from serving import Served
from support import FACECUE

GREEN, PINK, BACKGROUND = (120, 220, 60), (210, 95, 255), (150, 110, 70)
expect.set_options(timeout=PATIENCE * 1000)


def address_of(run):
    return run.process.stderr.readline().split()[-1]


def count(panel, colour):
    """The canvas's pixels of about this colour."""
    script = """(canvas, colour) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      let found = 0;
      for (let i = 0; i < data.length; i += 4)
        found += colour.every((level, channel) => Math.abs(data[i + 2 - channel] - level) < 12);
      return found;
    }"""
    return panel.locator("canvas").evaluate(script, list(colour))


def test_the_page_shows_each_source_and_its_switches_work(page):
    with (
        HttpCamera() as camera,
        HttpCamera(state="off") as broken,
        Running(camera.url, broken.url, "--view") as run,
    ):
        page.goto(address_of(run))
        first, second = page.locator("section").nth(0), page.locator("section").nth(1)
        expect(first.locator("h2")).to_have_text(camera.name)
        expect(first.locator(".faces")).to_have_text("1")
        expect(first.locator(".rate")).to_contain_text(".")
        expect(first.locator(".delay")).to_contain_text(" ms")
        expect(second.locator("p")).to_contain_text("is down")
        assert PASSWORD not in page.content()

        assert count(first, GREEN) > 200 and not count(first, PINK)
        page.get_by_label("Faces", exact=True).uncheck()
        page.get_by_label("Targets").check()
        until(lambda: count(first, PINK) and not count(first, GREEN))
        assert count(first, BACKGROUND) > 5000
        page.get_by_label("Saliency").check()
        until(lambda: count(first, BACKGROUND) < 2000)

        broken.state = "on"
        expect(second.locator(".faces")).to_have_text("1")
        run.process.kill()
        expect(first.locator("p")).to_contain_text("facecue has stopped")


def test_a_file_is_shown_a_broken_one_stays_listed_and_their_names_stay_text(page, tmp_path):
    path = write_clip(tmp_path / "a&amp;b.mp4", walk(50) * 4)
    (broken := tmp_path / "c&amp;d.mp4").write_bytes(b"no video")
    with Running(broken, *[path] * 8, "--view") as run:
        page.goto(address_of(run))
        expect(page.locator("h2")).to_have_text(str(path))
        expect(page.locator(".faces")).to_have_text("1")
        expect(page.locator(".broken")).to_contain_text(f"{broken} is damaged")
        expect(page.locator("#events .start").last).to_contain_text(f"{path}#1 came")


def test_on_a_terminal_a_file_and_a_streams_lines_wait_for_the_page(tmp_path):
    pty = pytest.importorskip("pty")
    clip, (ours, theirs) = write_clip(tmp_path / "a.mp4", walk(5)), pty.openpty()
    with contextlib.ExitStack() as stack:
        terminal, camera = stack.enter_context(os.fdopen(ours)), stack.enter_context(HttpCamera())
        command = [*FACECUE, "detect", camera.url, clip, "--view", "--format=jsonl"]
        process = stack.enter_context(subprocess.Popen(command, stdout=theirs, stderr=theirs))
        stack.callback(process.kill)
        os.close(theirs)
        url = urlsplit(terminal.readline().split()[-1])
        until(lambda: camera.sent > 50)
        assert not select.select([terminal], [], [], 0)[0]
        connection = stack.enter_context(contextlib.closing(HTTPConnection(url.netloc)))
        connection.request("GET", f"{url.path}screens")
        sources = set()
        while sources != {camera.name, str(clip)}:
            sources.add(json.loads(terminal.readline())["source"])


def test_a_lost_server_is_named_as_the_cause_and_a_silent_camera_is_not_blamed_on_it(page):
    with (
        Served() as server,
        HttpCamera() as camera,
        Running(camera.url, "--view", "--server", server.address) as run,
    ):
        page.goto(address_of(run))
        panel = page.locator("section")
        expect(panel).to_have_attribute("data-status", "playing")
        server.process.send_signal(signal.SIGSTOP)
        expect(panel.locator("p")).to_contain_text(re.compile("server is (not answering|lost)"))
        server.kill()
        expect(panel.locator("p")).to_contain_text("server is lost")
        server.start()
        expect(panel).to_have_attribute("data-status", "playing")
        camera.state = "silent"
        expect(panel.locator("p")).to_contain_text(re.compile("source is silent|is down"))


def test_a_visit_is_listed_and_a_drawn_area_gives_its_config_lines(page, tmp_path):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    television = [[0.7, 0], [1, 0], [1, 0.4]]
    with HttpCamera(lambda number: scene((20 + abs(number % 80 - 40), 30))) as camera:
        (config := tmp_path / "watch.toml").write_text(
            f'[cameras.door]\nsource = "{camera.url}"\nignore = [{television}]'
        )
        with Running(config, "--view", command=["watch"]) as run:
            page.goto(address_of(run))
            expect(page.locator("#events .start").last).to_contain_text("doorsomeone came")
            expect(page.locator("#events img").last).to_have_js_property("naturalWidth", 320)
            page.get_by_text("Draw an area").click()
            canvas = page.locator("canvas")
            box = canvas.bounding_box()
            zoom = min(box["width"] / 320, box["height"] / 160)
            corners = [(0.1, 0.2), (0.5, 0.2), (0.3, 0.9)]
            for x, y in [*corners, (0.9, 0.9)]:
                across, down = (x - 0.5) * 320 * zoom, (y - 0.5) * 160 * zoom
                canvas.click(
                    position={"x": box["width"] / 2 + across, "y": box["height"] / 2 + down}
                )
            page.get_by_text("Undo").click()
            page.locator(".line.ignore button").click()
            expect(page.locator(".line.ignore button")).to_have_text("Copied")
            line = page.evaluate("navigator.clipboard.readText()")
            zone = page.get_by_label("makes it a zone").input_value()
    kept, drawn = tomllib.loads(line)["ignore"]
    assert kept == television and np.array(drawn) == pytest.approx(np.array(corners), abs=0.01)
    assert tomllib.loads(zone) == {"zones": {"zone1": drawn}}


def test_the_saliency_of_motion_shows_what_has_moved():
    screen = Screen({"attention": "motion"})
    for number, image in enumerate([scene((20, 30)), scene((26, 30))]):
        frame = VideoFrame(number, 0, 0, av.VideoFrame.from_ndarray(image, "bgr24"), Footage())
        screen.show(Searched(frame, Result("clip", 320, 160), NO_TARGETS))
    jpeg = base64.b64decode(screen.describe(-1, True, 0)["saliency"])
    heat = cv2.resize(cv2.imdecode(np.frombuffer(jpeg, np.uint8), 0), (320, 160))
    assert heat[:, :130].max() > heat[:, 220:].max() + 50


def test_a_silent_camera_and_a_suspended_process_are_marked_with_their_causes(page):
    with HttpCamera() as camera, Running(camera.url, "--view") as run:
        page.goto(address_of(run))
        panel = page.locator("section")
        expect(panel).to_have_attribute("data-status", "playing")
        run.process.send_signal(signal.SIGSTOP)
        expect(panel.locator("p")).to_contain_text("facecue is not answering")
        expect(panel.locator(".delay")).to_have_text("\N{EN DASH}")
        run.process.send_signal(signal.SIGCONT)
        expect(panel).to_have_attribute("data-status", "playing")
        camera.state = "silent"
        expect(panel.locator("p")).to_contain_text(re.compile("source is silent|is down"))


class Still:
    """In place of a `Screen`: one black picture, which is always `age` seconds old."""

    def __init__(self, *faces):
        self.faces, self.age, self.more = faces, 0, {}

    def describe(self, after, saliency, wait):
        state = {"status": "playing", "name": "still", "version": 1, **self.more}
        state["arrived"] = time.time() - self.age
        if after == 1:
            return state
        jpeg = cv2.imencode(".jpg", np.zeros((360, 640, 3), np.uint8))[1]
        picture = {"width": 640, "height": 360, "picture": base64.b64encode(jpeg).decode()}
        return state | picture | {"faces": [f.to_record() for f in self.faces], "targets": []}


def test_a_picture_is_stale_before_it_is_two_seconds_old(page):
    with ViewServer([still := Still()]) as view:
        # The page's clock stands still, so that only the server says how old the picture is.
        page.add_init_script("performance.now = () => 0")
        page.goto(view.url)
        panel = page.locator("section")
        expect(panel).to_have_attribute("data-status", "playing")
        still.age, still.more = 1.7, {"message": "the server is lost"}
        expect(panel.locator("p")).to_have_text("This picture is 2 s old: the server is lost")
        expect(panel).to_have_attribute("data-status", "stale")


def test_the_page_comes_back_after_a_dropped_connection_and_tells_a_restart_from_one(page):
    with ViewServer([Still()]) as view:
        page.goto(view.url)
        panel = page.locator("section")
        expect(panel).to_have_attribute("data-status", "playing")
        page.context.set_offline(True)
        expect(panel.locator("p")).to_contain_text("Trying again")
        page.context.set_offline(False)
        expect(panel).to_have_attribute("data-status", "playing")
    with ViewServer([Still()], view.endpoint.port):
        expect(panel.locator("p")).to_contain_text("open its new address")


def test_landmarks_are_drawn_in_the_legends_colour_and_a_still_picture_obeys_the_switch(page):
    points = (240, 140), (320, 140), (280, 180), (250, 220), (310, 220)
    plain = Face((200, 80, 160, 190), 0.9, "profile", 70.0, 1)
    with ViewServer([Still(plain), Still(replace(plain, landmarks=points))]) as view:
        page.goto(view.url)
        without, marked = page.locator("section").nth(0), page.locator("section").nth(1)

        def in_legend(name):
            colour = page.locator(f"footer .{name}").evaluate("(i) => getComputedStyle(i).color")
            return [int(level) for level in colour[4:-1].split(",")][::-1]

        until(lambda: count(without, in_legend("profile")) > 500)
        until(lambda: count(marked, in_legend("landmark")) > 40)
        assert not count(without, in_legend("landmark"))
        for switch in page.locator("header label").all_inner_texts():
            expect(page.locator("footer b", has_text=switch)).to_be_visible()
        page.get_by_label("Faces", exact=True).uncheck()
        assert not count(marked, in_legend("landmark"))


def test_no_label_covers_another(page):
    place = "async (faces) => (await import('./labels.js')).placeLabels(faces, 640, 360)"

    def labels(boxes):
        placed = page.evaluate(place, [{"box": box, "widths": [130, 60, 30]} for box in boxes])
        boxes = np.array([label["box"] for label in placed if label], float)
        assert (iou(boxes, boxes) > 1e-9).sum() == len(boxes)
        assert boxes.min() >= 0 and (boxes[:, :2] + boxes[:, 2:] <= (640, 360)).all()
        return placed

    with ViewServer([]) as view:
        page.goto(view.url)
        assert labels([(200, 100, 50, 60)]) == [{"wording": 0, "box": [199, 77, 130, 20]}]
        assert all(labels([(20 + 45 * n, 100, 40, 50) for n in range(12)]))
        for seed in range(10):
            crowd = np.random.default_rng(seed).integers(
                (0, 0, 10, 10), (580, 300, 60, 60), (60, 4)
            )
            labels(crowd.tolist())


def test_only_the_printed_address_is_served():
    with ViewServer([Screen({})]) as view:
        url = urlsplit(view.url)

        def status(path, **headers):
            connection = HTTPConnection(url.netloc)
            connection.request("GET", path, headers=headers)
            with connection.getresponse() as response:
                connection.close()
                return response.status

        assert url.hostname == "127.0.0.1"
        assert status(url.path) == 200
        assert status("/") == status("/frame?source=0&after=-1") == 403
        assert status(url.path, Host="other.test") == 403
        assert status(url.path + "server.py") == 404
        assert status(url.path + "frame?source=7&after=-1") == 400
        with pytest.raises(SettingError, match="can't serve"):
            ViewServer([], url.port)
