import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.frontends.board.rig import chromium
from tests.project import installed

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    # Playwright's own Node.js needs libatomic, which a bare Debian lacks.
    os.environ["PLAYWRIGHT_NODEJS_PATH"] = installed("node")
    with sync_playwright() as playwright:
        yield chromium(playwright)


@pytest.fixture
def context(browser):
    """Fails the test on a script's error, a breach of the page's policy, or an outside request."""
    faults = []
    with browser.new_context() as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on(
            "console", lambda said: "Failed to load" in said.text or faults.append(said.text)
        )
        context.on(
            "request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url)
        )
        yield context
    assert faults == []
