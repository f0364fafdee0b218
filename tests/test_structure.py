"""What import-linter cannot see of the structure."""

import ast
from pathlib import Path

import pytest

import harness
from harness.methods import registry as discovery
from harness.methods.parameters import parameters_of

CORE = Path(harness.__file__).parent
# Words of the core's own: a sample of a lab, versioned routines, and a column of a study's table.
NAMESAKES = {"sample", "trees", "words"}
# A run's folds, a recipe's members, a review's candidates, and NumPy's order of an array.
NAMESAKES |= {"folds", "members", "candidates", "C"}
NAMESAKES |= {"layers"}  # a key of open_clip's settings


def test_the_core_names_no_method_no_parameter_of_one_and_no_dataset():
    registry = harness.Registry()
    names = {entry.name for entry in [*registry.methods, *registry.datasets]}
    for method in registry.methods:
        names |= parameters_of(method.cls).keys() - method.cls.slots.keys()
    names -= parameters_of(harness.NetworkMethod).keys()  # the core declares those itself
    named = {
        f"{path.relative_to(CORE)}: {node.value}"
        for path in CORE.rglob("*.py")
        if path.parent.name != "vision"
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and node.value in names - NAMESAKES
    }
    assert named == set()


@pytest.mark.real_workers
@pytest.mark.parametrize(
    "command",
    [
        "run --method llc,majority --set coder=hard,llc --dataset demo --dry-run --data {larvae}",
        "run --method majority --dataset demo --fold 0 --data {larvae}",
        "run --file {folder}/table.toml --dry-run",
        "data preview demo --count 1 --set detectors=grid --output {folder}/p.png --data {larvae}",
        "new coder idea --dir {folder}/idea",
        "leaderboard",
    ],
    ids=lambda command: " ".join(command.split()[:2]),
)
def test_a_command_loads_the_plugins_once(cli, larvae, tmp_path, monkeypatch, command):
    runs = "[[run]]\nmethod = 'llc'\nseed = [0, 1]\nset = { coder = 'hard' }\n" * 2
    (tmp_path / "table.toml").write_text(f"dataset = 'demo'\ndata = '{larvae}'\n{runs}")
    real, loads = discovery.installed_plugins, []
    monkeypatch.setattr(discovery, "installed_plugins", lambda: loads.append(1) or real())
    assert cli(command.format(larvae=larvae, folder=tmp_path)).status == 0
    assert len(loads) == 1
