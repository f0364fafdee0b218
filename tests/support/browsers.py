"""One way to drive a page in Chromium and in Firefox."""

import shutil
import time

import pytest

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")


class Tab:
    """What the two drivers have in common."""

    def text(self, selector):
        return self.run(f"document.querySelector({selector!r}).innerText").strip()

    def count(self, selector):
        return self.run(f"document.querySelectorAll({selector!r}).length")

    def soon(self, condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def forget(self, *storages):
        self.run(f"void [{', '.join(storages)}].forEach(each => each.clear())")
        self.reload()


class Chromium(Tab):
    def __init__(self, browser):
        self.page = browser.new_page(offline=True)
        self.run, self.reload, self.close = self.page.evaluate, self.page.reload, self.page.close
        self.type, self.choose = self.page.keyboard.type, self.page.select_option

    def open(self, file, address=""):
        self.page.goto("about:blank")
        self.page.goto(file.as_uri() + address)

    def press(self, key):
        self.page.keyboard.press(key)

    def click(self, selector, times=1):
        self.page.click(selector, click_count=times)

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end)
        self.page.mouse.up()

    def upload(self, file):
        self.page.set_input_files("#file", file)

    def save(self, file):
        with self.page.expect_download() as download:
            self.click("#save")
        download.value.save_as(file)
        return file


class Firefox(Tab):
    """Playwright cannot drive a stock Firefox."""

    def __init__(self, client, downloads):
        self.client, self.downloads, self.reload = client, downloads, client.refresh

    def _find(self, selector):
        return self.client.find_element("css selector", selector)

    def open(self, file, address=""):
        self.client.navigate("about:blank")
        self.client.navigate(file.as_uri() + address)

    def press(self, key):
        self.type({"Tab": "\ue004", "Escape": "\ue00c", "Enter": "\n"}[key])

    def close(self):
        self.run("void [localStorage, sessionStorage].forEach(each => each.clear())")

    def run(self, expression):
        return self.client.execute_script(f"return {expression}")

    def type(self, text):
        self.client.actions.sequence("key", "keys").send_keys(
            text.replace("\n", "\ue007")
        ).perform()

    def click(self, selector, times=1):
        mouse = self.client.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        self.run(f"document.querySelector({selector!r}).scrollIntoView({{block: 'nearest'}})")
        for _ in range(times):
            mouse.click(self._find(selector))
        mouse.perform()

    def choose(self, selector, value):
        self._find(f"{selector} option[value='{value}']").click()

    def resize(self, width, height):
        self.client.set_window_rect(width=width, height=height)

    def drag(self, start, end):
        mouse = self.client.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(*start).pointer_down().pointer_move(*end).pointer_up().perform()

    def upload(self, file):
        self._find("#file").send_keys(str(file))

    def save(self, file):
        def saved():
            return [each for each in self.downloads.glob("*.csv") if each.stat().st_size]

        self.click("#save")
        self.soon(lambda: saved() and not list(self.downloads.glob("*.part")))
        return saved()[0].rename(file)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    marionette = pytest.importorskip("marionette_driver.marionette")
    if not FIREFOX:
        pytest.skip("needs Firefox on PATH")
    folder = tmp_path_factory.mktemp("firefox")
    prefs = {"browser.download.dir": str(folder), "browser.download.folderList": 2}
    prefs |= {"browser.download.alwaysOpenPanel": False}
    client = marionette.Marionette(
        bin=FIREFOX, headless=True, port=0, prefs=prefs, gecko_log=str(folder / "log")
    )
    client.start_session({"strictFileInteractability": False})
    yield client, folder
    client.cleanup()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    quiet = ["background-networking", "component-update", "sync"]
    with sync_playwright() as playwright:
        flags = [*(f"--disable-{name}" for name in quiet), "--no-first-run"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def blank_tab(request):
    if request.param == "firefox":
        tab = Firefox(*request.getfixturevalue("firefox"))
    else:
        tab = Chromium(request.getfixturevalue("browser"))
    tab.resize(1300, 800)
    yield tab
    tab.close()
