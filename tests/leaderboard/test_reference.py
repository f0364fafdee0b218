import re
import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path

import pytest

import harness_leaderboard
from harness import Registry, Store, export_runs, verify_export
from harness.runs.evaluation import listed
from harness.runs.plan import lacking_for
from harness.store import read_export
from harness_leaderboard import Results, load_leaderboard, reference_runs
from harness_leaderboard.ranking import UNLISTED_MARKS
from harness_leaderboard.results import reference_files

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def shipped():
    return [run for run in reference_runs() if UNLISTED_MARKS.isdisjoint(run.spec.marks)]


def test_a_new_install_shows_real_results_and_writes_nothing(cli, home, shipped):
    rows = cli("leaderboard --reference --format json").json
    assert {row["board"] for row in rows} == {run.board.id for run in shipped}
    assert all(row["reference"] for row in rows)
    assert all(row["top5_accuracy"] >= row["accuracy"] for row in rows if row["rank"])
    assert "only indicative" in cli("show", rows[0]["id"]).out
    first, second = next(pair for pair in pairwise(rows) if pair[0]["board"] == pair[1]["board"])
    assert cli("compare --json", first["id"], second["id"]).json["difference"] >= 0
    assert not home.exists()


def test_a_users_run_on_the_same_board_is_ranked_among_them(cli, make_run, add, shipped):
    like = shipped[0]
    add(make_run("mine", board=like.board, metric=like.spec.metric, protocol=like.spec.protocol))
    rows = cli("leaderboard --reference --format json --dataset", like.board.dataset).json
    first, *others = (row for row in rows if row["board"] == like.board.id)
    assert (first["method"], first["rank"], first["reference"]) == ("mine", 1, False)
    assert {row["reference"] for row in others} == {True}
    assert "mine" not in cli("leaderboard --reference-only --format md").out
    assert len(Store().runs()) == 1


def test_a_rerun_stands_for_the_reference_run_once_it_is_complete(make_run, add, tmp_path):
    theirs, elsewhere = make_run("m"), Store(tmp_path / "theirs.db")
    add(theirs, store=elsewhere)
    export_runs(elsewhere, [theirs], tmp_path / "theirs.json")
    results, mine = Results(reference=[tmp_path / "theirs.json"]), make_run("m", False)
    for done, expected in ((1, (True, 1)), (2, (False, 0))):
        add(replace(mine, folds=mine.folds[:done]))
        [row] = load_leaderboard(reference=True, results=results).records()
        assert (row["reference"], row["specimen_accuracy"]) == expected
    assert [results.find("m", reference=shipped).score() for shipped in (False, True)] == [0, 1]


def test_the_runs_are_found_where_the_wheel_puts_them(tmp_path, shipped):
    package = shutil.copytree(
        Path(harness_leaderboard.__file__).parent, tmp_path / "harness_leaderboard"
    )
    (package / "results").mkdir(exist_ok=True)
    for file in reference_files():
        shutil.copy(file, package / "results")
    code = "import harness_leaderboard as h; print(h.__file__, *(r.id for r in h.reference_runs()))"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert str(package) in output
    assert all(run.id in output for run in shipped)


def test_the_manuals_example_runs():
    page = (ROOT / "docs/leaderboard.md").read_text("utf-8")
    [code], names = re.findall(r"```python\n(.*?)```", page, re.DOTALL), {}
    exec(code, names)
    assert names["pair"].difference >= 0
    assert r"\toprule" in names["tex"]


DATA = {"stonefly9": "stonefly9-small"}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::harness.HarnessWarning")
@pytest.mark.parametrize("file", reference_files(), ids=lambda file: file.name)
def test_the_shipped_runs_agree_with_their_benchmarks(file, real_data):
    registry, runs = Registry(), [each.run for each in read_export(file)]
    runnable = {m.name for m in registry.methods if not lacking_for(m.name, registry)}
    for dataset in {run.board.dataset for run in runs}:
        own = [run for run in runs if run.board.dataset == dataset]
        ids = [r.id for r in own if r.spec.method in runnable or "external" in r.spec.marks]
        if not ids:
            pytest.skip("needs the plugins of its methods")
        data = real_data(DATA.get(dataset, dataset))
        assert len(verify_export(file, data=data, dataset=dataset, runs=ids)) == len(ids)


USUAL_PROTOCOLS = {
    "caltech101": "yang2013-one-draw",
    "finbenthic29": "aligned",
    "flowers17": "yang2013",
    "stonefly9": "aligned",
}


def test_every_method_has_a_run_at_its_defaults_on_every_dataset(shipped):
    methods = [each for each in Registry().methods if each.cls.__module__.startswith("harness_")]
    for dataset, protocol in USUAL_PROTOCOLS.items():
        runs = [r for r in shipped if (r.board.dataset, r.spec.protocol) == (dataset, protocol)]
        wanted = {m.name for m in methods if runs[0].board.has_views or not m.cls.joins_views}
        assert {run.spec.method for run in runs if not run.spec.changed} == wanted, dataset


def test_the_run_file_lists_exactly_the_shipped_runs(shipped):
    text = Registry().conventions.run_files["reference"].read_text("utf-8")
    in_file = {
        (
            dataset,
            entry.get("protocol") or USUAL_PROTOCOLS[dataset],
            method,
            *sorted(entry.get("set", {}).items()),
        )
        for entry in tomllib.loads(text)["run"]
        for dataset, method in product(listed(entry["dataset"]), listed(entry["method"]))
    }
    assert in_file == {
        (
            run.board.dataset,
            run.spec.protocol,
            run.spec.method,
            *sorted((name, run.spec.params[name]) for name in run.spec.changed),
        )
        for run in shipped
    }
