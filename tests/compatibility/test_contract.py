"""What the last release's manual shows keeps working. `files/contract.txt` lists it.

At a release, write that file again, with PyTorch installed:
    python tests/compatibility/test_contract.py
"""

import inspect
import pkgutil
import re
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import typer

import harness
from harness.cli.commands import app
from harness.methods import hooks
from harness.methods.parameters import parameters_of

PINNED = Path(__file__).with_name("files") / "contract.txt"
API_PAGES = Path(__file__).parents[2] / "docs/api"


def installed(lines):
    """The lines that can be checked here: the networks' names need their extra."""
    return {line for line in lines if find_spec("torch") or not line.startswith("harness.networks")}


def signature(name, function):
    """Each argument, with its place if it can be given by place."""
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            where = "" if each.kind is each.KEYWORD_ONLY else f"{place}:"
            yield f"{name} {where}{each.name}" + " (needed)" * (each.default is each.empty)


def python_api():
    """The names in the API reference, and their members that it shows: those with a docstring."""
    pages = "".join(page.read_text("utf-8") for page in API_PAGES.glob("*.md"))
    for name in installed(re.findall(r"^::: (\S+)", pages, re.MULTILINE)):
        value = pkgutil.resolve_name(":".join(name.rsplit(".", 1)))
        is_class = inspect.isclass(value) and not issubclass(value, BaseException | dict)
        yield from signature(name, value) if inspect.isfunction(value) or is_class else [name]
        for member, own in vars(value).items() if is_class else ():
            own = getattr(own, "__func__", own)
            if member.startswith("_"):
                continue
            if inspect.isfunction(own) and own.__doc__:
                yield from signature(f"{name}.{member}", own)
            elif isinstance(own, property | cached_property) and own.__doc__:
                yield f"{name}.{member}"
    yield from (f"hook {name}" for name in vars(hooks) if name.startswith("provide_"))


def commands(command, name="harness"):
    yield name
    for place, parameter in enumerate(command.params):
        spellings = (
            parameter.opts if parameter.param_type_name == "option" else [f"{place}:argument"]
        )
        yield from (f"{name} {each}" + " (needed)" * parameter.required for each in spellings)
    for word, below in getattr(command, "commands", {}).items():
        yield from commands(below, f"{name} {word}")


def names():
    registry = harness.Registry()
    built_in = [plugin for plugin in registry.plugins if plugin.built_in]
    yield from (f"setting {name}" for name in parameters_of(harness.Extraction))
    for method in (method for plugin in built_in for method in plugin.methods):
        yield from (f"method {method.name} {name}".strip() for name in ["", *parameters_of(method)])
    for stage in (stage for plugin in built_in for stage in plugin.stages):
        yield from (f"{stage.kind} {stage.name} {name}".strip() for name in ["", *stage.parameters])
    for dataset in (dataset for plugin in built_in for dataset in plugin.datasets):
        yield from (f"dataset {dataset.name} {protocol.name}" for protocol in dataset.protocols)


def offered():
    return {*python_api(), *commands(typer.main.get_command(app)), *names()}


def test_nothing_that_was_released_is_gone_or_newly_needed():
    pinned, now = installed(PINNED.read_text("utf-8").splitlines()), offered()
    assert {line for line in pinned if not {line, line.removesuffix(" (needed)")} & now} == set()
    newly_needed = {line for line in now - pinned if line.endswith(" (needed)")}
    assert {line for line in newly_needed if line.rsplit(" ", 2)[0] in pinned} == set()


def test_the_json_keeps_its_keys(cli, larvae):
    counts = {"n_images", "n_specimens", "n_classes"}
    shared = counts | {"id", "method", "dataset", "protocol", "params", "status", "copy"}
    shared |= {"accuracy", "balanced_accuracy"}
    [run] = cli("run --method majority --dataset demo --json --data", larvae).json
    [row] = cli("leaderboard --format json").json
    assert shared | {"cached"} <= run.keys()
    assert shared | {"rank", "ci_low", "ci_high", "tied_with_best"} <= row.keys()
    assert counts | {"problems"} <= cli("data check --json", larvae).json.keys()


if __name__ == "__main__":
    PINNED.write_text("\n".join(sorted(offered())) + "\n", encoding="utf-8")
