"""What `harness show` and `harness compare` print."""

from typing import Any

from rich.console import Console
from rich.text import Text

from harness.methods.registry import Registry
from harness.store.records import Run
from harness.store.repeating import placeholders
from harness_leaderboard import cells, facts
from harness_leaderboard.comparison import Comparison
from harness_leaderboard.meanings import REFERENCE_TIMES
from harness_leaderboard.measures import METRIC_NAMES, run_details, telling_metrics
from harness_leaderboard.published import Papers
from harness_leaderboard.results import Results
from harness_leaderboard.tables import Column, filled, text_column
from harness_leaderboard.terminal import print_columns, say
from harness_leaderboard.versions import outdated_ids

_CLASSES_SHOWN = 10


def print_run(run: Run, console: Console, results: Results, registry: Registry) -> None:
    """Everything that is stored about one run, and what follows from it."""
    details = run_details(run, results)
    notes = cells.notes(run)
    if outdated_ids([run], {}, registry):
        notes.append("outdated")
    say(console, cells.label(run) + (f" ({', '.join(notes)})" if notes else ""), "bold")
    say(console, f"{cells.title(run.board)}; protocol {run.spec.protocol}")
    for sentence in facts.mark_sentences(run):
        say(console, sentence)
    if verdict := cells.verdict(Papers(registry).counterpart(run)):
        say(console, f"Published: {verdict}")
    if run.folds:
        tables = [_metric_columns(run, details), facts.fold_columns(run), facts.stage_columns(run)]
        for columns in filter(None, [*tables, *_class_tables(details)]):
            console.print()
            print_columns(columns, console)
    console.print()
    if details["calibration"]:
        say(console, f"Calibration: {facts.calibration_sentence(details['calibration'])}")
    say(console, f"Parameters: {cells.pairs({**run.spec.params, 'seed': run.spec.seed})}")
    for name, text in facts.provenance(run).items():
        say(console, f"{name}: {text}")
    console.print(Text(f"Repeat: {cells.printable(details['command'])}"), soft_wrap=True)
    if explained := placeholders(details["command"]):
        say(console, explained, "dim")
    if details["reference"]:
        say(console, REFERENCE_TIMES, "dim")
    for fold, error in run.errors.items():
        lines = [f"Fold {fold} failed:", *error.splitlines()]
        console.print(Text("\n".join(map(cells.printable, lines))), soft_wrap=True)


def print_comparison(comparison: Comparison, console: Console) -> None:
    runs = [comparison.first, comparison.second]
    say(console, cells.title(comparison.first.board), "bold")
    scores = (cells.percent(run.score(comparison.metric)) for run in runs)
    columns = [
        text_column("", "AB"),
        text_column("Method", map(cells.label, runs)),
        text_column("Protocol", (run.spec.protocol for run in runs)),
        text_column(METRIC_NAMES[comparison.metric], scores, numeric=True),
        text_column("Run", (run.id[:8] for run in runs)),
        text_column("Notes", (", ".join(cells.notes(run)) for run in runs)),
    ]
    print_columns(filled(columns), console)
    console.print()
    for sentence, style in zip(_findings(comparison), ("bold", "", ""), strict=True):
        say(console, sentence, style)
    differing = [entry for entry in comparison.classes if entry.share]
    if shown := differing[:_CLASSES_SHOWN]:
        console.print()
        shares = (f"{100 * entry.share:+.2f}" for entry in shown)
        columns = [
            text_column("Class", (entry.name for entry in shown)),
            text_column("Recall A", (cells.percent(e.first) for e in shown), numeric=True),
            text_column("Recall B", (cells.percent(e.second) for e in shown), numeric=True),
            text_column("Points of A - B", shares, numeric=True),
        ]
        print_columns(columns, console)
    if rest := differing[_CLASSES_SHOWN:]:
        points = 100 * sum(entry.share for entry in rest)
        say(console, f"{len(rest)} more, {points:+.2f} points together. --json lists all.", "dim")


def _findings(comparison: Comparison) -> list[str]:
    lead, low, high = (
        cells.signed(100 * value)
        for value in (comparison.difference, comparison.ci_low, comparison.ci_high)
    )
    p = "p < 0.0001" if comparison.p_value < 1e-4 else f"p = {comparison.p_value:.2g}"
    winner = "A" if comparison.difference > 0 else "B"
    outcome = f"{winner} is better" if comparison.different else "The test cannot tell them apart"
    return [
        f"A - B = {lead} points, 95% interval {low} to {high}, {p}. {outcome}.",
        f"Of {comparison.n_specimens} tested specimens, A does better on "
        f"{comparison.first_better} and B on {comparison.second_better}.",
        "This tests one pair. The leaderboard corrects for all its rows, so it finds more ties.",
    ]


def _metric_columns(run: Run, details: dict[str, Any]) -> list[Column]:
    names = telling_metrics(run.board)
    scores = (cells.percent(details[name], details[f"{name}_deviation"]) for name in names)
    interval = cells.interval(details["ci_low"], details["ci_high"])
    return filled(
        [
            text_column("Metric", (METRIC_NAMES[name] for name in names)),
            text_column("Score", scores, numeric=True),
            text_column("95% interval", (interval * (name == run.spec.metric) for name in names)),
        ]
    )


def _class_tables(details: dict[str, Any]) -> list[list[Column]]:
    recall, confused = details["recall"], details["confused"]
    weakest = sorted(recall, key=recall.__getitem__)[:_CLASSES_SHOWN]
    heading = "Recall" if len(weakest) == len(recall) else "Lowest recall"
    recalls = [
        text_column("Class", weakest),
        text_column(heading, (cells.percent(recall[name]) for name in weakest), numeric=True),
    ]
    mistakes = [
        text_column("Class", (pair["truth"] for pair in confused)),
        text_column("Taken for", (pair["predicted"] for pair in confused)),
        text_column("Tests", (f"{p['count']} of {p['of']}" for p in confused), numeric=True),
    ]
    return [recalls, filled(mistakes)]
