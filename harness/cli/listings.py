"""`harness methods`, `datasets` and `plugins`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rich.text import Text

from harness.cli.options import Json, Plugins
from harness.cli.output import notify, print_json, results_console


def methods(plugins: Plugins = None, as_json: Json = False) -> None:
    """List the methods and their parameters."""
    from harness.catalogue import describe_methods, describe_parameters
    from harness.extraction import Extraction
    from harness.parameters import format_value

    def parameter_table(parameters: Sequence[Mapping[str, Any]]) -> None:
        _print_table(
            parameters,
            Parameter=lambda p: f"{p['name']}={format_value(p['default'])}",
            Takes=lambda p: p["type"],
            Description=lambda p: p["description"],
        )
        print()

    described = describe_methods(_registry(plugins))
    if as_json:
        print_json(described)
        return
    for method in described:
        results_console().print(Text.assemble((method["name"], "bold"), f": {method['summary']}"))
        parameter_table(method["parameters"])
    results_console().print(Text("Descriptor settings, which each protocol fills in", "bold"))
    parameter_table(describe_parameters(Extraction))


def datasets(plugins: Plugins = None, as_json: Json = False) -> None:
    """List the datasets and their protocols."""
    from harness.catalogue import describe_datasets
    from harness.locations import data_folder

    described = describe_datasets(_registry(plugins))
    if as_json:
        print_json(described)
        return
    _print_table(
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
    from harness.catalogue import describe_plugins
    from harness.registry import Registry

    described = describe_plugins(Registry(plugins or ()))
    if as_json:
        print_json(described)
        return
    _print_table(
        described,
        Plugin=lambda p: p["name"],
        From=lambda p: p["origin"],
        Provides=lambda p: (
            f"BROKEN: {p['error']}" if p["error"] else ", ".join(p["methods"] + p["datasets"])
        ),
    )


COMMANDS = (methods, datasets, plugins)


def _registry(files: Plugins) -> Any:
    from harness.registry import Registry

    registry = Registry(files or ())
    for plugin in registry.plugins:
        if plugin.error:
            notify(f"Warning: the plugin {plugin.name} did not load: {plugin.error}", "yellow")
    return registry


def _print_table(
    rows: Sequence[Mapping[str, Any]], **columns: Callable[[Mapping[str, Any]], str]
) -> None:
    from harness_leaderboard.terminal import plain_table

    if rows:
        cells = {heading: [cell(row) for row in rows] for heading, cell in columns.items()}
        results_console().print(plain_table(cells))
