"""Tables on a terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from harness import Registry, Run
from harness.stats import USUAL_METRICS
from harness.text import printable
from harness_leaderboard import cells
from harness_leaderboard.published import Papers
from harness_leaderboard.ranking import Row, by_setting
from harness_leaderboard.results import Results
from harness_leaderboard.scoring import Scoring, with_scores
from harness_leaderboard.tables import Column, Table, filled, published_column, text_column

_WRAPPED = (
    *("Method", "Notes", "Chosen", "Figures", "Source", "Class", "Taken for", "Run"),
    "What it is",
)
_KEYS = ("Method", "Dataset", "Stage", "Fold")
_WRAP_AT = 24
_STYLES = {"plain": "", "tied": "bold", "faint": "dim", "warning": "yellow", "failed": "bold red"}


def say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(printable(text), style))


def print_columns(columns: Sequence[Column], console: Console) -> None:
    for number, part in enumerate(_parts(columns, console.width)):
        if number:
            console.print()
        console.print(_rich_table(part))


def print_tables(tables: Sequence[Table], legend: str, console: Console) -> None:
    for table in tables:
        say(console, table.title, "bold")
        if table.lead:
            say(console, table.lead)
        print_columns(table.columns, console)
        for note in table.notes:
            say(console, note, "dim")
        console.print()
    if legend:
        say(console, legend, "dim")


def print_runs(
    runs: Sequence[Run], console: Console, registry: Registry, results: Results | None = None
) -> None:
    """Print the table with which `harness run` ends.

    Args:
        runs: runs that share a board and a protocol.
        console: a Rich console.
        registry: the plugins, which tell the published figures.
        results: where the runs are stored. Beside a run that joins views, the others' are pooled.
    """
    papers, rows = Papers(registry), [Row(r, False, repeats=more) for r, *more in by_setting(runs)]
    against = [papers.counterpart(*row.runs) if row.run.spec.published else None for row in rows]
    stored = (["already stored"] if all(run.cached for run in row.runs) else [] for row in rows)
    notes = (", ".join(cells.notes(row.run) + more) for row, more in zip(rows, stored, strict=True))
    board = runs[0].board
    names = [*dict.fromkeys(run.spec.metric for run in runs)]
    names += ["flagged", "accuracy"] * board.withholds_taxa

    def column(name: str) -> Column:
        scoring = Scoring(USUAL_METRICS[name], with_scores(results or Results(), board))
        scored = (replace(row, scoring=scoring) for row in rows)
        texts = (cells.percent(row.score, row.deviation) for row in scored)
        return text_column(scoring.metric.title, texts, numeric=True)

    columns = [
        text_column("Method", (row.label for row in rows)),
        *map(column, names),
        text_column("Seeds", map(cells.seeds, rows), numeric=True),
        published_column("Published", map(cells.counterpart, against)),
        text_column("Run", (" ".join(run.id[:8] for run in row.runs) for row in rows)),
        text_column("Notes", notes),
    ]
    say(console, f"{cells.title(runs[0].board)}; protocol {runs[0].spec.protocol}", "bold")
    print_columns(filled(columns), console)
    if caveats := sorted({caveat for one in against if one for caveat in one.caveats}):
        say(console, f"Not quite like the published figure: {', '.join(caveats)}.", "dim")


def _rich_table(columns: Sequence[Column]) -> RichTable:
    table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for column in columns:
        table.add_column(
            _text(column.heading),
            justify="right" if column.numeric else "left",
            no_wrap=column.heading not in _WRAPPED,
            overflow="fold",
        )
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*(_text(cell.text, _STYLES[cell.tone]) for cell in row))
    return table


def _text(text: str, style: str = "") -> Text:
    return Text("\n".join(map(printable, text.split("\n"))), style)


def _parts(columns: Sequence[Column], width: int) -> Iterator[list[Column]]:
    """Columns that do not fit go on in another table, beside the names again."""
    key = [column for column in columns if column.heading in _KEYS][:1]
    part: list[Column] = []
    for column in columns:
        if len(part) > 1 and sum(_least_width(c) + 2 for c in [*part, column]) - 2 > width:
            yield part
            part = list(key)
        part.append(column)
    yield part


def _least_width(column: Column) -> int:
    texts = [*column.heading.split("\n"), *(cell.text for cell in column.cells)]
    widest = max(cell_len(printable(text)) for text in texts)
    return min(widest, _WRAP_AT) if column.heading in _WRAPPED else widest
