from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import harness
from harness.methods.samples import Fold
from harness.runs.studies.taxonomy import (
    ClassTree,
    by_rank,
    choose_pairs,
    class_tree,
    confusion_linkage,
)

MEMORISES = {
    "fit": "self.x_, self.y_ = self.x(train), train.labels",
    "scores": "return np.eye(2)[self.y_[np.abs(self.x(images)[:, None] - self.x_).argmin(1)]]",
    "extra": "x = lambda self, ims: np.array([ims.pixels(i).mean() for i in range(len(ims))])",
}
TAXONOMY = ClassTree(
    ["family", "order"],
    {"a": ("F", "O"), "b": ("F", "O"), "c": ("G", "O"), "d": ("F", "P"), "e": ("H", "P")},
)


@pytest.fixture
def one_split(larvae):
    whole = harness.load_benchmark("demo", data=larvae)
    return replace(whole, folds=[Fold(whole.folds[0].train, whole.folds[0].test)])


def test_leakage_is_measured_and_never_ranked(cli, tmp_path, plugin_file):
    """Each specimen has its own grey, which says nothing of its class."""
    for n, grey in enumerate(np.random.default_rng(0).permutation(48)):
        for view in range(6):
            path = tmp_path / f"greys/{'ab'[n % 2]}/s{n}/{view}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (20 + view, 20), int(5 * grey)).save(path)
    options = ["--plugin", plugin_file(**MEMORISES), "--figure", tmp_path / "figure.png"]
    done = cli("study leakage --method mine --json --dataset", tmp_path / "greys", *options).json
    fair, leaky = done["tables"]["Splits"]
    [gain] = done["tables"]["What leakage adds"]
    assert fair["score"] < 0.7 < 0.95 < leaky["score"]
    assert 0 < gain["ci_low"] < gain["difference"] < gain["ci_high"]
    assert gain["difference"] == pytest.approx(leaky["score"] - fair["score"])
    boards = [harness.Store().find(row["run"]).board for row in (fair, leaky)]
    sizes = [[np.bincount(board.truth(fold)).tolist() for fold in range(3)] for board in boards]
    assert sizes[0] == sizes[1]
    assert cli("leaderboard --format json").json == []
    assert Image.open(tmp_path / "figure.png").width > 500


def test_dictionary_is_made_of_ordinary_runs(one_split, tmp_path):
    done = harness.study("dictionary", "llc", one_split, settings="words=16,8")
    rows = done.summary()["tables"]["Dictionary size"]
    runs = harness.evaluate("llc", one_split, settings="words=8,16")
    assert [(row["run"], row["score"], True) for row in rows] == [
        (r.id, r.score(), r.cached) for r in runs
    ]
    done.save_figure(tmp_path / "figure.svg")
    with pytest.raises(harness.HarnessError, match="has none"):
        harness.study("dictionary", "ldc", one_split)


def test_resolution_halves_as_far_as_the_patches_allow(one_split, tmp_path):
    done = harness.study("resolution", "bow", one_split, settings="words=8")
    assert [row["resolution"] for row in done.findings.tables["Resolution"]] == [320, 160, 80]
    none, some, more = (
        row["median distance"] for row in done.findings.tables["Descriptor distances"]
    )
    assert none == 0 < some < more
    done.save_figure(tmp_path / "figure.pdf")


@pytest.mark.slow
def test_detectors_gives_each_alone_and_all_fused(one_split):
    rows = harness.study("detectors", "bow", one_split, settings="words=8").findings.tables[
        "Detectors"
    ]
    assert [row["detectors"] for row in rows] == [
        "grid",
        "hessian-affine",
        "salient",
        "pcbr",
        "all",
    ]
    assert all(row["score"] is not None for row in rows)


def test_taxonomy_runs_pairs_from_a_users_table(one_split, tmp_path):
    (tmp_path / "tree.csv").write_text("Taxon;Order;Family\nSYN01;O;F\nsyn02;P;G\n")
    done = harness.study(
        "taxonomy", "bow", one_split, settings="words=8", taxonomy=tmp_path / "tree.csv"
    )
    tables = done.findings.tables
    assert [(row["distance"], row["pair"]) for row in tables["Pairs"]] == [(6, "syn01 / syn02")]
    assert [row["rank"] for row in tables["Accuracy at each rank"]] == ["class", "family", "order"]
    assert "syn03" in done.findings.notes[1]
    done.save_figure(tmp_path / "figure.png")
    assert class_tree(one_split).distance("syn01", "syn03") == 2


