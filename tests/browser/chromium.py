"""The machine's own Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

# Chromium would otherwise call home at every start.
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright  # `make test` collects this folder without it

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need chromium on PATH; `make test-browser` says how to get it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


def sign_in(page, url, token):
    page.goto(url)
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    page.get_by_text("Live", exact=True).wait_for()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def copied(page, label):
    press(page, f"Copy: {label}")
    page.get_by_text("Copied.").wait_for()
    return page.evaluate("navigator.clipboard.readText()")
