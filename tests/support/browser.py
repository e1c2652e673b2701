"""Headless Chromium, for the tests of web pages."""

import shutil
from contextlib import contextmanager

import pytest

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
SOFTWARE_GL_FLAGS = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]


@contextmanager
def open_browser_page(width=1440, height=900):
    """Yield a Playwright page with that viewport size in pixels. An uncaught script error fails the test.

    The test is skipped if Playwright or Chromium is not installed.
    """
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium_path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    script_errors = []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=chromium_path, args=OFFLINE_FLAGS + SOFTWARE_GL_FLAGS
        )
        page = browser.new_page(viewport={"width": width, "height": height})
        page.on("pageerror", lambda error: script_errors.append(error))
        yield page
        browser.close()
    assert not script_errors
