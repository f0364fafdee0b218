"""The text of a leaderboard's cells, shared by its formats."""

from harness.parameters import format_value
from harness.store.records import Board, Run
from harness_leaderboard.ranking import Ranking, Row

METRIC_NAMES = {"accuracy": "Accuracy", "balanced_accuracy": "Class mean"}
LEGEND = (
    "Scores are percent, mean ± deviation over folds. The interval is 95%, over specimens. "
    "= marks a tie with the best. Time counts cached stages at their first cost."
)


def title(board: Board) -> str:
    return (
        f"{board.dataset} ({board.copy}): {len(board.labels)} images, "
        f"{len(board.specimen_names)} specimens, {len(board.classes)} classes, "
        f"{len(board.folds)} fold{'s' * (len(board.folds) > 1)}"
    )


def columns(ranking: Ranking) -> dict[str, list[str]]:
    """Each heading with its cells. A column with nothing in it is left out."""
    rows = ranking.rows
    table = {
        "#": [_rank(row) for row in rows],
        "Method": [label(row.run) for row in rows],
        "Protocol": [row.run.spec.protocol for row in rows],
        METRIC_NAMES[ranking.metric]: [score(row.run) for row in rows],
        "Interval": [_interval(row) for row in rows],
        "Published": [published(row.run) for row in rows],
        "Time": [duration(sum(fold.uncached_seconds for fold in row.run.folds)) for row in rows],
        "Run": [row.run.id[:8] for row in rows],
        "Notes": [", ".join(notes(row.run) + ["outdated"] * row.outdated) for row in rows],
    }
    return {heading: cells for heading, cells in table.items() if any(cells)}


def label(run: Run) -> str:
    """The method, with whatever differs from its defaults."""
    spec = run.spec
    changes = [f"{name}={format_value(spec.params[name])}" for name in spec.changed]
    return " ".join([spec.method, *changes, *[f"seed={spec.seed}"] * (spec.seed != 0)])


def score(run: Run) -> str:
    mean, deviation = run.score(), run.deviation
    return (
        "" if mean is None else _spread(100 * mean, None if deviation is None else 100 * deviation)
    )


def published(run: Run) -> str:
    figure = run.spec.published
    return _spread(figure["score"], figure["deviation"]) if figure else ""


def notes(run: Run) -> list[str]:
    progress = f"{run.status}: {len(run.folds)} of {len(run.board.folds)} folds done"
    return [progress] * (run.status != "complete") + [
        "other descriptors"
    ] * run.spec.overrides_descriptors


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def sources(ranking: Ranking) -> str:
    cited = {figure["source"] for row in ranking.rows if (figure := row.run.spec.published)}
    return f"Published: {'; '.join(sorted(cited))}." if cited else ""


def _rank(row: Row) -> str:
    return (
        "" if row.rank is None else f"{row.rank}{'=' * bool(row.tied_with_best and row.rank > 1)}"
    )


def _interval(row: Row) -> str:
    if row.ci_low is None or row.ci_high is None:
        return ""
    return f"{100 * row.ci_low:.1f}-{100 * row.ci_high:.1f}"


def _spread(mean: float, deviation: float | None) -> str:
    return f"{mean:.1f}" if deviation is None else f"{mean:.1f} ± {deviation:.1f}"
