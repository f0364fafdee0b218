"""A leaderboard as tables of plain text, which each format then escapes in its own way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from harness_leaderboard import cells
from harness_leaderboard.leaderboard import Leaderboard
from harness_leaderboard.measures import METRIC_NAMES, metrics, telling_metrics
from harness_leaderboard.overview import board_names, is_variant, overview, overview_notes
from harness_leaderboard.published import PaperTable
from harness_leaderboard.ranking import Ranking, Row

Tone = Literal["plain", "tied", "faint", "warning", "failed"]

LEGEND = (
    "Scores are percent, mean ± deviation over folds. The interval is 95%, over specimens. "
    "Bold, or = beside the rank, marks a tie with the best (paired test, Holm-corrected). "
    "Tried counts a method's settings that were scored on these test images."
)
GAP = "Gap is the score less the published figure."
TIMES = "Time is over all folds, and counts cached stages at their first cost."
REFERENCE_TIMES = (
    "The times of reference runs are only indicative: they were taken on another machine, "
    "which other work shared."
)
OVERVIEW_NOTE = (
    "Scores are percent. Each cell is the method at its defaults, or where marked * the best of "
    "its other settings. Columns differ in data and protocol, so compare down a column only."
)
PUBLISHED_ONLY_NOTE = (
    "These are the papers' figures. No run here has the full dataset under that protocol."
)


class Cell(NamedTuple):
    text: str
    tone: Tone = "plain"


class Column(NamedTuple):
    heading: str
    cells: list[Cell]
    numeric: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[Column]
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def leaderboard_tables(
    board: Leaderboard, *, overview_only: bool = False, all_metrics: bool = False
) -> list[Table]:
    """The overview if there are several boards, each board, and the unmeasured figures."""
    tables = []
    if len(board.rankings) > 1 or (board.rankings and overview_only):
        tables.append(_overview_table(board.rankings))
    if overview_only:
        return tables
    among_own = not all(row.reference for row in board.rows)
    tables += [_board_table(ranking, board, all_metrics, among_own) for ranking in board.rankings]
    if board.published_only and (board.rankings or board.dataset):
        tables.append(_published_table(board.published_only))
    return tables


def legend(board: Leaderboard, *, overview_only: bool = False) -> str:
    if overview_only or not board.rankings:
        return ""
    gaps = [GAP] * any(cells.gap(row.counterpart) for row in board.rows)
    shipped = [REFERENCE_TIMES] * any(row.reference for row in board.rows)
    return " ".join([LEGEND, *gaps, TIMES, *shipped])


def text_column(heading: str, texts: Iterable[str], *, numeric: bool = False) -> Column:
    return Column(heading, [Cell(text) for text in texts], numeric)


def filled(columns: Iterable[Column]) -> list[Column]:
    """A column with nothing in it is left out."""
    return [column for column in columns if any(cell.text for cell in column.cells)]


def published_column(heading: str, texts: Iterable[str]) -> Column:
    return Column(heading, [Cell(t, "plain" if t[:1].isdigit() else "faint") for t in texts], True)


def _board_table(ranking: Ranking, board: Leaderboard, all_metrics: bool, among_own: bool) -> Table:
    rows, runs = ranking.rows, [row.run for row in ranking.rows]
    title, protocols = cells.title(ranking.board), ranking.protocols

    def numbers(heading: str, texts: Iterable[str]) -> Column:
        return text_column(heading, texts, numeric=True)

    notes = [", ".join(cells.row_notes(row, among_own=among_own)) for row in rows]
    columns = [
        text_column("#", map(cells.rank, rows)),
        Column("Method", [Cell(cells.label(row.run), _tone(row)) for row in rows]),
        text_column("Protocol", (run.spec.protocol * (len(protocols) > 1) for run in runs)),
        Column(
            METRIC_NAMES[ranking.metric], [Cell(cells.score(r.run), _tone(r)) for r in rows], True
        ),
        numbers("Interval", (cells.interval(row.ci_low, row.ci_high) for row in rows)),
        *(_other_metrics(ranking, board) if all_metrics else []),
        published_column("Published", (cells.counterpart(row.counterpart) for row in rows)),
        numbers("Gap", (cells.gap(row.counterpart) for row in rows)),
        numbers("Tried", (str(row.settings_tried) for row in rows)),
        numbers("Time", map(cells.time, runs)),
        numbers("Memory", (cells.memory(run.peak_bytes) for run in runs)),
        text_column("Run", (run.id[:8] for run in runs)),
        Column("Notes", [Cell(note, _note_tone(r)) for note, r in zip(notes, rows, strict=True)]),
    ]
    if len(protocols) == 1:
        title += f"; protocol {protocols[0]}"
    return Table(title, filled(columns), cells.footnotes(ranking))


def _other_metrics(ranking: Ranking, board: Leaderboard) -> list[Column]:
    measured = [metrics(row.run, board.results) for row in ranking.rows]
    return [
        text_column(
            METRIC_NAMES[name],
            (cells.percent(values[name], values[f"{name}_deviation"]) for values in measured),
            numeric=True,
        )
        for name in telling_metrics(ranking.board)
        if name != ranking.metric
    ]


def _overview_table(ranked: Sequence[Ranking]) -> Table:
    by_method = overview(ranked)
    columns = [text_column("Method", by_method)]
    for number, (name, detail) in enumerate(board_names(ranked)):
        entries = [_overview_cell(rows[number]) for rows in by_method.values()]
        columns.append(Column(f"{name}\n{detail}", entries))
    return Table("Overview", columns, [OVERVIEW_NOTE, "= marks the best and its ties."])


def _overview_cell(row: Row | None) -> Cell:
    if row is None:
        return Cell("not run", "faint")
    if row.rank is None:
        return Cell(row.run.status, _note_tone(row))
    text = cells.percent(row.run.score()) + ("*" if is_variant(row) else "")
    if row.tied_with_best:
        text += " ="
    notes = ", ".join(overview_notes(row))
    return Cell(f"{text} ({notes})" if notes else text, _tone(row))


def _published_table(papers: Sequence[PaperTable]) -> Table:
    figures = ("; ".join(f"{f.method} {cells.figure(f)}" for f in p.figures) for p in papers)
    sources = ("; ".join(dict.fromkeys(f.source for f in paper.figures)) for paper in papers)
    columns = [
        text_column("Dataset", (paper.dataset for paper in papers)),
        text_column("Protocol", (paper.protocol for paper in papers)),
        text_column("Figures", figures),
        text_column("Source", sources),
    ]
    return Table("Published figures only", columns, [PUBLISHED_ONLY_NOTE])


def _tone(row: Row) -> Tone:
    if row.rank is None:
        return "faint"
    return "tied" if row.tied_with_best else "plain"


def _note_tone(row: Row) -> Tone:
    if row.run.status == "failed":
        return "failed"
    return "warning" if row.rank is None or row.outdated else "plain"
