import ast
import doctest
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import harness
import harness_leaderboard
from harness import data, vision

ROOT = Path(__file__).parents[1]
PAGES = "".join(page.read_text("utf-8") for page in (ROOT / "docs/api").iterdir())
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (harness, data, vision, harness_leaderboard)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)}


def test_every_public_name_is_in_the_reference():
    assert [name for name in PUBLIC if f"::: {name}\n" not in PAGES] == []


def test_the_built_ins_import_only_names_that_are_in_the_reference():
    imported = {
        f"{node.module}.{alias.name}"
        for folder in ("plugins", "datasets", "leaderboard")
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "harness"
        for alias in node.names
    }
    modules = {"harness.vision", "harness.stats", "harness.networks", "harness.locations"}
    assert {name for name in imported - modules if f"::: {name}\n" not in PAGES} == set()


def test_every_public_function_describes_its_arguments_and_its_result():
    lacking = []
    for name, function in FUNCTIONS.items():
        text, signature = inspect.getdoc(function), inspect.signature(function)
        described = ", ".join(re.findall(r"^    ([\w, ]+): ", text, re.MULTILINE)).split(", ")
        lacking += [f"{name}: {each}" for each in signature.parameters if each not in described]
        if signature.return_annotation is not None and "\nReturns:\n" not in text:
            lacking.append(f"{name}: its result")
    assert lacking == []


@pytest.mark.slow
@pytest.mark.parametrize("name", [n for n, each in FUNCTIONS.items() if ">>>" in each.__doc__])
def test_the_docstrings_example_runs(name, larvae, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {module.__name__.split(".")[-1]: module for module in (harness, harness_leaderboard)}
    names |= {"vision": vision, "np": np, "larvae": larvae}
    example = doctest.DocTestParser().get_doctest(FUNCTIONS[name].__doc__, names, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0
