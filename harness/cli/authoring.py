"""`harness new ...` and `harness check`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from rich.text import Text
from typer import Argument, Exit, Option, Typer

import harness
from harness.cli.options import Json, Plugins, Settings, Timeout
from harness.cli.output import messages, notify, print_json, results_console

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
