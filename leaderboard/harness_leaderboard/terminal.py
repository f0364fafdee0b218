"""Leaderboards and runs on a terminal."""

from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.parameters import format_value
from harness.store.records import Run
from harness_leaderboard import cells
from harness_leaderboard.ranking import Ranking

_WRAPPED = ("Method", "Notes", "Chosen", "Description", "Takes", "Provides", "Protocols")


def plain_table(columns: Mapping[str, Sequence[str]]) -> Table:
    """Cells are text, never markup. Long ones wrap; figures are never cut."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for heading in columns:
        table.add_column(heading, no_wrap=heading not in _WRAPPED, overflow="fold")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*map(Text, row))
    return table


def print_rankings(rankings: Sequence[Ranking], console: Console) -> None:
    for ranking in rankings:
        columns, title = cells.columns(ranking), cells.title(ranking.board)
        if len(set(columns["Protocol"])) == 1:
            title += f"; protocol {columns.pop('Protocol')[0]}"
        console.print(Text(title, "bold"))
        console.print(plain_table(columns))
        if sources := cells.sources(ranking):
            console.print(Text(sources, "dim"))
        console.print()
    console.print(Text(cells.LEGEND, "dim"))


def print_runs(runs: Sequence[Run], console: Console) -> None:
    """The runs of one command, which share a board and a protocol."""
    columns = {
        "Method": [cells.label(run) for run in runs],
        cells.METRIC_NAMES[runs[0].spec.metric]: [cells.score(run) for run in runs],
        "Published": [cells.published(run) for run in runs],
        "Run": [run.id[:8] for run in runs],
        "Notes": [", ".join(cells.notes(run) + ["already stored"] * run.cached) for run in runs],
    }
    console.print(Text(f"{cells.title(runs[0].board)}; protocol {runs[0].spec.protocol}", "bold"))
    console.print(plain_table({name: column for name, column in columns.items() if any(column)}))


def print_run(run: Run, console: Console) -> None:
    """Everything that is stored about one run."""
    print_runs([run], console)
    console.print(Text(f"\nParameters: {_pairs(run.spec.params)} seed={run.spec.seed}"))
    console.print(Text(f"Version: {run.spec.method_version}\n"))
    if run.folds:
        folds = {
            "Fold": [str(fold.fold) for fold in run.folds],
            "Score": [f"{100 * score:.1f}" for score in run.fold_scores()],
            "Time": [cells.duration(fold.seconds) for fold in run.folds],
            "Memory": [f"{fold.peak_bytes / 1e9:.2f} GB" for fold in run.folds],
            "Chosen": [_pairs(fold.choices) for fold in run.folds],
        }
        console.print(plain_table(folds), "")
        console.print(plain_table(_stage_columns(run)), "")
        made = run.folds[-1].provenance
        machine = f"{made['cpu']}, {made['system']}, {made['threads']} threads"
        console.print(
            Text(f"Plugin: {made['plugin']}\nMachine: {machine}\n{_pairs(made['versions'])}")
        )
    for fold, error in run.errors.items():
        console.print(Text(f"Fold {fold} failed:\n{error}"), soft_wrap=True)


def _stage_columns(run: Run) -> dict[str, list[str]]:
    names = list(dict.fromkeys(stage.name for fold in run.folds for stage in fold.stages))
    columns = {"Stage": names}
    for fold in run.folds:
        shown = {s.name: "cached" if s.cached else cells.duration(s.seconds) for s in fold.stages}
        columns[f"Fold {fold.fold}"] = [shown.get(name, "") for name in names]
    return columns


def _pairs(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={format_value(value)}" for name, value in values.items())
