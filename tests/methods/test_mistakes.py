import pytest

import harness
from harness.methods.registry import method_version


@pytest.fixture
def dataset_file(tmp_path):
    def write(listing, protocols="[Protocol('p', '', SpecimenFolds(2))]"):
        lines = [
            "from harness import *",
            "from harness.data.folds import SpecimenFolds",
            "class Mine(Dataset):",
            "    name = 'mine'",
            f"    protocols = {protocols}",
            "    def list_samples(self, root):",
            f"        return {listing}",
            "@hookimpl",
            "def provide_datasets(): return Mine",
        ]
        (tmp_path / "photos.py").write_text("\n".join(lines))
        return tmp_path / "photos.py"

    return write


@pytest.mark.parametrize(
    ("extra", "phrase"),
    [
        ("requires = ['torch']", "requires must map"),
        ("k: int = 1; __init__ = lambda self: None", "unexpected keyword"),
        ("k: int", "needs a default"),
        ("k: int = 'many'", "whole number"),
        ("w: np.ndarray = None", "name it w_"),
        ("step: float = 0.1", "descriptor setting"),
        ("check_parameters = lambda self: 1 / 0", "line 5"),
    ],
)
def test_a_mistake_in_a_method_is_found_as_it_loads(cli, plugin_file, extra, phrase):
    assert cli("methods --plugin", plugin_file(extra=extra)).refused("does not load", phrase)


@pytest.mark.parametrize(
    ("parts", "phrase"),
    [
        (["[]"], "must return a harness.Listing"),
        (["open('missing.csv')"], "photos.py, line 7"),
        (["[]", "Protocol('p', '', None)"], "list of at least one Protocol"),
        (["[]", "[Protocol('p', '', None, metric='f1')]"], "not 'f1'"),
    ],
)
def test_a_mistake_in_a_dataset_gets_one_message(cli, dataset_file, larvae, parts, phrase):
    assert cli("data folds mine --data", larvae, "--plugin", dataset_file(*parts)).refused(phrase)


def test_a_dataset_may_be_casual_about_types_and_print(cli, dataset_file, larvae):
    plugin = dataset_file(
        "print('hello') or Listing("
        "Sample(str(f), int(f.name[3:5]), f.parent) for f in root.rglob('*.jpg'))"
    )
    command = "run --method majority --dataset mine --fold 0 --json --data"
    [run] = cli(command, larvae, "--plugin", plugin).json
    assert (run["n_specimens"], run["n_classes"], run["copy"]) == (9, 3, "synthetic")


def test_a_loose_plugins_version_covers_what_it_imports_from_its_folder(plugin_file, tmp_path):
    plugin = plugin_file(fit="import my_helper")

    def version_after(name, text):
        (tmp_path / name).write_text(text)
        return method_version(harness.Registry([plugin]).method("mine"))

    first = version_after("my_helper.py", "X = 1")
    assert version_after("unrelated.py", "X = 1") == first
    assert version_after("my_helper.py", "X = 2") != first


def test_a_sweep_never_reuses_another_settings_cache_entry(plugin_file, larvae):
    plugin = plugin_file(
        extra="label: int = 0",
        fit="self.label_ = train.workspace.cached('label', train.key, lambda: self.label)",
        scores="return np.eye(3)[[self.label_] * len(images)]",
    )
    runs = harness.evaluate(
        "mine", "demo", data=larvae, folds=[0], plugins=[plugin], settings="label=1,2"
    )
    assert [set(run.folds[0].predicted) for run in runs] == [{1}, {2}]
