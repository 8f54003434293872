from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from cameras import PASSWORD, PATIENCE, HttpCamera, Running, until
from facecue.web.screens import Screen
from facecue.web.server import ViewServer
from facecue_common.errors import SettingError
from footage import walk, write_clip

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
        expect(first.locator("p")).to_have_text("facecue has stopped")


def test_a_file_is_shown_and_its_name_stays_text(page, tmp_path):
    path = write_clip(tmp_path / "a&amp;b.mp4", walk(50) * 4)
    with Running(*[path] * 8, "--view") as run:
        page.goto(address_of(run))
        expect(page.locator("h2")).to_have_text(str(path))
        expect(page.locator(".faces")).to_have_text("1")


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
