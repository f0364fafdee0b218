"""The same id means the same result."""

import shutil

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


@pytest.mark.parametrize("asks", [False, True])
def test_a_plugin_depends_on_the_memory_only_if_it_asks_for_it(asks, larvae, plugin_file):
    plugin = plugin_file(fit="__import__('harness').memory_budget()" if asks else "pass")
    plugin.write_text(plugin.read_text().replace("import Method", "import ScalingMethod as Method"))
    assert planned("mine", larvae, plugins=[plugin]).marks == ["depends on memory"] * asks
