"""The learning curve, robustness, and the run files that repeat a paper."""

import itertools
import shutil

import numpy as np
import pytest

import harness
from harness.runs.resources import Resources
from harness.runs.run_file import FileDatasets, read_run_file, read_studies

pytestmark = pytest.mark.filterwarnings("ignore::harness.HarnessWarning")


class Brightness(harness.Method):
    name = "brightness"

    def fit(self, train):
        own = np.array([train.pixels(i).mean() for i in range(len(train))])
        self.means_ = np.array([own[train.labels == c].mean() for c in range(len(train.classes))])
        train.workspace.choices["trained on"] = own.tolist()

    def scores(self, images):
        return np.array([-abs(images.pixels(i).mean() - self.means_) for i in range(len(images))])


@pytest.fixture
def greys():
    labels, noise = np.repeat([2, 4], 36), np.random.default_rng(0).integers(9, size=(72, 20, 30))
    images, specimens = noise + 50 * labels[:, None, None], np.arange(72) // 2
    return harness.dataset_from_arrays(images, labels, specimens, protocol="whole-image")


def test_a_learning_curves_subsets_are_nested_and_keep_specimens_whole(greys):
    done = harness.study("learning-curve", "majority", greys)
    rows = done.findings.tables["Learning curve"]
    assert [(row["specimens"], row["images"]) for row in rows] == [
        (2, 8),
        (4, 16),
        (8, 32),
        (12, 48),
    ]
    sides = [run.board.folds[1] for run in done.runs]
    for smaller, larger in itertools.pairwise(sides):
        assert set(smaller["train"]) < set(larger["train"])
        assert np.array_equal(smaller["test"], larger["test"])
    assert ["study" in run.spec.marks for run in done.runs] == [True, True, True, False]
    with pytest.raises(harness.HarnessError, match="nothing to vary"):
        harness.study("learning-curve", "majority", greys, sizes=[50])


def test_robustness_alters_the_test_images_alone(greys):
    local = type("Brightness", (harness.Method,), {**vars(Brightness), "__module__": "__main__"})
    done = harness.study("robustness", local, greys)
    rows = {row["test images"]: row for row in done.findings.tables["Robustness"]}
    unharmed = dict.fromkeys(["clean", "blurred", "turned", "shrunk", "compressed"], 1)
    assert {name: row["score"] for name, row in rows.items()} == unharmed | {"darkened": 0.5}
    assert rows["darkened"]["ci_low"] < -0.5 < rows["darkened"]["ci_high"] < 0
    assert all(run.folds[0].choices == done.runs[0].folds[0].choices for run in done.runs)
    assert all(run.cached for run in harness.study("robustness", local, greys).runs)


def test_robustness_from_the_command_line_turns_the_masks_too(cli, larvae, tmp_path):
    words = "study robustness --method bow --set words=16 --set step=12 --set C=10 --json --dataset"
    found = cli(words, larvae, "--figure", tmp_path / "r.svg").json
    scores = {row["test images"]: row["score"] for row in found["tables"]["Robustness"]}
    assert abs(scores["turned"] - scores["clean"]) < 0.15 and (tmp_path / "r.svg").is_file()


def test_a_run_file_has_studies_and_says_what_it_left_out(cli, larvae, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "paper.toml").write_text(
        'skip-missing = true\nmethod = "bow"\n'
        '[[run]]\ntitle = "Table 1"\nmethod = "majority"\ndataset = ["ept54", "stonefly9"]\n'
        '[[study]]\ntitle = "Figure 2"\nname = "learning-curve"\nmethod = "majority"\n'
        'dataset = ["ept54", "stonefly9"]\n'
    )
    assert cli("run --file paper.toml").refused("None of the datasets", "ept54, stonefly9")
    assert cli("run --file paper.toml --dataset ppmi --data", larvae).refused("not use the dataset")
    outcome = cli("run --file paper.toml --dataset stonefly9 --data", larvae)
    assert outcome.status == 0 and "Learning curve: stonefly9" in outcome.out
    assert "because ept54 is missing: Table 1; Figure 2." in outcome.err
    assert (tmp_path / "paper-learning-curve-stonefly9.pdf").is_file()


def test_the_shipped_run_files_ask_for_every_published_figure(larvae, home):
    shutil.copytree(larvae, harness.locations.data_folder() / "stonefly9")
    registry, datasets = harness.Registry(), FileDatasets()
    files = registry.conventions.run_files
    plans = read_run_file(files["lin2013"], Resources(), registry, None, datasets)
    studies = read_studies(files["lin2013"], registry, None, datasets)
    assert [(p.benchmark.protocol.name, len(p.runs)) for p in plans] == [
        ("lin2013", 3),
        ("four-detectors", 3),
    ]
    assert [each.name for each in studies] == ["detectors", "resolution", "dictionary"]
    assert read_run_file(files["yang2013"], Resources(), registry, None, datasets) == []
    assert datasets.missing.keys() == {"ept54", "caltech101", "flowers17", "event8", "ppmi"}
