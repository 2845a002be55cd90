"""Writes serve.png: `uv run --group dev python -m docs.make_serve_picture`."""

import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.web.conftest import serving
from tests.web.using import go, settled

with TemporaryDirectory() as base, serving(Path(base)) as server, sync_playwright() as playwright:
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"),
        args=["--disable-background-networking", "--disable-component-update"],
    )
    page = browser.new_page(viewport={"width": 1080, "height": 860})
    page.goto(server.address)
    page.get_by_role("button", name="Try the example").click()
    settled(page)
    go(page, "Labels")
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
picture.quantize(128).save(Path(__file__).with_name("serve.png"), optimize=True)
