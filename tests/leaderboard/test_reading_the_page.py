"""What a reader does on the page, in Chromium and in Firefox."""

from dataclasses import replace

import numpy as np
import pytest

from harness_leaderboard import thumbnails

SPECIMEN = np.arange(180) // 3


@pytest.fixture
def tab(blank_tab, cli, tmp_path):
    tab = blank_tab

    def visit(address="", *words):
        assert cli("leaderboard --output", tmp_path / "board.html", *words).status == 0
        tab.open(tmp_path / "board.html", address)

    def texts(selector):
        shown = f"[...document.querySelectorAll({selector!r})].filter(e => e.checkVisibility())"
        return tab.run(f"{shown}.map(e => e.textContent.trim())")

    tab.visit, tab.texts = visit, texts
    tab.methods = lambda board: texts(f"#board-{board} .method a")
    tab.is_open = lambda: tab.run("document.getElementById('details').open")
    tab.top = lambda id: tab.run(f"document.getElementById({id!r}).getBoundingClientRect().top")
    return tab


@pytest.fixture
def boards(make_run, make_board, add):
    wrong = {"ldc": 2, "llc": 12, "nbnn": 24, "local-nbnn": 30}
    for name in ("one", "two", "three"):
        board = make_board(name, f"set-{name}")
        add(*(make_run(m, n <= SPECIMEN, board=board, seconds=99 - n) for m, n in wrong.items()))


@pytest.mark.usefixtures("boards")
def test_the_answer_comes_first_with_what_each_method_is(tab):
    tab.visit()
    assert tab.text("main > section .answer").startswith("The best method overall is ldc (")
    assert tab.texts(".standings .method > span:first-child") == [
        "ldc",
        "llc",
        "nbnn",
        "local-nbnn",
    ]
    assert tab.text(".standings td.what").startswith("Locality discriminative coding")
    assert tab.count("#overall .point") == tab.count("#overall .on-frontier") == 4


@pytest.mark.usefixtures("boards")
def test_tab_goes_on_in_the_board_that_a_link_of_the_bar_led_to(tab):
    tab.visit()
    tab.run("document.querySelector('nav [href=\"#board-two\"]').focus()")
    tab.press("Enter")
    tab.press("Tab")
    assert tab.run("document.activeElement.closest('section').id") == "board-two"
    assert tab.run("document.activeElement.getBoundingClientRect().top") > tab.run(
        "document.querySelector('.toolbar').offsetHeight"
    )


@pytest.mark.usefixtures("boards")
def test_the_address_follows_the_scrolling_without_filling_the_history(tab):
    tab.visit("#board-one")
    steps = tab.run("history.length")
    for place in ("board-three", "board-two", "overview"):
        tab.run(f"scrollBy(0, {tab.top(place)} - 90)")
        tab.soon(lambda place=place: tab.run("location.hash") == f"#{place}")
    assert tab.run("history.length") == steps


@pytest.mark.usefixtures("boards")
def test_typing_in_the_filter_leaves_the_page_where_it_is(tab):
    tab.visit("#board-three")
    top, scrolled = tab.top("board-three"), tab.run("scrollY")
    tab.click("#search")
    tab.type("set")
    assert tab.run("scrollY") == pytest.approx(scrolled, abs=1)
    tab.type(" ldc")
    assert tab.methods("three") == ["ldc"]
    assert tab.top("board-three") == pytest.approx(top, abs=1.5)


@pytest.mark.usefixtures("boards")
def test_two_methods_are_filtered_together_and_compared(tab):
    tab.visit()
    tab.click("#search")
    tab.type("ldc, nbnn set-two")
    assert [tab.methods(board) for board in ("one", "two")] == [[], ["ldc", "nbnn"]]
    assert tab.texts(".standings .method > span:first-child") == ["ldc", "nbnn"]
    tab.click("#board-two .pair a")
    assert tab.texts("dialog tbody tr:first-child td")[:3] == [
        "Accuracy",
        "96.7 ± 4.7",
        "60.0 ± 56.6",
    ]
    assert "harness compare ldc-two nbnn-two" in tab.text("dialog")
    tab.choose("#rival", "llc-two")
    tab.reload()
    assert tab.text("#details-title") == "ldc and llc"
    assert tab.texts("[aria-label='Recall per class'] td")[:4] == ["a", "96.7", "80.0", "+16.7"]


