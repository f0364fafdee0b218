"""A review page of 5,000 specimens beside one of 50: python -m benchmarks.review FOLDER

The folder holds JPEG photographs, which are used over and over. It needs Playwright and Chromium.
"""

import shutil
import tempfile
import time
import warnings
from itertools import cycle
from pathlib import Path

import typer
from playwright.sync_api import Browser, sync_playwright

import harness

_SIZES = (50, 5000)
_DECISIONS = 40
_DRAWN = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def main(photographs: Path) -> None:
    warnings.simplefilter("ignore", harness.HarnessWarning)
    paths = sorted(photographs.absolute().rglob("*.jpg"))
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for size in _SIZES:
            table, page = Path(folder, f"{size}.csv"), Path(folder, f"{size}.html")
            rows = [f"{n},{p},a,needs review" for n, p in zip(range(size), cycle(paths))]
            table.write_text("\n".join(["specimen,path,label,status", *rows]), "utf-8")
            harness.review(table, page)
            opening, deciding = _seconds(browser, page)
            print(
                f"{size} specimens: {page.stat().st_size / 1e6:.0f} MB, {opening:.1f} s to open, "
                f"{1000 * deciding:.0f} ms for each decision"
            )


def _seconds(browser: Browser, file: Path) -> tuple[float, float]:
    page, start = browser.new_page(), time.perf_counter()
    page.goto(file.as_uri())
    page.evaluate(_DRAWN)
    opened = time.perf_counter()
    for _ in range(_DECISIONS):
        page.keyboard.press("Enter")
        page.evaluate(_DRAWN)
    assert page.inner_text("#progress").startswith(f"{_DECISIONS} of")
    return opened - start, (time.perf_counter() - opened) / _DECISIONS


if __name__ == "__main__":
    typer.run(main)
