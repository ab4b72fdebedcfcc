"""A real browser. Run as a module, this only checks that there is one."""

import os
import shutil
import sys
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.program import PATIENCE_S


def chromium():
    names = os.environ.get("PREQUENT_TEST_BROWSER", "chromium"), "chromium-browser", "google-chrome"
    return next(filter(None, map(shutil.which, names)), None) or sys.exit(
        "The monitor's tests need Chromium: run `sudo apt-get install chromium`, or set PREQUENT_TEST_BROWSER."
    )


@contextmanager
def open_page(url):
    """Fails if a script of the page does, if the page breaks its own content policy, or if it asks another host."""
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=["--disable-quic"])
        page, faults = browser.new_page(viewport={"width": 1200, "height": 800}), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto(url)
        yield page
        assert faults == []


if __name__ == "__main__":
    chromium()
