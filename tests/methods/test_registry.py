import subprocess
import sys

import pytest

from harness import Registry
from harness.runs.plan import find_methods

BUILT_IN_METHODS = "bow evidence-trees ldc llc local-nbnn lsc majority nbnn nbnn-kernel scspm spm"
BUILT_IN_DATASETS = (
    "caltech101 demo ept29 ept54 event8 finbenthic1 finbenthic2 finbenthic29 flowers17 ppmi "
    "scene15 stonefly9"
)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a module an installed distribution with an entry point."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    names = []

    def add(name, source):
        names.append(name)
        (site / f"{name}.py").write_text(source)
        info = site / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[harness]\n{name} = {name}\n")

    yield add
    for name in names:
        sys.modules.pop(name, None)


def test_built_ins_are_listed_with_their_parameters(cli):
    methods = {method["name"]: method for method in cli("methods --json").json}
    assert set(BUILT_IN_METHODS.split()) <= set(methods)
    assert {p["name"]: p["default"] for p in methods["ldc"]["parameters"]}["k"] == 10
    assert set(BUILT_IN_DATASETS.split()) <= {d["name"] for d in cli("datasets --json").json}
    assert "location_weight=auto" in cli("methods").out


def test_one_method_is_listed_alone(cli):
    assert [method["name"] for method in cli("methods Local_NBNN --json").json] == ["local-nbnn"]
    shown = cli("methods ldc").out
    assert "location_weight=auto" in shown and "words=" not in shown
    assert cli("methods ldk").refused("ldk", "ldc")


def test_names_ignore_case_and_punctuation():
    registry = Registry()
    assert registry.method("Local_NBNN").name == "local-nbnn"
    assert registry.dataset("Caltech-101").name == "caltech101"


def test_an_installed_plugin_runs(cli, install, plugin_file, larvae):
    install("lab_plugin", plugin_file("theirs").read_text())
    [run] = cli("run --method theirs --dataset demo --fold 0 --json --data", larvae).json
    assert run["folds"][0]["provenance"]["plugin"] == "lab_plugin (lab_plugin 1.0)"


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("print('noise')\nimport not_installed", "No module named 'not_installed'"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("x = 1", "no @hookimpl"),
        ("import harness\n@harness.hookimpl\ndef provide_methods(): return 1 / 0", "line 3"),
        ("import harness\n@harness.hookimpl\ndef provide_methods(): return [int]", "subclass"),
        ("import harness\n@harness.hookimpl\ndef provide_method(): return []", "unknown hook"),
    ],
)
def test_a_broken_plugin_is_listed_and_stops_nothing(cli, install, source, error):
    install("broken", source)
    errors = {p["name"]: p["error"] for p in cli("plugins --json").json if p["error"]}
    assert list(errors) == ["broken"]
    assert error in errors["broken"]
    assert "ldc" in [method["name"] for method in cli("methods --json").json]
    assert cli("run --method broken --dataset demo").refused("did not load", error)


def test_two_plugins_with_one_name_are_an_error_only_on_use(cli, install, plugin_file):
    install("rival", plugin_file("LDC").read_text())
    assert cli("run --method ldc --dataset demo").refused("rival 1.0", "specimen-harness")
    assert Registry().method("bow").name == "bow"


def test_a_method_without_its_extra_is_skipped_by_all(cli, plugin_file):
    plugin = plugin_file("deep", extra="requires = {'no_such_module': 'such-package>=2'}")
    with pytest.warns(UserWarning, match="Skipping deep.*pip install 'such-package>=2'"):
        names = [method.name for method in find_methods("all", Registry([plugin]))]
    assert "ldc" in names
    assert "deep" not in names
    assert cli("run --method deep --dataset demo --plugin", plugin).refused("pip install")


def test_help_and_listings_import_nothing_heavy():
    script = """
import contextlib, sys
from harness.cli import main
for command in ("--help", "run --help", "methods", "datasets", "plugins", "leaderboard"):
    with contextlib.suppress(SystemExit):
        main(command.split())
print("loaded:", sorted({"numba", "sklearn", "cv2"} & set(sys.modules)))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "stonefly9" in done.stdout
    assert done.stdout.endswith("loaded: []\n")