def test_pairs_lie_at_lins_tree_distances():
    assert [TAXONOMY.distance("a", other) for other in "bcde"] == [2, 4, 6, 6]
    pairs = choose_pairs(TAXONOMY, {"a": 9, "b": 5, "c": 8, "d": 7, "e": 2})
    named = [f"{distance}{''.join(pair)}" for distance, pair in pairs]
    assert named == ["2ab", "4ac", "4bc", "6ad", "6cd"]


def test_accuracy_at_each_rank_and_the_dendrogram():
    from harness.store.records import Board, FoldResult, Run, RunSpec

    truth, predicted = np.array([0, 1, 2, 3, 4]), np.array([1, 0, 0, 0, 4])
    board = Board("b", "d", "full", list("abcde"), truth, truth, [], [], [{"test": truth}])
    spec = RunSpec("r", "m", "1", "p", "accuracy", {}, [], False, 0, None)
    run = Run(spec, board, [FoldResult(0, predicted, 0, 0, [], {}, {}, "")])
    assert [(row["taxa"], row["score"]) for row in by_rank(run, TAXONOMY)] == [
        (5, 0.2),
        (4, 0.6),
        (2, 0.8),
    ]
    assert confusion_linkage(run)[:2, 2].tolist() == [0, 0.75]


def test_the_contact_sheet_has_a_row_per_image(cli, larvae, tmp_path):
    command = ["data preview demo --count 2 --data", larvae, "--output"]
    assert cli(*command, tmp_path / "sheet.png", "--set", "detectors=[grid,pcbr]").status == 0
    sheet = np.asarray(Image.open(tmp_path / "sheet.png").convert("RGB")).astype(int)
    assert sheet.shape[:2] == (528, 1248)
    ink = (sheet[..., 1] > 190) & (sheet[..., 2] < 90)
    assert [part.any() for part in np.split(ink, 4, axis=1)] == [True, False, True, True]
    assert cli(*command, tmp_path / "sheet.txt").refused(".png")


def test_a_setting_for_one_method_leaves_the_others_the_studys_values(one_split, monkeypatch):
    from harness.runs.studies import sweeps

    monkeypatch.setattr(sweeps, "DICTIONARY_SIZES", [8, 12])
    done = harness.study("dictionary", "bow,spm", one_split, settings=["spm.words=9", "step=16"])
    found = [(row["method"], row["words"]) for row in done.findings.tables["Dictionary size"]]
    assert found == [("bow", 8), ("bow", 12), ("spm", 9)]


@pytest.mark.parametrize("name", ["detectors", "resolution"])
def test_a_study_of_what_the_method_never_reads_is_refused(name, one_split):
    with pytest.raises(harness.HarnessError, match="background reads no descriptors"):
        harness.study(name, "background", one_split)


@pytest.mark.parametrize("name", ["leakage", "taxonomy"])
def test_a_study_that_deals_its_own_folds_refuses_groups(name, one_split):
    with pytest.raises(harness.HarnessError, match="Leave out group-by"):
        harness.study(name, "bow", replace(one_split, options={"group-by": "site"}))


def test_altered_images_keep_the_detail_that_the_run_reads(one_split, plugin_file):
    """Its scores are the image's width, which only a turn or a shrinking may change."""
    widths = "return np.array([[images.pixels(i).shape[1]] * 3 for i in range(len(images))])"
    small = replace(one_split, extraction=harness.Extraction(max_side=32))
    options = {"settings": "max_side=64", "plugins": [plugin_file(scores=widths)]}
    rows = harness.study("robustness", "mine", small, **options).findings.tables["Robustness"]
    seen = {row["test images"]: harness.Store().scores(row["run"], 0).values.max() for row in rows}
    assert (seen["clean"], seen["darkened"], seen["shrunk"]) == (64, 64, 32)
