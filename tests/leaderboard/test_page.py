"""The page in headless Chromium, opened from a file."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from harness.store.board import Board

PHONE = {"width": 360, "height": 740}


@pytest.fixture
def visit(browser, cli, tmp_path):
    """Writes the page and opens it. It must raise no error and ask for nothing else."""
    file, troubles, pages = tmp_path / "board.html", [], []

    def open_page(*words, anchor="", **settings):
        assert cli("leaderboard --output", file, *words).status == 0
        page = browser.new_page(offline=True, **settings)
        pages.append(page)
        page.on("pageerror", troubles.append)
        page.on("console", troubles.append)
        page.on("request", lambda r: r.url.startswith(file.as_uri()) or troubles.append(r.url))
        page.goto(file.as_uri() + anchor)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert troubles == []


def methods(page):
    return page.locator("#board-board tbody tr:visible .method a").all_inner_texts()


def overflows(page, selector):
    return page.locator(selector).evaluate("e => e.scrollWidth > e.clientWidth")


@pytest.mark.usefixtures("every_kind")
def test_sorting_and_filtering_by_keyboard(visit):
    page = visit()
    assert methods(page)[:3] == ["best", "close", "imported"]
    time = page.locator("#board-board").get_by_role("button", name="Time")
    time.press("Enter")
    assert methods(page)[:3] == ["halfway", "poor", "close"]
    time.press("Space")
    assert methods(page)[:2] == ["poor", "best"]
    assert set(methods(page)[-2:]) == {"imported", "broken"}
    page.get_by_label("Filter the runs").fill("K=3")
    assert methods(page) == ["poor"]
    expect(page.locator("#shown")).to_have_text("1 of 9 rows")
    expect(page.locator("#board-made .no-match")).to_be_visible()
    expect(page.locator(".overview tbody tr:visible")).to_have_count(0)  # it shows the defaults
    page.get_by_label("Filter the runs").fill("")
    page.get_by_label("Best and ties").press("Space")
    assert {"best", "close"} <= set(methods(page)) <= {"best", "close", "imported"}
    page.get_by_label("All metrics").press("Space")
    expect(page.locator("#board-board").get_by_role("button", name="Macro F1")).to_be_visible()


@pytest.mark.usefixtures("every_kind")
def test_intervals_and_the_frontier_are_drawn(visit, cli):
    page, best = visit(), cli("leaderboard --format json").json[0]
    ticks = page.locator("#board-board .ticks span").all_inner_texts()
    track, whisker = (
        page.locator(f"#board-board .{n}").first.bounding_box() for n in ("track", "whisker")
    )
    ends = (whisker["x"] + np.array([0, whisker["width"]]) - track["x"]) / track["width"]
    drawn = np.interp(ends, [0, 1], [int(ticks[0]), int(ticks[-1])]) / 100
    assert drawn == pytest.approx([best["ci_low"], best["ci_high"]], abs=0.005)
    leaders = page.locator("#board-board .on-frontier")
    assert leaders.evaluate_all("all => all.map(e => e.dataset.run)") == [
        "poor-k",
        "close-board",
        "best-board",
    ]
    expect(page.locator("#board-board .plot .note")).to_have_text("Not drawn: 1 not timed.")


@pytest.mark.usefixtures("every_kind")
def test_a_runs_details_by_keyboard(visit):
    page = visit()
    link, dialog = (
        page.locator("#board-board .method a[data-run=poor-k]"),
        page.get_by_role("dialog"),
    )
    link.press("Enter")
    expect(dialog.locator(".command")).to_contain_text("--method poor --dataset bugs")
    expect(dialog.locator(".chips .changed")).to_have_text("k=3")
    expect(dialog.locator(".pairs li").first).to_have_text("a taken for b54 of 90")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    expect(dialog.locator(".readout")).to_have_text("b answered correctly: 36 of 90")
    page.keyboard.press("Escape")
    expect(link).to_be_focused()
    expect(visit(anchor="#run-broken-board").get_by_role("dialog")).to_contain_text("ValueError")


@pytest.mark.usefixtures("every_kind")
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_contrast_in_both_themes(visit, scheme):
    contrasts = """all => all.map(element => {
        const light = colour => colour.match(/[\\d.]+/g).slice(0, 3)
            .map(v => ((v / 255 + 0.055) / 1.055) ** 2.4)
            .reduce((sum, v, n) => sum + v * [0.2126, 0.7152, 0.0722][n], 0.05);
        let ground = element;
        const fill = () => getComputedStyle(ground).backgroundColor;
        while (fill().startsWith("rgba")) ground = ground.parentElement;
        return light(getComputedStyle(element).color) / light(fill());
    })"""
    page = visit(color_scheme=scheme)
    ratios = np.array(page.locator("h1, p, th, td, small, .badge").evaluate_all(contrasts))
    assert np.maximum(ratios, 1 / ratios).min() >= 4.5
    assert (ratios[0] > 1) == (scheme == "dark")
    page.get_by_role("button", name="Dark").click()
    assert (page.locator("h1").evaluate_all(contrasts)[0] > 1) == (scheme == "light")


def test_a_hundred_classes_fit_a_phone(visit, make_run, add):
    images = np.arange(400)
    names = [f"a rather long name of a taxon {n}" for n in range(100)]
    folds = [{"train": images, "test": images}]
    board = Board("b", "many", "full", names, images % 100, images, names * 4, names * 4, folds)
    add(make_run("m", images % 7 > 0, board=board, set={"k": list(range(40))}))
    page = visit(viewport=PHONE)
    assert not overflows(page, "html")
    assert not overflows(page, ".board .scroller")
    page.locator(".method a").click()
    expect(page.locator(".recalls li")).to_have_count(100)
    assert page.locator(".matrix svg").bounding_box()["width"] < PHONE["width"]
    page.get_by_role("button", name="Show names").click()
    for _ in range(10):
        page.locator(".matrix svg").press("Shift+ArrowDown")
    expect(page.locator(".matrix .down span").last).to_be_in_viewport()
    assert not overflows(page, "dialog")


def test_names_are_text(visit, awkward_names):
    page = visit(anchor="#run-run0")
    assert sorted(page.locator(".method a").all_text_contents()) == sorted(awkward_names)
    assert page.locator(".matrix .down span").all_text_contents() == awkward_names
    assert (page.title(), page.locator("img").count()) == ("Leaderboard", 0)
    assert page.locator("script").count() == 2


def test_thumbnails_show_the_mistaken_images(visit, make_run, add, write_image, tmp_path):
    run = make_run("m", ~np.isin(np.arange(180), [0, 1, 6]))
    add(run)
    for path in run.board.paths:
        write_image(tmp_path / "bugs" / path)
    page = visit("--images", "--data", tmp_path / "bugs", anchor="#run-m-board")
    shown = "all => Promise.all(all.map(i => i.decode().then(() => [i.alt, i.naturalWidth])))"
    assert page.locator("img").evaluate_all(shown) == [["photos/0.png", 8], ["photos/6.png", 8]]
    small = page.locator("img").first.bounding_box()["width"]
    page.locator("img").first.click()
    assert page.locator("img").first.bounding_box()["width"] > 3.5 * small


def test_the_tables_need_no_script_and_an_empty_page_says_what_to_run(visit, make_run, add):
    expect(visit().locator("main")).to_contain_text("harness run --method ldc --dataset demo")
    add(make_run("m"))
    assert methods(visit(java_script_enabled=False)) == ["m"]


@pytest.mark.usefixtures("every_kind")
def test_back_and_forward_follow_the_board_the_filter_and_the_run(visit):
    page = visit()
    dialog, search = page.get_by_role("dialog"), page.get_by_label("Filter the runs")
    page.locator("nav").get_by_text("drawn").click()
    search.press_sequentially("best")
    page.locator("#board-made .method a").click()
    shared = page.url.partition("#")[2]
    assert shared == "run-best-made?filter=best&in=board-made"
    page.go_back()
    expect(dialog).to_be_hidden()
    expect(search).to_have_value("best")
    page.go_back()
    expect(search).to_have_value("")
    assert page.url.endswith("#board-made")
    page.go_forward()
    page.go_forward()
    expect(dialog).to_contain_text("drawn (synthetic)")
    page.keyboard.press("Escape")
    expect(page).to_have_url(re.compile(r"#board-made\?filter=best$"))
    again = visit(anchor=f"#{shared}")
    expect(again.get_by_role("dialog")).to_contain_text("drawn (synthetic)")
    assert methods(again) == ["best"]


@pytest.mark.usefixtures("every_kind")
@pytest.mark.parametrize(
    ("anchor", "said"),
    [
        ("#run-nope", "No run on this page"),
        ("#run-poor", "Several runs"),
        ("#board-2", "no board-2"),
    ],
)
def test_an_address_that_leads_nowhere_says_so(visit, anchor, said):
    expect(visit(anchor=anchor).get_by_role("alert")).to_contain_text(said)


@pytest.mark.usefixtures("every_kind")
def test_the_filter_reads_what_is_shown_and_changes_no_verdict(visit):
    page = visit()
    search, box = page.get_by_label("Filter the runs"), page.get_by_label("Best and ties")
    place = box.bounding_box()
    for words, found in {"Bu-gs close": ["close"], "oard": [], "ldc-boa": ["ldc"]}.items():
        search.fill(words)
        assert methods(page) == found
    assert box.bounding_box() == place
    expect(page.locator("#board-board .point")).to_have_count(1)
    expect(page.locator("#board-board .on-frontier")).to_have_count(0)
    search.fill("drawn")
    assert page.locator(".overview [data-run]:visible").evaluate_all(
        "all => all.map(e => e.dataset.run)"
    ) == ["best-made"]


@pytest.mark.usefixtures("every_kind")
def test_a_short_id_opens_a_run_and_selecting_its_command_leaves_it_open(visit):
    page = visit(anchor="#run-clos")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Replace PATH with the folder")
    dialog.locator(".command").hover()
    page.mouse.down()
    page.mouse.move(2, 300)
    page.mouse.up()
    expect(dialog).to_be_visible()
    page.mouse.click(2, 300)
    expect(dialog).to_be_hidden()


def test_the_readout_of_a_large_matrix_stays_on_a_laptops_screen(visit, make_run, make_board, add):
    add(make_run("m", board=make_board(classes=[f"class {n}" for n in range(17)])))
    page = visit(anchor="#run-m-board", viewport={"width": 1280, "height": 800})
    corner = page.locator(".matrix svg").bounding_box()
    page.mouse.move(corner["x"] + 5, corner["y"] + 5)
    expect(page.locator(".readout")).to_contain_text("class 0 answered correctly")
    expect(page.locator(".readout")).to_be_in_viewport(ratio=0.95)
