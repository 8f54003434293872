import json
import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from starlette.responses import JSONResponse
from starlette.routing import Route

from browser import other_site
from facecue.web.guards import guarded_app
from facecue.web.hosting import WebServer
from facecue.web.pages import PageServer
from facecue_common.connection import Endpoint
from facecue_common.errors import SettingError


@pytest.fixture
def site():
    """A page server whose `saved` lists what was posted to it."""
    saved = []

    async def save(request):
        saved.append(await request.body())
        return JSONResponse("saved")

    with PageServer("view.html", [Route("/save", save, methods=["POST"])], "a page") as server:
        server.saved, server.path = saved, urlsplit(server.url).path
        yield server


def ask(site, path, method="GET", **headers):
    connection = HTTPConnection(*site.endpoint)
    connection.request(method, path, headers={k.replace("_", "-"): v for k, v in headers.items()})
    with connection.getresponse() as response:
        response.body = response.read()
    connection.close()
    return response


def test_only_the_printed_address_is_served(site):
    assert site.endpoint.host == "127.0.0.1"
    for host in ("127.0.0.1", "localhost:8", "[::1]:8"):
        assert ask(site, site.path, Host=host).status == 200
    for host in ("other.test", "localhost.other.test", "127.0.0.1.other.test:80", "", "a@b"):
        assert ask(site, site.path, Host=host).status == 403
    for path in ("/", "/base.css", "/save", site.path[:-2] + "/", "/%ff%00/"):
        refusal = ask(site, path)
        assert refusal.status == 403 and "printed" in json.loads(refusal.body)["error"]


def test_only_static_files_are_served_and_no_other_site_may_embed_them(site):
    script = ask(site, site.path + "view.js")
    assert script.getheader("Content-Type") == "text/javascript; charset=utf-8"
    assert script.getheader("Cross-Origin-Resource-Policy") == "same-origin"
    assert "frame-ancestors 'none'" in script.getheader("Content-Security-Policy")
    for name in ("pages.py", "../pages.py", "%2e%2e/static/view.js"):
        assert ask(site, site.path + name).status == 404


def test_other_sites_may_not_post(site):
    def status(**headers):
        return ask(site, site.path + "save", "POST", **headers).status

    assert status(Origin="http://other.test") == status(Origin="null") == 403
    assert status(Sec_Fetch_Site="cross-site") == status(Sec_Fetch_Site="same-site") == 403
    assert not site.saved
    assert status() == status(Origin=f"http://{site.endpoint}") == 200


def test_in_a_browser_the_page_can_post_and_one_from_another_port_cannot(site, page):
    post = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => 0)"
    with other_site() as url:
        page.goto(url)
        page.evaluate(post, [site.url + "save", "theirs"])
    page.goto(site.url + "base.css")
    page.evaluate(post, [site.url + "save", "ours"])
    assert site.saved == [b"ours"]


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\nHo"])
def test_a_connection_without_a_whole_request_is_dropped(sent):
    app = guarded_app([], [])
    with (
        WebServer(app, Endpoint("127.0.0.1", 0), "nothing", head_seconds=0.2) as server,
        socket.create_connection(server.endpoint, timeout=60) as connection,
    ):
        connection.sendall(sent)
        assert connection.recv(1) == b""


def test_a_port_that_cannot_be_had_is_named_and_a_closed_one_is_free_again():
    with PageServer("view.html", [], "a page") as first:
        port = first.endpoint.port
        with pytest.raises(SettingError, match=f"a page on 127.0.0.1:{port}: address already"):
            PageServer("view.html", [], "a page", port)
    PageServer("view.html", [], "a page", port).close()
    for port in (-1, 70000):
        with pytest.raises(SettingError, match="from 0 to 65535"):
            PageServer("view.html", [], "a page", port)
