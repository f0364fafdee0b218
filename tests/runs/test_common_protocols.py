"""Unseen taxa and few examples."""

import csv
import io

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import harness
from harness.digests import ROUTINE_VERSIONS
from harness_leaderboard import load_leaderboard

OWN_NOVELTY = "def novelty(self, images): return -self.scores(images).max(axis=1)"


def test_each_taxon_is_withheld_once_and_still_tested(write_manifest):
    colours = {f"taxon{n}": (50 + 20 * n, 90, 90) for n in range(7)}
    manifest = write_manifest(colours=colours, specimens=3)
    usual, benchmark = (harness.load_benchmark(manifest, protocol=p) for p in (None, "open-set"))
    labels = benchmark.samples.labels
    withheld = [set(labels) - set(labels[fold.train]) for fold in benchmark.folds]
    assert sorted(map(len, withheld)) == [2, 2, 3]
    assert set().union(*withheld) == set(range(7))
    for fold, whole in zip(benchmark.folds, usual.folds, strict=True):
        assert np.array_equal(fold.test, whole.test)
        assert set(fold.train) < set(whole.train)
    assert benchmark.extraction.params == usual.extraction.params


def test_an_open_set_board_ranks_by_auroc_beside_the_trained_taxas_accuracy(
    cli, write_manifest, colour_plugin, tmp_path
):
    manifest, plugin = write_manifest(), colour_plugin(OWN_NOVELTY)
    words = "run --method mine,majority --protocol open-set --dataset"
    done = cli(words, manifest, "--plugin", plugin)
    assert done.status == 0, done.err
    assert "no training images" not in done.err
    assert {"AUROC", "Flagged", "Accuracy"} < set(done.out.split())
    rows = {row["method"]: row for row in cli("leaderboard --format json").json}
    mine = rows["mine"]
    assert (mine["metric"], mine["auroc"], mine["flagged"], mine["accuracy"]) == ("auroc", 1, 1, 1)
    assert (mine["top5_accuracy"], mine["specimen_accuracy"]) == (1, 1)
    assert rows["majority"]["accuracy"] == pytest.approx((1 / 2 + 1 / 3 + 1 / 3) / 3)
    assert (rows["majority"]["auroc"], rows["majority"]["flagged"]) == (0.5, 0)
    assert "AUROC" in cli("compare", mine["id"], rows["majority"]["id"]).out
    assert "--protocol open-set" in cli("show --json", mine["id"]).json["command"]
    assert "Flagged" in cli("leaderboard --format html").out

    assert cli("results export", tmp_path / "runs.json").status == 0
    assert (
        cli("results verify", tmp_path / "runs.json", "--data", manifest, "--plugin", plugin).status
        == 0
    )
    assert cli("results import", tmp_path / "runs.json", "--db", tmp_path / "new.db").status == 0
    assert harness.Store(tmp_path / "new.db").find(rows["majority"]["id"]).score() == pytest.approx(
        rows["majority"]["auroc"]
    )


def test_the_usual_novelty_is_that_of_a_model_of_the_same_images(
    write_manifest, colour_plugin, tmp_path
):
    manifest, plugins = write_manifest(), [colour_plugin()]
    benchmark = harness.load_benchmark(manifest, protocol="open-set")
    [run] = harness.evaluate("mine", benchmark, folds=[0], plugins=plugins)
    fold, items = benchmark.folds[0], benchmark.samples.items
    side = harness.load_benchmark(manifest).derived(fold.train, harness.data.folds.SpecimenFolds(3))
    model = harness.train("mine", side, tmp_path / "model", plugins=plugins)
    by_specimen = {
        row.specimen: row.novelty for row in model.predict([items[n] for n in fold.test])
    }
    expected = [by_specimen[items[row].specimen] for row in fold.test]
    # Their inner folds differ, and so their scales do, a little.
    assert run.folds[0].novelty == pytest.approx(expected, abs=0.1, rel=0.1)
    is_untrained = ~np.isin(run.board.truth(0), run.board.trained[0])
    assert run.score() == pytest.approx(roc_auc_score(is_untrained, expected))


@pytest.mark.filterwarnings("ignore:This batch", "ignore:The sample")
def test_a_model_answers_unknown_by_the_methods_own_novelty(
    write_manifest, colour_plugin, tmp_path
):
    """This one finds only bright pictures strange."""
    plugin = colour_plugin("def novelty(self, images): return self.colours(images).sum(axis=1)")
    model = harness.train("mine", write_manifest(), tmp_path / "model", plugins=[plugin])
    noise = np.random.default_rng(0).integers(0, 30, (32, 32, 3))
    dark, bright = model.predict([noise, noise + 200])
    assert (dark.novelty < 0, bright.status) == (True, "unknown")


def test_appearance_speaks_for_a_method_but_not_for_a_control(write_manifest, colour_plugin):
    alike = {"scores": "return np.zeros((len(images), self.n_))"}
    blind = colour_plugin("sees_background_only = True", name="blind", **alike)
    asked = {"protocol": "open-set", "plugins": [colour_plugin(**alike), blind]}
    seeing, control = harness.evaluate("mine,blind", write_manifest(), **asked)
    assert (seeing.score() > 0.7, control.score()) == (True, 0.5)


