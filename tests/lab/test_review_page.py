"""What an expert does on the review page, in Chromium and in Firefox."""

import pytest

import harness

pytestmark = pytest.mark.filterwarnings("ignore::harness.HarnessWarning")


@pytest.fixture
def tab(blank_tab, names, tmp_path):
    """Has the page of the whole batch open. `write` writes it again, and opens that."""
    tab = blank_tab

    def write(table=names, **options):
        harness.review(table, tmp_path / "review.html", **options)
        tab.open(tmp_path / "review.html")

    def load(file):
        tab.run("document.getElementById('last').textContent = ''")
        tab.upload(file)
        tab.soon(lambda: tab.text("#last"))

    def sign_in(name):
        tab.run("document.getElementById('person').select()")
        tab.type(f"{name}\n")

    tab.write, tab.load, tab.sign_in = write, load, sign_in
    write()
    return tab


@pytest.fixture
def saved(tab, rows_of, tmp_path):
    def cells(*columns):
        rows = rows_of(tab.save(tmp_path / "saved.csv"))
        return [tuple(row[name] for name in columns) for row in rows]

    return cells


def test_accept_gives_a_typed_name_to_that_specimen_alone(tab, saved):
    tab.type("nPerla")
    assert tab.text("#accepted") == "Accept “Perla”"
    tab.click("#accept")
    tab.type("nLeuctra")
    tab.click("#skip")
    assert tab.text("#accepted") == "Accept"
    tab.type("ncloeon\nc")
    assert sorted(saved("label")) == [("Perla",), ("syn02",), ("unknown",)]


def test_it_shows_names_and_sites(tab, tmp_path):
    (tmp_path / "samples.csv").write_text("sample,site\nWeir,Below the dam")
    tab.write(samples=tmp_path / "samples.csv")
    assert "Weir, Below the dam" in tab.text("#about")
    assert all(name in tab.text("#candidates") for name in ("Baetis", "Cloeon", "Elmis"))


def test_a_double_tap_decides_one_specimen_and_undo_outlasts_a_reload(tab):
    tab.click("#debris", times=2)
    assert tab.text("#progress") == "1 of 11 decided"
    tab.reload()
    tab.click("#undo")
    assert (tab.text("#progress"), tab.text("#specimen")) == ("0 of 11 decided", "=1+1")


def test_a_decision_is_signed_only_by_who_made_it(tab, saved):
    tab.sign_in("Ann")
    tab.type("d")
    tab.forget("sessionStorage")  # as when the tab is closed
    tab.type("c")
    tab.sign_in("Bob")
    tab.type("nPerla\n")
    assert saved("determined_by") == [("Ann",), ("",), ("Bob",)]
    tab.click("#sign")
    assert saved("determined_by") == [("Ann",), ("Bob",), ("Bob",)]
    tab.type("uuu")
    assert saved("label") == [("debris",), ("",), ("",)]


def test_another_browser_goes_on_from_the_saved_file(tab, saved, names, rows_of, tmp_path):
    tab.sign_in("Ann")
    tab.type('n"Perla", x\nd')
    first = tab.save(tmp_path / "ann.csv")
    tab.forget("localStorage", "sessionStorage")
    for _ in range(2):
        tab.load(first)
    assert tab.text("#progress") == "2 of 11 decided"
    tab.sign_in("Bob")
    tab.click("#list button")
    tab.type("nLeuctra\n")
    assert saved("label", "determined_by")[:2] == [('"Perla", x', "Ann"), ("Leuctra", "Bob")]
    harness.report(names, tmp_path / "out", corrections=[tmp_path / "saved.csv", first])
    kept = [(r["label"], r["stands"]) for r in rows_of(tmp_path / "out/decisions.csv")]
    assert sorted(kept) == [('"Perla", x', "False"), ("Leuctra", "True"), ("debris", "True")]


def test_another_batchs_file_is_not_loaded(tab, tmp_path):
    rows = "sample;specimen;label;picture", "Mill;001;Perla;", f"Mill;000;Perla;p{'0' * 15}"
    (tmp_path / "spring.csv").write_text("\r\n".join(rows))
    tab.load(tmp_path / "spring.csv")
    assert "000 is not one of this batch" in tab.text("#last")
    assert tab.text("#progress") == "0 of 11 decided"


def test_a_smaller_page_still_saves_every_decision(tab, saved):
    tab.type("d" * 11)
    tab.write(check=0, only=["Weir"])
    assert tab.count("#list li") < 7
    assert saved("label") == [("debris",)] * 11


def test_all_are_listed_and_look_alikes_are_confirmed_together(tab, saved, identified, tmp_path):
    photo = next(identified.rglob("*-specimen*.jpg"))
    rows = [f"S{n % 2},{n},{photo},{['Elmis', 'Perla'][n < 20]},needs review" for n in range(130)]
    (tmp_path / "many.csv").write_text("\n".join(["sample,specimen,path,label,status", *rows]))
    tab.write(tmp_path / "many.csv")
    assert tab.count("#list li") == 130
    for selector, value in ("#sample", "S1"), ("#taxon", "Perla"), ("#status", "undecided"):
        tab.choose(selector, value)
    tab.click("#grid")
    tab.click("#all")
    tab.click("#tiles img")
    tab.type("\n")
    assert tab.count("#tiles li") == 1
    assert saved("specimen", "label") == [(str(n), "Perla") for n in range(3, 20, 2)]
    tab.click("#undo")
    assert tab.text("#progress") == "0 of 130 decided"


@pytest.mark.parametrize("size", [(600, 960), (768, 1024), (1024, 768)], ids=str)
def test_on_a_tablet_the_pictures_and_the_buttons_fit_together(tab, size):
    tab.resize(*size)
    tab.choose("#status", "quality control")
    assert (
        tab.run("(main => main.scrollHeight - main.clientHeight)(document.querySelector('main'))")
        == 0
    )
    assert (
        tab.run("document.querySelector('footer').getBoundingClientRect().bottom - innerHeight") < 1
    )
    assert tab.run("document.querySelector('#views img').clientHeight") > 120


def test_a_name_typed_outside_its_field_decides_only_its_own_specimen(tab, saved):
    tab.type("Doroneuria\nGammarus\nClooen\n")
    assert "Did you mean Cloeon?" in tab.text("#last")
    assert saved("label") == [("Doroneuria",), ("Gammarus",)]


def test_enter_keeps_a_decision_and_undo_withdraws_a_saved_one(tab, saved, names, tmp_path):
    tab.type("nPerla\n")
    tab.click("#back")
    tab.type("\n")
    first = tab.save(tmp_path / "first.csv")
    harness.report(names, tmp_path / "out", corrections=first)
    assert (tmp_path / "out/specimens.csv").read_text().count("Perla,person") == 1
    tab.click("#undo")
    assert saved("label") == [("",)]
    harness.report(names, tmp_path / "again", corrections=[first, tmp_path / "saved.csv"])
    assert ",person," not in (tmp_path / "again/specimens.csv").read_text()
