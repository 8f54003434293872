"""A `page` fixture in the system's Chromium, for a conftest to import."""

import contextlib
import shutil
import threading
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server

import pytest


@pytest.fixture
def page():
    """Fails the test if the page raises an error."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        opened, errors = browser.new_page(viewport={"width": 640, "height": 720}), []
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
        browser.close()
    assert not errors


@contextlib.contextmanager
def other_site():
    """The address of an empty page that is not facecue's, and that may ask for anything."""

    def empty(_, start):
        start("200 OK", [("Content-Type", "text/html")])
        return [b"<!doctype html>"]

    with make_server("127.0.0.1", 0, empty, _ThreadedServer) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


class _ThreadedServer(ThreadingMixIn, WSGIServer):
    daemon_threads = True