def test_a_new_version_of_the_novelty_outdates_open_set_runs_alone(
    cli, write_manifest, monkeypatch
):
    manifest = write_manifest(specimens=3)
    harness.evaluate("majority", [manifest] * 2, protocol=["whole-image", "open-set"])
    monkeypatch.setitem(ROUTINE_VERSIONS, "novelty", 99)
    rows = cli("leaderboard --format json").json
    assert {row["protocol"]: row["outdated"] for row in rows} == {
        "whole-image": False,
        "open-set": True,
    }


def test_a_special_test_stands_beside_the_usual_one_and_not_in_its_place(
    cli, write_manifest, colour_plugin
):
    manifest, plugins = write_manifest(), [colour_plugin()]
    protocols = ["1-shot", "open-set", "whole-image"]
    harness.evaluate("mine,majority", [manifest] * 3, protocol=protocols, plugins=plugins)
    overall = load_leaderboard().overall()
    assert [column.protocols[0] for column in overall.columns] == ["whole-image", *protocols[:2]]
    assert {row.run.spec.protocol for row in overall.standings[0].rows} == {"whole-image"}
    assert "Unseen taxa, few examples" in cli("leaderboard --overview").out


def test_a_novelty_that_rests_on_the_batch_is_refused(write_manifest, colour_plugin):
    ranks = "def novelty(self, images): return np.argsort(np.argsort(-self.scores(images).max(1)))"
    plugins = [colour_plugin(ranks)]
    [run] = harness.evaluate("mine", write_manifest(), protocol="open-set", plugins=plugins)
    assert "novelty changes with the other test images" in run.errors[0]


@pytest.mark.parametrize("novelty", [True, False])
def test_outside_scores_join_an_open_set_board(cli, write_manifest, tmp_path, novelty):
    manifest = write_manifest()
    rows = list(csv.DictReader(io.StringIO(cli("data folds --protocol open-set", manifest).out)))
    trained = {(row["fold"], row["label"]) for row in rows if row["role"] == "train"}
    classes, file = sorted({row["label"] for row in rows}), tmp_path / "scores.csv"
    lines = [["path", "fold", *classes, *["novelty"] * novelty]]
    for row in (row for row in rows if row["role"] == "test"):
        backwards = [float((row["fold"], row["label"]) in trained) / 2] * novelty
        scores = [float(name == row["label"]) for name in classes]
        lines.append([row["path"], row["fold"], *scores, *backwards])
    file.write_text("\n".join(",".join(map(str, line)) for line in lines))
    words = "results import-scores --json --name theirs --protocol open-set --dataset"
    [run] = cli(words, manifest, file).json
    assert (run["auroc"], run["accuracy"]) == (0 if novelty else 1, 1)


def test_shots_count_specimens_and_the_draws_differ(write_manifest):
    manifest = write_manifest(specimens=6)
    one, five = (harness.load_benchmark(manifest, protocol=f"{n}-shot") for n in (1, 5))
    samples = five.samples
    assert len({tuple(fold.train) for fold in five.folds}) == len(five.folds) == 5
    for small, fold in zip(one.folds, five.folds, strict=True):
        assert np.bincount(samples.labels[fold.train]).tolist() == [10] * 4
        assert len(set(samples.specimens[fold.train])) == 20
        assert sorted([*fold.train, *fold.test]) == list(range(48))
        assert set(small.train) < set(fold.train)


@pytest.mark.parametrize("column", ["fold", "site"])
def test_few_examples_keep_given_folds_and_groups_apart(write_manifest, column):
    manifest = write_manifest(**{column: lambda label, number: number % 3})
    group_by = "site" if column == "site" else None
    usual = harness.load_benchmark(manifest, group_by=group_by).folds
    drawn = harness.load_benchmark(manifest, group_by=group_by, protocol="5-shot").folds
    for fold, whole in zip(drawn, usual * 2, strict=True):
        assert np.array_equal(fold.test, whole.test)
        assert set(fold.train) < set(whole.train)


@pytest.mark.usefixtures("small_demo")
def test_methods_run_on_one_specimen_of_each_taxon(cli):
    done = cli(
        "run --method llc,ldc,nbnn,background --dataset demo --protocol 1-shot --fold 0 --json"
    )
    assert done.status == 0, done.err
    assert [run["n_folds_done"] for run in done.json] == [1] * 4


def test_a_protocol_that_cannot_apply_is_refused(cli, write_manifest, tmp_path):
    manifest = write_manifest(specimens=10)
    run = f"run --method majority --dataset {manifest} --protocol"
    assert cli(run, "20-shot").refused("needs 21", "red (10)")
    assert cli(run, "7-shot").refused("5-shot")
    assert cli(run, "1-shot", "--tune", "--set", "max_side=16,24", "--method", "llc").refused(
        "--tune"
    )
    assert "needs 21" in cli("data check --protocol 20-shot", manifest).out
    two = write_manifest("two", {"a": (50, 50, 50), "b": (99, 99, 99)})
    assert cli("run --method majority --protocol open-set --dataset", two).refused("needs 3")
    train = f"train --method majority --dataset {manifest} --output {tmp_path / 'model'} --protocol"
    assert cli(train, "open-set").refused("not for training a model")
    assert cli("study leakage --protocol 5-shot --dataset", manifest).refused("not for a study")
