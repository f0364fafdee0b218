import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from bs4 import BeautifulSoup
from scipy import special, stats

import harness
import harness.stats
import harness_leaderboard as hl

SPECIMEN = np.arange(180) // 3


@pytest.fixture
def datasets(add, make_run, make_board):
    def make(count):
        for n in range(count):
            board = make_board(f"b{n}", f"set{n}")
            wrong = {"llc": 5, "ldc": 4 if n == 0 else 10, "bow": 20}
            add(*(make_run(m, own <= SPECIMEN, board=board) for m, own in wrong.items()))
        add(make_run("nbnn", board=make_board("b0", "set0")))

    return make


def overview_rows(text):
    table = text.partition("### Overview")[2]
    lines = [line for line in table.splitlines() if line.startswith("|") and ":--" not in line]
    return [[cell.strip(" *") for cell in line.strip("|").split("|")] for line in lines]


def test_mean_ranks_are_tested_only_with_enough_datasets(cli, datasets):
    datasets(6)
    found = cli("leaderboard --overview --format json").json
    assert found["mean_ranks"] == pytest.approx({"llc": 7 / 6, "ldc": 11 / 6, "bow": 3})
    assert found["critical_difference"] == pytest.approx(2.343 * (3 * 4 / 36) ** 0.5, abs=1e-3)
    assert "The methods differ" in cli("leaderboard --overview --format md").out
    few = cli("leaderboard --overview --format md --dataset set1 --dataset set0").out
    assert "2 datasets are too few" in few
    assert [heading[:4] for heading in overview_rows(few)[0]] == ["Meth", "set1", "set0", "Mean"]


def test_the_test_is_iman_and_davenports_with_ties():
    scores = np.random.default_rng(0).integers(5, size=(9, 4)) + np.arange(4) / 1.0
    ranked, chi2 = harness.stats.ranks(scores), stats.friedmanchisquare(*scores.T).statistic
    assert np.array_equal(ranked, stats.rankdata(-scores, axis=1))
    expected = stats.f.sf(8 * chi2 / (9 * 3 - chi2), 3, 24)
    assert harness.stats.friedman_p_value(ranked) == pytest.approx(expected)


def test_a_swapped_stage_is_another_method_and_tuning_shows_its_choices(cli, add, make_run):
    tuned = make_run("llc", set={"words": {"tune": [8, 16, 32]}}, marks=["tuned"])
    tuned = replace(tuned, folds=[replace(fold, choices={"words": 16}) for fold in tuned.folds])
    add(make_run("bow", set={"coder": "llc"}), tuned)
    rows = overview_rows(cli("leaderboard --overview --format md").out)
    assert [row[0] for row in rows[1:]] == ["bow coder=llc", "llc"]
    assert "words=16 (tuned from 8,16,32)" in rows[2][1]
    assert "bow" in hl.load_leaderboard().rankings[0].not_run


def test_rows_are_chosen_and_named_and_columns_chosen(cli, datasets):
    datasets(2)
    asked = [
        "--name",
        "ldc=Ours & best",
        "--name",
        "bow-b1=B",
        "--row",
        "Ours & best",
        "--row",
        "B",
    ]
    rows = cli("leaderboard --format json", *asked).json
    assert [(r["label"], r["dataset"], r["rank"]) for r in rows] == [
        ("Ours & best", "set0", 1),
        ("Ours & best", "set1", 1),
        ("B", "set1", 2),
    ]
    tex = cli("leaderboard --format latex --dataset set1 --column time --column accuracy", *asked)
    assert r"Method & Time & Accuracy \\" in tex.out and r"Ours \& best" in tex.out
    assert "Time is over all folds" in tex.out and "Tried counts" not in tex.out
    assert cli("leaderboard --row lcd").refused("no row 'lcd'", "Did you mean")
    assert cli("leaderboard --name ldc=X --name bow=X").refused("bow, ldc would all be called X")
    assert "Accuracy" in cli("leaderboard --dataset set1 --column score").out
    assert cli("leaderboard --name ldc").refused("ROW=NAME")
    assert cli("leaderboard --column acuracy").refused("Did you mean Accuracy?")


def test_a_methods_name_chooses_all_its_settings_unless_its_defaults_are_named(cli, add, make_run):
    add(make_run("m"), make_run("m", id="other", set={"k": 2}), make_run("n"))
    for more, labels in {"": ["m", "m k=2"], "--name m=M": ["M"]}.items():
        assert [r["label"] for r in cli(f"leaderboard --format json --row m {more}").json] == labels


