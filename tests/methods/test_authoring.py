import json

import numpy as np
import pytest

import harness

RANDOM_SCORES = "return np.tile(self.w_, (len(images), 1))"
BRIGHTNESS = "x = np.array([images.pixels(i).mean() for i in range(len(images))])\n"


@pytest.mark.parametrize(
    ("parts", "failed", "phrase"),
    [
        ({"fit": "np.ones(2) @ np.ones(3)"}, "fit", "mine.py, line 8"),
        ({"scores": "return np.zeros(len(images))"}, "shape", "mine.py, line 9"),
        ({"scores": "return np.full((len(images), 3), np.inf)"}, "finite", "mine.py, line 9"),
        ({"fit": "self.w_ = np.random.rand(3)", "scores": RANDOM_SCORES}, "seed", "train.seed"),
        ({"scores": "return np.random.default_rng().random((len(images), 3))"}, "seed", "twice"),
        (
            {"scores": BRIGHTNESS + "return np.outer(x - x.mean(), [1, 2, 3])"},
            "batch",
            "other images",
        ),
        (
            {"scores": "return [images.descriptors(i).values[0, :3] for i in range(len(images))]"},
            "empty image",
            "mine.py, line 10",
        ),
        ({"fit": "self.f_ = lambda: 1"}, "save and load", "f_ holds a function"),
        (
            {"fit": "self.w = np.ones(3)", "scores": RANDOM_SCORES.replace("w_", "w")},
            "save and load",
            "names end in _",
        ),
        pytest.param(
            {"fit": "os.kill(os.getpid(), 9)"}, "runs", "signal 9", marks=pytest.mark.real_workers
        ),
    ],
)
def test_each_check_catches_its_broken_plugin(cli, plugin_file, home, parts, failed, phrase):
    outcome = cli("check mine --json --plugin", plugin_file(**parts))
    [check] = [each for each in outcome.json if each["status"] == "failed"]
    assert (outcome.status, check["name"]) == (1, failed)
    assert phrase in check["message"]
    assert not (home / "results.db").exists()


def test_a_scikit_learn_estimator_is_saved_without_pickle(plugin_file):
    fit = """
    from sklearn.ensemble import RandomForestClassifier
    self.clf_ = RandomForestClassifier(5, random_state=0).fit(self.x(train), train.labels)
    """
    plugin = plugin_file(
        fit=fit,
        scores="return self.clf_.predict_proba(self.x(images))",
        extra="x = lambda self, ims: [ims.pixels(i).mean((0, 1)) for i in range(len(ims))]",
    )
    assert {check.status for check in harness.check_method("mine", plugins=[plugin])} == {"passed"}


def test_an_estimator_that_holds_foreign_code_is_neither_saved_nor_loaded():
    import skops.io
    from sklearn.preprocessing import FunctionTransformer

    from harness.state.saving import estimator_bytes, read_estimator

    foreign = FunctionTransformer(json.dumps)
    with pytest.raises(harness.HarnessError, match=r"json\.dumps"):
        estimator_bytes(foreign, "state")
    with pytest.raises(harness.HarnessError, match="refused"):
        read_estimator(skops.io.dumps(foreign))


@pytest.mark.slow
def test_a_new_method_installs_runs_and_passes_its_own_test(shell):
    shell("harness new method My-Idea && pip install ./My-Idea && pytest My-Idea")
    listed = {method["name"]: method for method in json.loads(shell("harness methods --json"))}
    assert listed["My-Idea"]["parameters"][0]["name"] == "power"


def test_a_new_descriptor_passes_the_checks_and_says_how_to_run_it(cli, tmp_path):
    made = cli("new descriptor tints --dir", tmp_path / "a")
    assert "--method llc --set descriptor=sift,tints" in made.err
    assert cli("check tints --plugin", tmp_path / "a/src/harness_tints/__init__.py").status == 0


def test_new_overwrites_nothing(cli, tmp_path):
    assert cli("new method idea --dir", tmp_path / "a").status == 0
    assert cli("new method idea --dir", tmp_path / "a").refused("already holds files")
    assert cli("new method LDC --dir", tmp_path / "b").refused("taken")
    assert cli("new coder ../up --dir", tmp_path / "b").refused("letters")


