"""The review page, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect

import harness

pytestmark = pytest.mark.filterwarnings("ignore::harness.HarnessWarning")


@pytest.fixture
def visit(browser, names, tmp_path):
    """Writes the page and opens it. It must raise no error and ask for nothing else."""
    file, troubles, contexts = tmp_path / "review.html", [], []

    def open_page(check=50, images=None, **settings):
        harness.review(names, file, check=check, images=images)
        if not contexts:
            contexts.append(browser.new_context(offline=True, **settings))
        page = contexts[0].new_page()
        page.on("pageerror", troubles.append)
        page.on("console", troubles.append)
        page.on("request", lambda r: r.url == file.as_uri() or troubles.append(r.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    contexts[0].close()
    assert troubles == []


def widths(page, selector):
    return page.locator(selector).evaluate_all(
        "all => Promise.all(all.map(each => each.decode().then(() => each.naturalWidth)))"
    )


def test_the_keyboard_decides_and_the_saved_file_makes_the_report(visit, names, rows_of, tmp_path):
    page = visit()
    expect(page.locator("h2")).to_have_text("=1+1 unknown")
    page.get_by_label("Your name").fill("Ann")
    page.keyboard.press("Enter")
    # The broken file has no second name, and its place depends on how many the model doubts.
    to_quality_control = ["ArrowRight"] * 7
    for key in ("d", *to_quality_control, "2", "u"):
        page.keyboard.press(key)
    expect(page.locator("#progress")).to_have_text("1 of 11 decided")
    assert widths(page, "#views img") == [320, 320]
    assert widths(page, ".examples img") == [256] * len(page.locator(".examples img").all()) != []
    page.keyboard.type('n<i>"Perla",\n')
    page.keyboard.press("Enter")
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(tmp_path / "saved.csv")
    saved = rows_of(tmp_path / "saved.csv")
    assert [row["label"] for row in saved[:2]] == ["debris", '<i>"Perla",']
    assert (saved[0]["specimen"], saved[0]["determined_by"], len(saved)) == ("'=1+1", "Ann", 3)
    harness.report(names, tmp_path / "out", corrections=tmp_path / "saved.csv")
    people = [r for r in rows_of(tmp_path / "out/specimens.csv") if r["source"] == "person"]
    assert {row["taxon"] for row in people} == {"debris", '<i>"Perla",', "Baetis"}


def test_work_outlasts_the_tab_and_a_new_page_and_is_shared_between_tabs(visit):
    page = visit(check=0)
    page.keyboard.press("d")
    page.close()
    one, other = visit(), visit()
    expect(one.locator("#progress")).to_have_text("1 of 11 decided")
    expect(one.locator("#specimen")).not_to_have_text("=1+1")
    other.keyboard.press("d")
    expect(one.locator("#progress")).to_have_text("2 of 11 decided")


def test_a_phone_works_by_touch(visit):
    page = visit(viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("#views button").tap()
    expect(page.get_by_role("link", name="Open the original")).to_be_visible()
    page.get_by_role("button", name="Close").tap()
    page.get_by_role("button", name="Accept").tap()
    expect(page.locator("#progress")).to_have_text("1 of 11 decided")
    page.get_by_role("button", name="Undo").tap()
    expect(page.locator("#progress")).to_have_text("0 of 11 decided")


def test_without_a_companion_it_shows_first_views_and_says_so(visit, names, identified):
    names.with_suffix(".details").unlink()
    page = visit(images=identified)
    page.get_by_role("button", name="quality control").first.click()
    expect(page.locator(".remark:visible")).to_contain_text("no names.details")
    assert (widths(page, "#views img"), widths(page, ".examples img")) == ([320], [])


def test_the_doubtful_come_first_and_check_sets_the_sample(names, tmp_path):
    few, many = (harness.review(names, tmp_path / "page.html", check=n) for n in (2, 4))
    assert (next(iter(few)), list(few)[-1]) == ("unknown", "quality control")
    assert (few["quality control"], many["quality control"], few["error"]) == (2, 4, 1)


def test_moved_photographs_are_found_beside_the_table_or_named(cli, identified, tmp_path):
    moved = shutil.copytree(identified, tmp_path / "first", ignore=shutil.ignore_patterns("home"))
    harness.predict(moved / "larvae.model", moved / "june.csv", output=moved / "names.csv")
    moved = moved.rename(tmp_path / "second")
    command = ["review", moved / "names.csv", "--output", tmp_path / "page.html"]
    assert "missing" not in cli(*command).err
    (moved / "new/stone.png").unlink()
    assert "missing from the page: 1" in cli(*command).err
    assert cli(*command[:3], moved / "june.csv").refused("is not a review page")
