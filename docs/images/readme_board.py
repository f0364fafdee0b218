"""Redraw leaderboard.png from the reference runs alone."""

import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from harness_leaderboard import load_leaderboard, render

PICTURE = Path(__file__).with_name("leaderboard.png")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]


def draw(page_text: str) -> None:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        sys.exit(f"{PICTURE.name} was not redrawn. Put Chromium on PATH.")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder) / "page.html"
        file.write_text(page_text, encoding="utf-8")
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport={"width": 1180, "height": 2000}, device_scale_factor=1.5)
        page.goto(file.as_uri())
        box = page.locator("#overall").first.bounding_box()
        assert box is not None
        bottom = box["y"] + box["height"] + 16
        page.screenshot(path=PICTURE, clip={"x": 0, "y": 0, "width": 1180, "height": bottom})
    Image.open(PICTURE).quantize(128, Image.Quantize.MAXCOVERAGE).save(PICTURE, optimize=True)


if __name__ == "__main__":
    draw(render(load_leaderboard(own=False, reference=True), "html"))
