"""The commands that list what plugins provide, start a plugin, and check one."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from rich.text import Text
from typer import Argument, Exit, Option, Typer

import harness
from harness.cli.options import Json, Plugins, Settings, Timeout
from harness.cli.output import messages, notify, print_json, print_table, results_console


def methods(
    name: Annotated[str | None, Argument(help="Show only this method.")] = None,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """List the methods and their parameters, and the stages that they can swap in."""
    from harness.methods.catalogue import describe_methods, describe_parameters, describe_stages

    registry = _registry(plugins)
    described = describe_methods(registry)
    if name is not None:
        wanted = registry.method(name).cls.name
        described = [method for method in described if method["name"] == wanted]
    if as_json:
        print_json(described)
        return
    for method in described:
        _print_parameters(method["name"], method["summary"], method["parameters"])
    if name is not None:
        return
    summary = "each protocol fills them in."
    _print_parameters("Descriptor settings", summary, describe_parameters(harness.Extraction))
    _print_stages(describe_stages(registry))


def stages(plugins: Plugins = None, as_json: Json = False) -> None:
    """List the stages that --set chooses, from the detectors to the classifiers."""
    from harness.methods.catalogue import describe_stages

    (print_json if as_json else _print_stages)(describe_stages(_registry(plugins)))


def datasets(plugins: Plugins = None, as_json: Json = False) -> None:
    """List the datasets and their protocols."""
    from harness.data.common_protocols import COMMON_PROTOCOLS
    from harness.locations import data_folder
    from harness.methods.catalogue import describe_datasets

    described = describe_datasets(_registry(plugins))
    if as_json:
        print_json(described)
        return
    print_table(
        described,
        Dataset=lambda d: d["name"],
        Images=lambda d: str(d["expected"]["images"]) if d["expected"] else "",
        Data=lambda d: d["data"],
        Protocols=lambda d: ", ".join(protocol["name"] for protocol in d["protocols"]),
        Description=lambda d: d["summary"],
    )
    notify(f"Every dataset also has the protocols {', '.join(p.name for p in COMMON_PROTOCOLS)}.")
    notify(f"The data folder is {data_folder()} (set HARNESS_DATA to change it).")


def metrics(plugins: Plugins = None, as_json: Json = False) -> None:
    """List the metrics that `harness leaderboard --metric` ranks by."""
    from harness.methods.catalogue import describe_metrics

    described = describe_metrics(_registry(plugins))
    if as_json:
        print_json(described)
        return
    print_table(
        described,
        Metric=lambda m: m["name"],
        Better=lambda m: "higher" if m["higher_is_better"] else "lower",
        Description=lambda m: m["summary"] + f" It needs {m['needs']}." * bool(m["needs"]),
    )


def plugins(plugins: Plugins = None, as_json: Json = False) -> None:
    """List the plugins, and why any did not load."""
    from harness.methods.catalogue import describe_plugins

    described = describe_plugins(harness.Registry(plugins or ()))
    if as_json:
        print_json(described)
        return
    print_table(
        described,
        Plugin=lambda p: p["name"],
        From=lambda p: p["origin"],
        Provides=lambda p: (
            f"BROKEN: {p['error']}"
            if p["error"]
            else ", ".join(p["methods"] + p["datasets"] + p["stages"] + p["metrics"])
        ),
    )


def _print_stages(described: Sequence[Mapping[str, Any]]) -> None:
    for stage in described:
        kind, name = stage["kind"], stage["name"]
        chosen_by = {"detector": f"detectors=[{name}]", "finder": f"--finder {name}"}
        title = chosen_by.get(kind, f"{kind}={name}")
        _print_parameters(title, stage["summary"], stage["parameters"])


def _print_parameters(title: str, summary: str, parameters: Sequence[Mapping[str, Any]]) -> None:
    from harness.methods.parameters import format_value

    results_console().print(Text.assemble((title, "bold"), f": {summary}"))
    print_table(
        parameters,
        Parameter=lambda p: f"{p['name']}={format_value(p['default'])}",
        Takes=lambda p: p["type"],
        Description=lambda p: p["description"],
    )
    print()


def _registry(files: Plugins) -> "harness.Registry":
    registry = harness.Registry(files or ())
    for plugin in registry.plugins:
        if plugin.error:
            notify(f"Warning: the plugin {plugin.name} did not load: {plugin.error}", "yellow")
    return registry


app = Typer(help="Start a plugin: an installable package with a test.", no_args_is_help=True)
Name = Annotated[str, Argument(metavar="NAME", help="Letters, digits and hyphens.")]
Folder = Annotated[Path | None, Option("--dir", metavar="FOLDER", help="Default: ./NAME.")]


@app.command()
def method(name: Name, folder: Folder = None) -> None:
    """Write a package with a small working method."""
    _write("method", name, folder)


@app.command()
def coder(name: Name, folder: Folder = None) -> None:
    """Write a package with a coder, which any bag-of-words method can use."""
    _write("coder", name, folder)


@app.command()
def descriptor(name: Name, folder: Folder = None) -> None:
    """Write a package with a descriptor, which works on the grid and on every detector."""
    _write("descriptor", name, folder)


def check(
    method: Annotated[str, Argument(metavar="METHOD", help="A method, or a stage.")],
    settings: Settings = None,
    plugins: Plugins = None,
    timeout: Timeout = None,
    as_json: Json = False,
) -> None:
    """Try a method on a few generated images, and say what is wrong with it."""
    with messages.status(Text(f"Checking {method}")):
        checks = harness.check_method(
            method, settings=settings or (), plugins=plugins or (), timeout=timeout
        )
    if as_json:
        print_json([asdict(each) for each in checks])
    for each in () if as_json else checks:
        style = {"passed": "green", "failed": "bold red"}.get(each.status, "dim")
        said = f"{each.name}: {each.message}" if each.message else each.name
        line = Text.assemble((f"{each.status:8}", style), said)
        results_console().print(line, soft_wrap=True)
    if any(each.status == "failed" for each in checks):
        raise Exit(1)


def _write(kind: Literal["method", "coder", "descriptor"], name: str, folder: Path | None) -> None:
    from harness.methods.scaffolding import run_options

    registry = harness.Registry()
    folder = harness.new_plugin(kind, name, folder, registry=registry)
    run = run_options(kind, name, registry)
    print(f"Wrote {folder}")
    install = shlex.join(["pip", "install", "-e", str(folder)])
    notify(f"Next:\n  {install}\n  harness check {name}\n  harness run {run} --dataset demo")


COMMANDS = (check, methods, stages, datasets, metrics, plugins)
