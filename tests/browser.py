"""A `page` fixture in the system's Chromium, for a conftest to import."""

import shutil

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
