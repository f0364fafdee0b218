"""`harness new ...` and `harness check`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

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
    _tell_next_steps(harness.new_plugin("method", name, folder), name, f"--method {name}")


@app.command()
def coder(name: Name, folder: Folder = None) -> None:
    """Write a package with a coder, which any bag-of-words method can use."""
    written = harness.new_plugin("coder", name, folder)
    _tell_next_steps(written, name, f"--method llc --set coder=llc,{name}")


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
        line = Text.assemble(
            (f"{each.status:8}", style), each.name, f": {each.message}" * bool(each.message)
        )
        results_console().print(line, soft_wrap=True)
    if any(each.status == "failed" for each in checks):
        raise Exit(1)


def _tell_next_steps(folder: Path, name: str, run: str) -> None:
    print(f"Wrote {folder}")
    install = shlex.join(["pip", "install", "-e", str(folder)])
    notify(f"Next:\n  {install}\n  harness check {name}\n  harness run {run} --dataset demo")
