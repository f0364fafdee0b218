"""`harness methods`, `datasets` and `plugins`."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.text import Text

from harness.cli.options import Json, Plugins
from harness.cli.output import notify, print_json, print_table, results_console


def methods(plugins: Plugins = None, as_json: Json = False) -> None:
    """List the methods and their parameters, and the stages that they can swap in."""
    from harness.methods.catalogue import describe_methods, describe_parameters, describe_stages
    from harness.methods.extraction import Extraction

    registry = _registry(plugins)
    described = describe_methods(registry)
    if as_json:
        print_json(described)
        return
    for method in described:
        _print_parameters(method["name"], method["summary"], method["parameters"])
    summary = "each protocol fills them in."
    _print_parameters("Descriptor settings", summary, describe_parameters(Extraction))
    _print_stages(describe_stages(registry))


def stages(plugins: Plugins = None, as_json: Json = False) -> None:
    """List the stages that --set chooses, from the detectors to the classifiers."""
    from harness.methods.catalogue import describe_stages

    (print_json if as_json else _print_stages)(describe_stages(_registry(plugins)))


def datasets(plugins: Plugins = None, as_json: Json = False) -> None:
    """List the datasets and their protocols."""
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
    notify(f"The data folder is {data_folder()} (set HARNESS_DATA to change it).")


def plugins(plugins: Plugins = None, as_json: Json = False) -> None:
    """List the plugins, and why any did not load."""
    from harness.methods.catalogue import describe_plugins
    from harness.methods.registry import Registry

    described = describe_plugins(Registry(plugins or ()))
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
            else ", ".join(p["methods"] + p["datasets"] + p["stages"])
        ),
    )


COMMANDS = (methods, stages, datasets, plugins)


def _print_stages(described: Sequence[Mapping[str, Any]]) -> None:
    for stage in described:
        kind, name = stage["kind"], stage["name"]
        title = f"detectors=[{name}]" if kind == "detector" else f"{kind}={name}"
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


def _registry(files: Plugins) -> Any:
    from harness.methods.registry import Registry

    registry = Registry(files or ())
    for plugin in registry.plugins:
        if plugin.error:
            notify(f"Warning: the plugin {plugin.name} did not load: {plugin.error}", "yellow")
    return registry
