"""A real `evenhand serve` on loopback, and a real Chromium."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Server:
    """`address` ends in a slash. `temporary` is the server's own TMPDIR."""

    address: str
    folder: Path
    temporary: Path
    process: subprocess.Popen


@contextmanager
def serving(base):
    folder, temporary = base / "start", base / "temporary"
    folder.mkdir(exist_ok=True)
    temporary.mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "evenhand", "serve", "--no-browser"],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(temporary)},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield Server(process.stdout.readline().split()[-1], folder, temporary, process)
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served")) as running:
        yield running


@pytest.fixture
def own_server(tmp_path):
    """For a test that stops it."""
    with serving(tmp_path) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("google-chrome"),
            args=["--disable-background-networking", "--disable-component-update"],
        )


@pytest.fixture
def page(browser, server):
    """A tab, which must meet no script error and ask for nothing but the server's own pages."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    context = browser.new_context(base_url=server.address, viewport={"width": 1280, "height": 900})
    context.set_default_timeout(60_000)
    asked, errors = [], []
    context.on("request", lambda request: asked.append(request.url))
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
    yield context.new_page()
    context.close()
    assert not errors
    assert all(url.startswith((server.address, "data:")) for url in asked)


@pytest.fixture
def accessible():
    """Check a page with axe-core for WCAG 2.2 AA, and that it fits a phone.

    With EVENHAND_SCREENSHOTS set to a folder, it is also saved there at both widths.
    """
    from axe_playwright_python.sync_playwright import Axe

    tags = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]

    def check(page, name):
        found = Axe().run(page, options={"runOnly": tags, "resultTypes": ["violations"]})
        for width in (360, 1280):
            page.set_viewport_size({"width": width, "height": 900})
            if folder := os.environ.get("EVENHAND_SCREENSHOTS"):
                page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert not found.violations_count, found.generate_report()

    return check
