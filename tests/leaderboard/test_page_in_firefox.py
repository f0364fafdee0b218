"""Playwright cannot drive a stock Firefox, so Marionette does."""

import shutil

import pytest

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not FIREFOX, reason="needs Firefox on PATH")]


@pytest.fixture
def firefox(tmp_path):
    marionette = pytest.importorskip("marionette_driver.marionette")
    client = marionette.Marionette(bin=FIREFOX, headless=True, gecko_log=str(tmp_path / "log"))
    client.start_session()
    yield client
    client.cleanup()


@pytest.mark.usefixtures("every_kind")
def test_filtering_opening_a_run_and_going_back(firefox, cli, tmp_path):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def soon(condition):
        from marionette_driver import Wait

        return Wait(firefox, timeout=20).until(lambda _: condition())

    assert cli("leaderboard --output", tmp_path / "board.html").status == 0
    firefox.navigate((tmp_path / "board.html").as_uri())
    find("#search").send_keys("close")
    assert find("#shown").text == "1 of 9 rows"
    find("#board-board .method [data-run=close-board]").click()
    assert firefox.get_url().endswith("#run-close-board?filter=close")
    assert find(".matrix svg").is_displayed() and find(".reliability circle").is_displayed()
    firefox.execute_script("history.back()")
    assert soon(lambda: not find("dialog").get_property("open"))
    firefox.execute_script("history.back()")
    assert soon(lambda: find("#search").get_property("value") == "")
