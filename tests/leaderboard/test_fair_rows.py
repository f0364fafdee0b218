"""Tries, times, chance and copies: what a board says beside its scores."""

import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import harness
from harness.methods import timing
from harness.store.records import Phase
from harness_leaderboard import load_leaderboard, rankings
from harness_leaderboard.overview import contests, overview_columns

SPECIMEN = np.arange(180) // 3


def made(run, finished="now", **provenance):
    folds = [replace(fold, finished=finished, provenance=provenance) for fold in run.folds]
    return replace(run, folds=folds)


def test_each_edit_of_a_plugin_is_a_try_and_a_release_is_none(make_run):
    versions = {"mine": ["1+aa images.1", "1+bb images.1", "1+bb images.2"], "ldc": ["1", "2"]}
    runs = [
        made(make_run(method, id=f"{method}{n}", method_version=version), str(n))
        for method, own in versions.items()
        for n, version in enumerate(own)
    ]
    assert {row.run.id: row.settings_tried for row in rankings(runs)[0].rows} == {
        "mine2": 2,
        "ldc1": 1,
    }


def test_choosing_a_protocol_hides_no_try(make_run, add):
    add(make_run("m", id="a"), make_run("m", id="b", protocol="q"))
    assert [row.settings_tried for row in load_leaderboard(protocol="q").rows] == [2]


def test_seeds_on_other_weights_are_another_row_and_another_try(make_run, add, cli):
    files = {"a0": "aaaaaa", "a1": "aaaaaa", "b2": "bbbbbb"}
    add(*(made(make_run("m", id=id, seed=int(id[1])), files=own) for id, own in files.items()))
    rows = cli("leaderboard --format json").json
    assert [(row["ids"], row["settings_tried"]) for row in rows] == [(["a0", "a1"], 2), (["b2"], 2)]
    assert "files bbbbbb" in cli("leaderboard --format md").out


def test_a_run_records_the_content_of_the_file_that_it_names(plugin_file, larvae, tmp_path):
    plugin = plugin_file(extra="weights: pathlib.Path = pathlib.Path('w')")
    for content in "12":
        (file := tmp_path / "weights").write_text(content)
        settings = {"weights": str(file)}
        harness.evaluate("mine", "demo", data=larvae, plugins=[plugin], settings=settings)
    assert [row.settings_tried for row in load_leaderboard().rows] == [2, 2]


def test_the_overview_takes_no_row_for_its_score(make_run):
    runs = [
        made(make_run("m", SPECIMEN % 2 > 0, id="first", set={"k": 2}), "1"),
        made(make_run("m", id="best", set={"k": 3}), "2"),
        made(make_run("n", SPECIMEN % 2 > 0, id="usual"), "2"),
        made(make_run("n", id="luckier", protocol="q"), "1"),
    ]
    [column] = overview_columns(contests(rankings(runs)))
    assert {row.family: row.run.id for row in column.rows} == {"m": "first", "n": "usual"}


def test_work_that_folds_share_counts_once(make_run):
    run = make_run("m")
    computed = [
        Phase("embed", 60, False, 0),
        Phase("words", 5, False, 0),
        Phase("fit", 3, False, 0),
    ]
    fetched = [Phase("embed", 1, True, 59), Phase("words", 0, True, 5), Phase("fit", 3, False, 0)]

    def seconds(*words):
        folds = [
            replace(fold, seconds=took, stages=stages, provenance={"work": work})
            for fold, took, stages, own in zip(
                run.folds, (68, 4), (computed, fetched), words, strict=True
            )
            for work in [{"embed": "by image", "words": own}]
        ]
        return replace(run, folds=folds).seconds

    assert (seconds("a", "a"), seconds("a", "b")) == (60 + 5 + 2 * 3, 60 + 2 * 5 + 2 * 3)


def test_work_that_only_some_folds_share_counts_once_whatever_is_cached(
    plugin_file, larvae, tasks_run_here, monkeypatch
):
    """Each fold does ten seconds of its own, around a hundred for each of its two parts."""
    fit = """
        from harness.methods import timing
        def spend(seconds):
            timing.time.spent += seconds
        def own():
            spend(10)
            for rows in train.parts:
                key = train.subset(rows).key
                train.workspace.cached("part", key, lambda: spend(100), shared=True)
        train.each("rows", None, lambda i: np.zeros(2))
        train.workspace.cached("own", "key", own)
    """
    clock = SimpleNamespace(**vars(time) | {"spent": 0, "perf_counter": lambda: clock.spent})
    monkeypatch.setattr(timing, "time", clock)
    options = {"data": larvae, "plugins": [plugin_file(fit=fit)], "force": True, "jobs": 1}
    for _cache in ("empty", "full"):
        [run] = harness.evaluate("mine", "demo", **options)
        assert run.seconds == clock.spent == 3 * 10 + 3 * 100
        assert [fold.provenance["work"]["rows"] for fold in run.folds] == ["by image"] * 3


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy"])
def test_chance_is_what_majority_scores(tmp_path, write_image, metric):
    for side, counts in {"train": {"a": 5, "b": 2, "c": 2}, "test": {"a": 1, "b": 3}}.items():
        for label, count in counts.items():
            for number in range(count):
                write_image(tmp_path / "photos" / side / label / f"{side}{label}{number}.png")
    [run] = harness.evaluate("majority", tmp_path / "photos", specimen="image")
    expected = {"accuracy": 1 / 4, "balanced_accuracy": 1 / 2}[metric]
    assert run.board.chance(metric) == run.score(metric) == expected


def test_copies_that_cross_published_folds_are_counted_on_the_board(
    make_run, make_board, add, cli, tmp_path
):
    add(make_run("before"))
    assert "copy among" not in cli("leaderboard --format md").out
    add(make_run("m", board=replace(make_board(), crossing_copies=7)))
    cli("results export", tmp_path / "runs.json")
    cli("results import --db", tmp_path / "other.db", tmp_path / "runs.json")
    for format in ("md", "latex", "html"):
        text = cli("leaderboard --format", format, "--db", tmp_path / "other.db").out
        assert "copy among the published training images: 7." in text
    assert [row["crossing_copies"] for row in cli("leaderboard --format json").json] == [7, 7]


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--data .", "--images"),
        ("--overview --all-metrics", "--all-metrics"),
        ("--format bibtex --all-metrics", "--all-metrics"),
        ("--specimen folder", "--specimen folder"),
        ("--output board.pdf", ".pdf"),
        ("--output board.csv --format json", "board.json"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(make_run, add, cli, options, phrase):
    add(make_run("m"))
    assert cli(f"leaderboard {options}").refused(phrase)


def test_a_tsv_file_has_tabs(make_run, add, cli, tmp_path):
    add(make_run("m"))
    cli("leaderboard --output", tmp_path / "board.tsv")
    assert (tmp_path / "board.tsv").read_text().startswith("dataset\tcopy\t")


def test_a_plugin_tells_compare_and_figure_what_is_outdated(
    make_run, add, cli, plugin_file, tmp_path
):
    add(make_run("mine"), make_run("other", SPECIMEN > 9))
    for command in ("compare mine other", f"figure confusion mine --output {tmp_path / 'a.png'}"):
        without, given = cli(command), cli(command, "--plugin", plugin_file())
        assert ["outdated" in each.out + each.err for each in (without, given)] == [False, True]