def stage_file(folder, body, arguments="found, words, *, scale: int = 1", kind="coder"):
    path = folder / "own.py"
    lines = ["import harness, numpy as np", f"@harness.stage({kind!r})", f"def own({arguments}):"]
    hook = ["@harness.hookimpl", "def provide_stages(): return [own]"]
    path.write_text("\n".join([*lines, f"    {body}", *hook]) + "\n")
    return path


def test_editing_a_stage_outdates_its_runs_and_no_others(cli, larvae, tmp_path):
    def run(body):
        options = {"folds": [0], "settings": ["coder=hard,own", "words=8"]}
        return harness.evaluate(
            "bow", "demo", data=larvae, plugins=[stage_file(tmp_path, body)], **options
        )

    _, before = run("return words.squared_distances(found)")
    hard, after = run("return -words.squared_distances(found) ** 3")
    assert (hard.cached, after.cached) == (True, False)
    cached = {stage.name: stage.cached for stage in after.folds[0].stages}
    assert (cached["dictionary"], cached["coding"]) == (True, False)
    rows = cli("leaderboard --format json --plugin", tmp_path / "own.py").json
    assert [row["id"] for row in rows if row["outdated"]] == [before.id]


@pytest.mark.parametrize(
    ("kind", "arguments", "body", "place"),
    [
        ("coder", "found, words", "return np.concatenate([words.vectors, [1]])", "own.py, line 4"),
        ("coder", "found", "return np.ones(3)", "own.py, line 2"),
        ("dictionary", "train", "return np.ones((4, 5))", "own.py, line 2"),
        ("classifier", "", "return 3", "own.py, line 2"),
        ("detector", "grey", "return []", "own.py, line 2"),
    ],
)
def test_a_stages_mistake_is_reported_in_its_file(tmp_path, kind, arguments, body, place):
    first, *_ = harness.check_method("own", plugins=[stage_file(tmp_path, body, arguments, kind)])
    assert first.status == "failed"
    assert place in first.message


def test_a_stages_parameters_are_listed_and_validated(cli, tmp_path):
    plugin = stage_file(tmp_path, "pass")
    assert "scale=1" in cli("methods --plugin", plugin).out
    command = "run --method bow --dataset demo --set coder=own --set scale=big --plugin"
    assert cli(command, plugin).refused("scale takes a whole number")
    lacking = stage_file(tmp_path, "pass", "found, *, scale")
    assert cli("stages --plugin", lacking).refused("needs a default", "own.py, line 2")


GIVEN = """
from harness import *
from harness.data.folds import SpecimenFolds
class Given(Dataset):
    name = "given"
    protocols = [Protocol("p", "", SpecimenFolds(2), Extraction(detectors=["given:a", "given:b"]))]
    def list_samples(self, root):
        files = [{"a": f, "b": f.with_suffix(".sift")} for f in root.glob("*.npz")]
        return Listing([Sample(f["a"], f["a"].name[0], descriptors=f) for f in files])
@hookimpl
def provide_datasets(): return [Given]
"""


def test_a_dataset_may_supply_descriptors_and_no_images(cli, tmp_path):
    random = np.random.default_rng(0)
    (tmp_path / "given.py").write_text(GIVEN)
    for n in range(12):
        stem = tmp_path / f"{'xy'[n % 2]}{n}"
        np.savez(stem, values=random.random((30, 8)) / 4, xy=random.random((30, 2)))
        rows = np.hstack([np.ones((30, 5)), random.integers(40, size=(30, 10)) + 90 * (n % 2)])
        np.savetxt(stem.with_suffix(".sift"), rows, header="10\n30", comments="")
    command = [
        "run --method bow --dataset given --set words=4 --json --plugin",
        tmp_path / "given.py",
    ]
    [run] = cli(*command, "--data", tmp_path).json
    assert run["accuracy"] == 1  # only the second kind tells the classes apart
    (tmp_path / "x0.sift").write_text("10\n30\n1 2 3")
    assert cli(*command, "--data", tmp_path).refused("x0.sift", "Oxford")