def test_the_latex_overview_explains_each_column(cli, datasets):
    datasets(2)
    tex = cli("leaderboard --overview --format latex --column set1 --column mean-rank").out
    assert "set1 (subset), p: accuracy on 180 images, 60 specimens" in tex
    assert "Mean rank is among the 3 methods" in tex
    assert r"\textsuperscript{a}" in tex and "a: outdated." in tex


def test_bibtex_has_what_was_used_and_a_plugins_citation(cli, add, make_run, make_board, tmp_path):
    board = make_board(dataset="flowers17")
    add(
        make_run("bow", set={"coder": "llc"}, board=board),
        make_run("m", board=make_board("d", "demo")),
    )
    for _ in range(2):
        assert cli("leaderboard --output", tmp_path / "all.bib").status == 0
    keys = [line for line in (tmp_path / "all.bib").read_text().splitlines() if line[:1] == "@"]
    assert keys == [
        "@inproceedings{csurka2004visual,",
        "@misc{demo,",
        "@inproceedings{nilsback2006visual,",
        "@inproceedings{wang2010locality,",
    ]


@pytest.mark.skipif(not shutil.which("bibtex"), reason="needs bibtex")
def test_every_shipped_reference_is_valid_bibtex(tmp_path):
    entries = {each for own in harness.Registry().conventions.references.values() for each in own}
    (tmp_path / "all.bib").write_text("\n".join(entries), "ascii")
    (tmp_path / "paper.aux").write_text(
        r"\citation{*}" "\n" r"\bibstyle{plain}" "\n" r"\bibdata{all}"
    )
    done = subprocess.run(["bibtex", "paper"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Warning" not in done.stdout, done.stdout
    assert (tmp_path / "paper.bbl").read_text().count(r"\bibitem") == len(entries)


@pytest.mark.parametrize(
    ("figure", "text"),
    [
        ("confusion llc-b0", "True class"),
        ("reliability llc-b0", "Calibration error"),
        ("time --dataset set0", "Nothing faster"),
        ("sweep", "<!-- k -->"),
        ("ranks", "too few"),
    ],
)
def test_figures(cli, datasets, add, make_run, make_board, tmp_path, figure, text):
    datasets(2)
    add(make_run("llc", board=make_board("b0", "set0"), id="k2", set={"k": 2}))
    assert cli(f"figure {figure} --output", tmp_path / "a.svg").status == 0
    assert text in (tmp_path / "a.svg").read_text("utf-8")


def test_a_figure_of_nothing_says_what_to_run(cli, add, make_run, tmp_path):
    add(make_run("m"))
    assert cli("figure sweep --output", tmp_path / "a.pdf").refused("--set KEY=1,2,4")
    assert cli("figure ranks --output", tmp_path / "a.pdf").refused("two or more datasets")
    assert not (tmp_path / "a.pdf").exists()
    assert cli("figure time --output", tmp_path / "a.pdf").status == 0
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()


def test_one_temperature_calibrates_scores_of_any_scale_and_overconfidence_shows():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(4000, 6))
    truth = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)

    def error(confidence):
        is_right = logits.argmax(axis=1) == truth
        return harness.stats.calibration_error(harness.stats.reliability_bins(confidence, is_right))

    masked = np.column_stack([1e4 * logits, np.full(4000, -1e300)])
    assert error(harness.stats.confidences(masked, truth, np.arange(4000))) < 0.03
    assert error(special.softmax(3 * logits, axis=1).max(axis=1)) > 0.15


def test_a_runs_own_probabilities_are_judged_as_they_are(cli, add, make_run):
    add(make_run("m", SPECIMEN % 4 > 0))
    found = cli("show m-board --json").json["calibration"]
    assert (found["error"], found["is_fitted"]) == (pytest.approx(0.25), False)


def test_a_board_as_a_frame_and_in_a_notebook(awkward_names):
    board = hl.load_leaderboard()
    shown = BeautifulSoup(board._repr_html_() + board.rows[0].run._repr_html_(), "html.parser")
    assert not shown.select("script, img") and awkward_names[1] in shown.text
    pytest.importorskip("pandas")
    assert sorted(board.to_frame()["method"]) == sorted(awkward_names)
