"""The same id means the same result."""

import shutil
from pathlib import Path

import pytest

import harness

WEIGHTS = "np.loadtxt(self.weights)"


def planned(method, larvae, **options):
    [run] = harness.evaluate(method, "demo", data=larvae, dry_run=True, **options)
    return run.spec


@pytest.mark.parametrize("kind", ["str", "pathlib.Path"])
@pytest.mark.parametrize("cached", [False, True])
def test_a_file_that_a_setting_names_counts_by_its_content(
    kind, cached, larvae, plugin_file, tmp_path
):
    read = f"train.workspace.cached('reading', [], lambda: {WEIGHTS})" if cached else WEIGHTS
    plugin = plugin_file(
        extra=f"weights: {kind} = {kind}('none.txt')",
        fit=f"self.row_ = {read}",
        scores="return np.tile(self.row_, (len(images), 1))",
    )

    def run(file):
        options = {"folds": [0], "plugins": [plugin], "settings": {"weights": str(file)}}
        [done] = harness.evaluate("mine", "demo", data=larvae, **options)
        return done.id, set(done.folds[0].predicted.tolist()), done.cached

    (file := tmp_path / "weights.txt").write_text("1 0 0")
    first = run(file)
    assert first[1:] == ({0}, False)
    assert run(shutil.copy(file, tmp_path / "moved.txt")) == (first[0], {0}, True)
    file.write_text("0 0 1")
    edited = run(file)
    assert edited[0] != first[0] and edited[1:] == ({2}, False)


def test_the_memory_is_in_the_id_only_where_it_decides_something(larvae, views, monkeypatch):
    def under(gigabytes, method="local-nbnn"):
        monkeypatch.setenv("HARNESS_MEMORY_GB", str(gigabytes))
        return planned(method, larvae)

    index = views[0].descriptor_counts().sum() * 145 / 1e9
    roomy, tight, tighter = under(8), under(index), under(index / 2)
    assert (under(64).id, roomy.marks) == (roomy.id, [])
    assert len({roomy.id, tight.id, tighter.id}) == 3
    assert tight.marks == ["depends on memory"]
    assert under(tight.params["HARNESS_MEMORY_GB"]).id == tight.id
    assert under(index, "majority").id == under(8, "majority").id


def test_a_model_that_must_be_thinned_is_validated_thinned(larvae, views, monkeypatch, tmp_path):
    index = views[0].descriptor_counts().sum() * 145 / 1e9
    monkeypatch.setenv("HARNESS_MEMORY_GB", str(2.4 * index))  # room for a fold, but not for all
    assert planned("local-nbnn", larvae).marks == []
    with pytest.warns(harness.HarnessWarning, match="one training descriptor in 2"):
        harness.train("local-nbnn", "demo", tmp_path / "model", data=larvae)
    [run] = [run for run in harness.Store().runs() if run.spec.method == "local-nbnn"]
    assert [fold.choices["index_thinning"] for fold in run.folds] == [2, 2, 2]


@pytest.mark.parametrize("asks", [False, True])
def test_a_plugin_depends_on_the_memory_only_if_it_asks_for_it(asks, larvae, plugin_file):
    plugin = plugin_file(fit="__import__('harness').memory_budget()" if asks else "pass")
    plugin.write_text(plugin.read_text().replace("import Method", "import ScalingMethod as Method"))
    assert planned("mine", larvae, plugins=[plugin]).marks == ["depends on memory"] * asks


STAGES = """
import pathlib, typing, numpy as np, harness
@harness.stage("{kind}", "mine")
def mine(*, file{declared}): ...
@harness.hookimpl
def provide_stages(): return [mine]
"""


@pytest.mark.parametrize(
    ("method", "kind", "key"),
    [
        ("bow", "dictionary", "file"),
        ("bow", "coder", "file"),
        ("bow", "pooling", "file"),
        ("fisher", "classifier", "file"),
        ("probe", "classifier", "file"),
        ("dinov2", "classifier", "file"),
        ("ldc", "descriptor", "mine_file"),
        ("ensemble", "coder", "bow.file"),
        ("ensemble", "descriptor", "bow.mine_file"),
    ],
)
def test_a_file_of_any_stage_or_member_counts(method, kind, key, larvae, tmp_path, request):
    (plugin := tmp_path / "stages.py").write_text(STAGES.format(kind=kind, declared=": str = ''"))
    settings = {kind: "mine", key: str(file := tmp_path / "named.txt")}
    if method == "ensemble":
        settings["members"] = ["bow", "majority"]
    elif method in ("probe", "dinov2"):
        settings["backbone"] = request.getfixturevalue("tiny_backbone")

    def run_id(content):
        file.write_text(content)
        return planned(method, larvae, settings=settings, plugins=[plugin]).id

    assert run_id("1") == run_id("1") != run_id("2")


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("=pathlib.Path('x')", "real/named.txt"),
        ("=('x',)", ["real/named.txt"]),
        (": dict = {}", {"weights": "real/named.txt"}),
        (": pathlib.PurePath | None = None", "real/named.txt"),
        (": str = ''", "real/*.txt"),
        (": str = ''", "real"),
        (": str = ''", "linking"),
    ],
)
def test_a_file_counts_however_it_is_declared_or_reached(
    declared, value, larvae, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (plugin := Path("stages.py")).write_text(STAGES.format(kind="coder", declared=declared))
    for folder in ("real", "linking"):
        Path(folder).mkdir()
        Path(folder, "link").symlink_to(tmp_path / "real")
    settings = {"coder": "mine", "file": value}

    def run_id(content):
        Path("real/named.txt").write_text(content)
        return planned("bow", larvae, settings=settings, plugins=[plugin]).id

    assert run_id("1") == run_id("1") != run_id("2")


def test_a_file_that_is_named_like_a_choice_or_a_member_changes_nothing(
    larvae, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    before = planned("ensemble", larvae, settings="members=[llc,ldc]").id
    for name in ("llc", "auto", "max", "patches"):
        Path(name).write_text("unrelated")
    assert planned("ensemble", larvae, settings="members=[llc,ldc]").id == before
