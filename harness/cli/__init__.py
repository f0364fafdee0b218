"""The `harness` command: thin wrappers over the Python API.

Commands import what they need when they run, so that `--help` is instant.
"""

import io
import sys
import warnings
from typing import Annotated

import typer

from harness.cli import cache, data, listings, results, run, transfer
from harness.cli.output import notify, show_warning
from harness.errors import HarnessError, HarnessWarning

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (run.run, *results.COMMANDS, *listings.COMMANDS):
    app.command()(command)
app.add_typer(data.app, name="data")
app.add_typer(transfer.app, name="results")
app.add_typer(cache.app, name="cache")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"harness {version('specimen-harness')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Benchmark image classifiers on folds that never split a specimen.

    Try: harness run --method ldc --dataset demo
    """


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
        if sys.stdout.encoding == "ascii":  # the C locale, which says nothing about the terminal
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("always", HarnessWarning)
        warnings.showwarning = show_warning
        try:
            app(arguments, prog_name="harness")
        except HarnessError as error:
            notify(f"Error: {error}", "red")
            sys.exit(2)
