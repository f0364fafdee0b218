"""What has been released keeps working: `files/contract.txt` may grow, and never lose a line.

To add what is new:  python tests/compatibility/test_contract.py
"""

import inspect
from pathlib import Path

import typer

import harness
import harness_leaderboard
from harness import vision
from harness.cli.commands import app
from harness.data import folds
from harness.methods import hooks
from harness.methods.parameters import parameters_of

PINNED = Path(__file__).with_name("files") / "contract.txt"


def signature(name, function):
    """Each argument, with its place if it can be given by place."""
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            where = "" if each.kind is each.KEYWORD_ONLY else f"{place}:"
            yield f"{name} {where}{each.name}" + " (needed)" * (each.default is each.empty)


def members(cls):
    """Its own, and the released names that it inherits."""
    shims = [base for base in cls.__mro__ if base.__module__.startswith("harness._released")]
    return {name: own for base in [*shims, cls] for name, own in vars(base).items()}


def python_api():
    public = {module: module.__all__ for module in (harness, vision, harness_leaderboard)}
    public[folds] = ["Fold", "SpecimenFolds", "PublisherFolds", "PerClassDraws", "GroupFolds"]
    public[hooks] = [name for name in vars(hooks) if name.startswith("provide_")]
    for module, names in public.items():
        for name in names:
            value, full = getattr(module, name), f"{module.__name__}.{name}"
            yield full
            is_class = inspect.isclass(value) and not issubclass(value, BaseException)
            if inspect.isfunction(value) or is_class:
                yield from signature(full, value)
            for member, own in members(value).items() if is_class else ():
                if not member.startswith("_"):
                    yield from (
                        signature(f"{full}.{member}", own)
                        if inspect.isfunction(own)
                        else [f"{full}.{member}"]
                    )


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
    pinned, now = set(PINNED.read_text("utf-8").splitlines()), offered()
    assert {line for line in pinned if not {line, line.removesuffix(" (needed)")} & now} == set()
    newly_needed = {line for line in now - pinned if line.endswith(" (needed)")}
    assert {line for line in newly_needed if line.rsplit(" ", 2)[0] in pinned} == set()


def test_everything_public_is_pinned():
    """Otherwise a new name could be released, and then dropped unnoticed."""
    assert offered() - set(PINNED.read_text("utf-8").splitlines()) == set()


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
    held = set(PINNED.read_text("utf-8").splitlines()) if PINNED.exists() else set()
    PINNED.write_text("\n".join(sorted(held | offered())) + "\n", encoding="utf-8")