@pytest.mark.usefixtures("boards")
def test_back_does_not_open_a_run_that_was_closed(tab):
    tab.visit("#board-one")
    tab.click("nav [href='#board-two']")
    for run in ("ldc-two", "llc-two"):
        tab.click(f".method [data-run={run}]")
        assert tab.is_open() and tab.count(".matrix svg") and tab.count(".reliability circle")
        tab.press("Escape")
        tab.soon(lambda: tab.run("location.hash") == "#board-two")
    assert tab.run("document.activeElement.dataset.run") == "llc-two"
    tab.run("history.back()")
    tab.soon(lambda: tab.run("location.hash") == "#board-one")
    assert not tab.is_open()


@pytest.mark.usefixtures("boards")
def test_the_order_and_the_theme_outlast_a_reload(tab):
    tab.visit()
    tab.click("#theme")
    tab.click("#board-one th:nth-last-child(2) button")
    tab.reload()
    assert tab.methods("one") == ["local-nbnn", "nbnn", "llc", "ldc"] == tab.methods("two")[::-1]
    assert tab.texts("#board-one [aria-sort=ascending]") == ["Time"]
    assert tab.run("getComputedStyle(document.documentElement).colorScheme") == "dark"


def test_a_link_to_a_plugins_run_leads_to_its_successor(tab, make_run, add):
    for number, code in enumerate(("aa", "bb", "cc")):
        run = make_run("mine", number < SPECIMEN, id=f"run{code}", method_version=f"1+{code}")
        add(replace(run, folds=[replace(fold, finished=str(number)) for fold in run.folds]))
    tab.visit("#run-runaa")
    assert "has been made again" in tab.text("dialog") and "runcc" in tab.text("dialog .facts")


def test_long_names_show_where_they_differ(tab, make_run, make_board, add):
    names = [f"Heptagenia sulphurea from the upper river, instar {n}" for n in (1, 2)]
    add(make_run("m", board=make_board(classes=names)))
    tab.visit("#run-m-board")
    last_letter_is_seen = """[...document.querySelectorAll('.matrix span')].map(label => {
        const text = label.lastChild.firstChild, range = new Range();
        range.setStart(text, text.length - 1);
        range.setEnd(text, text.length);
        const [box, room] = [range, label].map(each => each.getBoundingClientRect());
        const isCut = label.lastChild.scrollWidth > label.lastChild.clientWidth + 1;
        return !isCut && box.right <= room.right + 1 && box.top >= room.top - 1;
    })"""
    assert tab.run(last_letter_is_seen) == [True] * 4


def test_every_row_has_pictures_until_the_board_has_its_most(
    tab, make_run, add, write_image, tmp_path, monkeypatch
):
    monkeypatch.setattr(thumbnails, "MOST_THUMBNAILS", 4)
    add(*(make_run(f"m{n:02}", SPECIMEN > 3) for n in range(27)), make_run("poor", SPECIMEN < 50))
    for path in make_run("m").board.paths:
        write_image(tmp_path / "bugs" / path)
    tab.visit("#run-m26-board", "--images", "--data", tmp_path / "bugs")
    assert (tab.count("dialog img"), "left out" in tab.text("dialog")) == (4, False)
    tab.open(tmp_path / "board.html", "#run-poor-board")
    assert (tab.count("dialog img"), "choose it with --row" in tab.text("dialog")) == (0, True)


def test_the_page_ranks_by_another_metric_and_the_address_keeps_it(tab, make_board, make_run, add):
    lineages = [{"family": "Baetidae"}] * 2 + [{"family": "Perlidae"}, {"family": "Elmidae"}]
    board = replace(make_board("one", classes="abcd"), lineages=lineages)
    add(
        make_run("near", SPECIMEN % 4 > 0, board=board, seconds=9),
        make_run("far", SPECIMEN % 8 != 7, board=board),
        make_run("far", board=make_board("two", "leaves")),
    )
    tab.visit()
    assert tab.methods("one") == ["far", "near"]
    tab.choose("#metric", "mistake_height")
    for _ in ("as chosen", "after a reload"):
        assert tab.methods("one") == ["near", "far"]
        assert tab.texts("#board-one .score") == ["2.000 ± 0.000", "4.000 ± 0.000"]
        assert tab.texts("#board-one tr.tied .method a") == ["near"]
        assert tab.text("#board-one figcaption") == "Mistake height against time"
        assert tab.count("#board-one .on-frontier") == 2
        assert tab.texts(".board .as-before")[0].startswith("That metric does not apply here")
        tab.visit(tab.run("location.hash"))
    tab.click("#board-one th[data-first]:nth-child(2) button")
    assert tab.methods("one") == ["far", "near"]
    tab.choose("#metric", "")
    assert tab.texts("#board-one .score")[0].startswith("88.3")
    assert tab.texts(".as-before") == []
