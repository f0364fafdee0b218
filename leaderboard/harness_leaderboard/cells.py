"""The text of a leaderboard's cells, shared by its formats."""

from collections.abc import Mapping

from harness import Metric, Published, Run, format_value
from harness.stats import USUAL_METRICS
from harness.store import Board
from harness.text import format_bytes
from harness_leaderboard.costs import Cost
from harness_leaderboard.overall import Standing
from harness_leaderboard.overview import special_question, tested_on
from harness_leaderboard.published import Counterpart
from harness_leaderboard.ranking import Ranking, Row


def title(board: Board) -> str:
    return f"{board.dataset} ({board.copy}): {size(board)}{tested_on(board)}"


def size(board: Board) -> str:
    return (
        f"{len(board.labels)} images, {len(board.specimen_names)} specimens, "
        f"{len(board.classes)} classes, {len(board.folds)} fold{'s' * (len(board.folds) > 1)}"
    )


def seeds(row: Row) -> str:
    """How many there are, with the deviation of their scores. Seed 0 alone goes unsaid."""
    if row.seed_sd is not None:
        return f"{len(row.runs)} (± {measured(row.metric, row.seed_sd)})"
    return f"seed {row.run.spec.seed}" if row.run.spec.seed else ""


def pairs(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={format_value(value)}" for name, value in values.items())


def score(run: Run) -> str:
    return percent(run.score(), run.deviation)


def percent(mean: float | None, deviation: float | None = None) -> str:
    if mean is None:
        return ""
    return _spread(100 * mean, None if deviation is None else 100 * deviation)


def measured(metric: Metric, mean: float | None, deviation: float | None = None) -> str:
    """In percent if the metric is a share, and otherwise as it is."""
    if metric.is_share or mean is None:
        return percent(mean, deviation)
    return f"{mean:.3f}" if deviation is None else f"{mean:.3f} ± {deviation:.3f}"


def scaled(metric: Metric, value: float | None) -> float:
    """In the unit in which it is shown."""
    return (100 if metric.is_share else 1) * (value or 0)


def meaning(metric: Metric) -> str:
    lower = "" if metric.higher_is_better else " Lower is better."
    if not metric.summary:
        return f"{metric.title} is the metric {metric.name}.{lower}"
    return f"{metric.title} is {metric.summary[0].lower()}{metric.summary[1:].rstrip('.')}.{lower}"


def signed(points: float) -> str:
    return f"{round(points, 1) + 0.0:+.1f}"  # adding 0.0 turns -0.0 into 0.0


def rank(row: Row | Standing) -> str:
    if row.rank is None:
        return ""
    return f"{row.rank}{'=' * bool(row.tied_with_best and row.rank > 1)}"


def beats(standing: Standing) -> str:
    if standing.share is None:
        return ""
    return f"{standing.share:.0%} of {standing.rivals}"


def interval(metric: Metric, low: float | None, high: float | None) -> str:
    if low is None:
        return ""
    return f"{measured(metric, low)}{' to ' if low < 0 else '-'}{measured(metric, high)}"


def absent(standing: Standing, column: Ranking) -> str:
    """For an empty cell of the overview. Few methods are expected to take a special test."""
    if special_question(column):
        return "-"
    return "no views" if standing.joins_views and not column.board.has_views else "not run"


def unranked(row: Row) -> str:
    """Why it has no rank."""
    if row.run.status != "complete":
        return row.run.status
    return "per specimen only" if row.run.joins_views else f"no {row.metric.name}"


def figure(paper: Published) -> str:
    return _spread(paper.score, paper.deviation)


def counterpart(against: Counterpart | None) -> str:
    if against is None:
        return ""
    if against.match == "not comparable":
        return "n/c"
    return figure(against.figure) if against.match == "same" else f"({figure(against.figure)})"


def gap(against: Counterpart | None) -> str:
    return "" if against is None or against.difference is None else signed(against.difference)


def verdict(against: Counterpart | None) -> str:
    """The published figure in a sentence."""
    if against is None:
        return ""
    why, cited = ", ".join(against.caveats), f"{figure(against.figure)}, {against.figure.source}"
    return {
        "same": f"{cited}. Same data and protocol: this run is {gap(against)} from it.",
        "indicative": f"{cited}. Only indicative: {why}.",
        "not comparable": f"Not comparable with {against.figure.source}: {why}.",
    }[against.match]


def notes(run: Run) -> list[str]:
    progress = f"{run.status}: {len(run.folds)} of {len(run.board.folds)} folds done"
    holding = {
        progress: run.status != "complete",
        "other descriptors": run.spec.overrides_descriptors,
    }
    return [*(note for note, holds in holding.items() if holds), *run.spec.marks]


def row_notes(row: Row, *, among_own: bool) -> list[str]:
    """A reference run is pointed out only among the user's own."""
    holding = {
        f"files {row.files[:6]}": bool(row.files),
        "outdated": row.outdated,
        "reference": row.reference and among_own,
    }
    return notes(row.run) + [note for note, holds in holding.items() if holds]


def time(cost: Cost | None) -> str:
    return str(cost or "")


def memory(peak_bytes: int | None) -> str:
    return format_bytes(peak_bytes) if peak_bytes else ""


def footnotes(ranking: Ranking) -> list[str]:
    """What a reader must know of the whole board, and the methods that it lacks."""
    against = [row.counterpart for row in ranking.rows if row.counterpart]
    cited: dict[str, set[str]] = {}
    shown = [one.figure for one in against if one.match != "not comparable"]
    for paper in [*shown, *filter(None, ranking.not_run.values())]:
        cited.setdefault(paper.source, set()).add(paper.method)
    sources = [
        f"{source} ({', '.join(sorted(methods))})" if len(cited) > 1 else source
        for source, methods in sorted(cited.items())
    ]
    absent = [
        f"{method} (published: {figure(paper)})" if paper else method
        for method, paper in ranking.not_run.items()
    ]

    def caveats(match: str) -> str:
        return ", ".join(sorted({c for one in against if one.match == match for c in one.caveats}))

    copies = ranking.board.crossing_copies
    parts = {
        "Test images with a copy among the published training images": str(copies or ""),
        "Control": _control(ranking),
        "Published": "; ".join(sources),
        "A figure in brackets is only indicative": caveats("indicative"),
        "n/c is not comparable with the published figure": caveats("not comparable"),
        "Not run": ", ".join(absent),
    }
    notes = [f"{heading}: {text}." for heading, text in parts.items() if text]
    return [*metric_notes(ranking), *(ranking.board.remarks or ()), *notes]


def metric_notes(ranking: Ranking) -> list[str]:
    """What a reader of an unusual metric must know."""
    metric, is_open = ranking.measure, ranking.board.withholds_taxa
    is_protocols = any(row.run.spec.metric == metric.name for row in ranking.rows)
    beside = f"{meaning(USUAL_METRICS['flagged'])} The accuracies are of the trained taxa alone."
    holding = {
        meaning(metric): is_open or not is_protocols,
        beside: is_open,
        "A method that joins views has no answer for a single image. To rank it beside the others, "
        "rank by specimen_accuracy.": any(not r.run.is_measured_by(metric) for r in ranking.rows),
    }
    return [note for note, holds in holding.items() if holds]


def _control(ranking: Ranking) -> str:
    """The best score from the background alone, beside that of always naming the largest class."""
    controls = [row for row in ranking.rows if row.rank and row.is_control]
    if not controls or ranking.metric not in ("accuracy", "balanced_accuracy", "specimen_accuracy"):
        return ""
    chance = ranking.board.chance(ranking.metric)
    return (
        f"the background alone scores {percent(controls[0].score)}, and chance is "
        f"{percent(chance)}. A figure well above chance means that the classes were photographed "
        "differently, so part of any score here may not come from the specimens"
    )


def _spread(mean: float, deviation: float | None) -> str:
    return f"{mean:.1f}" if deviation is None else f"{mean:.1f} ± {deviation:.1f}"
