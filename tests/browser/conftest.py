import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    assert program, "Install Chromium, or name it in CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def open_tab(browser, pages):
    """`open_tab(url, user)` is a fresh profile at that address. A script error or a call out fails the test."""
    contexts, faults = [], []

    def open_at(url, user=None, **options):
        context = browser.new_context(**options)
        contexts.append(context)
        host = urlsplit(url).netloc
        if user:
            session = pages(user).cookies["sessionid"].value
            context.add_cookies([{"name": "sessionid", "value": session, "url": f"http://{host}"}])
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        tab.on("request", lambda sent: urlsplit(sent.url).netloc in (host, "") or faults.append(sent.url))
        tab.goto(url)
        return tab

    yield open_at
    for context in contexts:
        context.close()
    assert not faults
