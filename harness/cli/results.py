"""Commands that read the store."""

import io
import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Argument, Option

from harness.cli.options import Db, Json, Plugins
from harness.cli.output import notify, print_json, results_console
from harness.errors import HarnessError


class Format(StrEnum):
    table = "table"
    json = "json"


def leaderboard(
    dataset: Annotated[str | None, Option(metavar="NAME", help="Only this dataset.")] = None,
    format: Annotated[Format, Option(help="How to write it.")] = Format.table,
    output: Annotated[Path | None, Option(metavar="FILE", help="Write to a file.")] = None,
    plugins: Plugins = None,
    db: Db = None,
) -> None:
    """Rank the stored runs."""
    from harness.registry import Registry, method_version
    from harness.store.results import Store
    from harness_leaderboard import rankings
    from harness_leaderboard.terminal import print_rankings

    store, registry = Store(db), Registry(plugins or ())
    versions = {method.name: method_version(method) for method in registry.methods}
    ranked = rankings(store.runs(dataset), versions)
    if not ranked:
        name = registry.dataset(dataset).name if dataset else "demo"
        scope = f" on {name}" if dataset else ""
        notify(f"No runs{scope} in {store.path}. Try: harness run --method ldc --dataset {name}")
    text = io.StringIO() if output else None
    if format == Format.json:
        rows = [row.summary() for ranking in ranked for row in ranking.rows]
        print(json.dumps(rows, indent=2), file=text)
    elif ranked:
        print_rankings(ranked, Console(file=text, width=160) if text else results_console())
    if output and text:
        if output.exists() and store.path.exists() and output.samefile(store.path):
            raise HarnessError(f"{output} is the results database. Name another --output.")
        try:
            output.write_text(text.getvalue(), encoding="utf-8")
        except OSError as error:
            raise HarnessError(f"Cannot write {output}: {error.strerror}.") from error


def show(
    run: Annotated[str, Argument(metavar="RUN", help="A run's id, or the start of it.")],
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Show a run's folds, stages and provenance."""
    from harness.store.results import Store
    from harness_leaderboard.terminal import print_run

    found = Store(db).find(run)
    if as_json:
        print_json(found.details())
    else:
        print_run(found, results_console())
