"""All that is said of one run, in `harness show` and on the page alike."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from rich.console import Console
from rich.text import Text

from harness import Registry, Run, format_value, tuned_values
from harness.stats import USUAL_METRICS, intervals
from harness.store import MARKS, tally
from harness.text import format_seconds, printable
from harness_leaderboard import cells
from harness_leaderboard.measures import (
    calibration,
    confusion_matrix,
    fold_metrics,
    most_confused,
    summarised,
    telling_metrics,
)
from harness_leaderboard.published import Papers
from harness_leaderboard.ranking import outdated_ids
from harness_leaderboard.results import Results
from harness_leaderboard.tables import REFERENCE_TIMES, Column, filled, text_column
from harness_leaderboard.terminal import print_columns, say

_CLASSES_SHOWN = 10
_DESCRIBED = {"plugin", "cpu", "system", "threads", "versions", "work", "pieces", "cpu_seconds"}
_PLACEHOLDERS = {
    "PATH": "the folder or manifest of the images",
    "OTHER": "the folder or manifest of the test images",
    "SCORES.csv": "the table of scores",
    "MODEL": "the model file to write",
    "TABLE": "a table of added specimens",
}


def run_details(
    run: Run, results: Results | None = None, *, registry: Registry | None = None
) -> dict[str, Any]:
    """Gather all that is known of a run.

    Args:
        run, results, registry: as for `metrics`.

    Returns:
        What `harness show --json` prints.
    """
    results = results or Results()
    details, further = run.details(), registry.metrics if registry else []
    by_fold = fold_metrics(run, results, (each for each in further if each.name not in details))
    for position, fold in enumerate(details["folds"]):
        fold |= {name: values[position] if values else None for name, values in by_fold.items()}
        if run.seconds is None:
            fold |= {"seconds": None, "peak_bytes": None}
    low, high = intervals(tally([run]))[0] if run.status == "complete" else (None, None)
    matrix, names = confusion_matrix(run), run.board.classes
    tests = matrix.sum(axis=1).tolist()
    return {
        **details,
        **summarised(by_fold),
        "ci_low": low,
        "ci_high": high,
        "reference": results.is_reference(run),
        "recall": {name: int(matrix[n, n]) / tests[n] for n, name in enumerate(names) if tests[n]},
        "confused": [
            {"truth": names[truth], "predicted": names[answer], "count": count, "of": tests[truth]}
            for truth, answer, count in most_confused(matrix)
        ],
        "calibration": calibration(run, results),
        "command": repeat_command(run),
    }


def print_run(run: Run, console: Console, results: Results, registry: Registry) -> None:
    """Print all that is stored about a run and what follows from it, as `harness show` does.

    Args:
        run: a stored run.
        console: a Rich console.
        results: where its scores are.
        registry: the plugins, which tell the current versions and the published figures.
    """
    details = run_details(run, results, registry=registry)
    notes = cells.notes(run)
    if outdated_ids([run], {}, registry):
        notes.append("outdated")
    say(console, run.label + (f" ({', '.join(notes)})" if notes else ""), "bold")
    say(console, f"{cells.title(run.board)}; protocol {run.spec.protocol}")
    for sentence in (*mark_sentences(run), *(run.board.remarks or ())):
        say(console, sentence)
    if verdict := cells.verdict(Papers(registry).counterpart(run)):
        say(console, f"Published: {verdict}")
    if run.folds:
        tables = [_metric_columns(run, details, registry), fold_columns(run), stage_columns(run)]
        for columns in filter(None, [*tables, *_class_tables(details)]):
            console.print()
            print_columns(columns, console)
    console.print()
    if details["calibration"]:
        say(console, f"Calibration: {calibration_sentence(details['calibration'])}")
    say(console, f"Parameters: {cells.pairs({**run.spec.params, 'seed': run.spec.seed})}")
    for name, text in provenance(run).items():
        say(console, f"{name}: {text}")
    console.print(Text(f"Repeat: {printable(details['command'])}"), soft_wrap=True)
    if explained := placeholders(details["command"]):
        say(console, explained, "dim")
    if details["reference"]:
        say(console, REFERENCE_TIMES, "dim")
    for fold, error in run.errors.items():
        lines = [f"Fold {fold} failed:", *error.splitlines()]
        console.print(Text("\n".join(map(printable, lines))), soft_wrap=True)


def _metric_columns(run: Run, details: dict[str, Any], registry: Registry) -> list[Column]:
    known = (n.removesuffix("_deviation") for n in details if n.endswith("_deviation"))
    shown = telling_metrics(
        run.board, registry.metrics, (n for n in known if details[n] is not None)
    )
    own = USUAL_METRICS[run.spec.metric]
    shown = shown if own in shown else [own, *shown]
    scores = (cells.measured(m, details[m.name], details[f"{m.name}_deviation"]) for m in shown)
    interval = cells.interval(own, details["ci_low"], details["ci_high"])
    return filled(
        [
            text_column("Metric", (metric.title for metric in shown)),
            text_column("Score", scores, numeric=True),
            text_column("95% interval", (interval * (metric is own) for metric in shown)),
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


def provenance(run: Run) -> dict[str, str]:
    """Folds may have run on different machines, and may not say."""
    records = [fold.provenance for fold in run.folds]
    facts = {
        "Run": run.id,
        "Version": run.spec.method_version,
        "Plugin": _distinct(str(made.get("plugin") or "") for made in records),
        "Machine": _distinct(map(_machine, records)),
        "Libraries": _distinct(cells.pairs(made.get("versions") or {}) for made in records),
        "Finished": run.finished,
    }
    for name in sorted({name for made in records for name in made} - _DESCRIBED):
        facts[name.capitalize()] = _distinct(str(made.get(name) or "") for made in records)
    return {name: text for name, text in facts.items() if text}


def mark_sentences(run: Run) -> list[str]:
    return [f"{mark.capitalize()}. {MARKS.get(mark, '')}".strip() for mark in run.spec.marks]


def calibration_sentence(calibration: Mapping[str, Any]) -> str:
    source = "the method's own probabilities"
    if calibration["is_fitted"]:
        source = "a softmax of the scores, with one temperature fitted to other test specimens"
    return (
        f"Confidence and accuracy differ by {cells.percent(calibration['error'])} points on "
        f"average. The confidences are {source}."
    )


def fold_columns(run: Run) -> list[Column]:
    timed = run.folds if run.seconds is not None else []
    first_costs = [format_seconds(fold.uncached_seconds()) for fold in timed]
    actual = [format_seconds(fold.seconds) for fold in timed]
    on_cpu = [format_seconds(fold.uncached_seconds(cpu=True)) for fold in timed if fold.cpu_seconds]
    return filled(
        [
            text_column("Fold", (str(fold.fold) for fold in run.folds)),
            text_column("Score", map(cells.percent, run.fold_scores()), numeric=True),
            text_column("CPU time", on_cpu if len(on_cpu) == len(timed) else [], numeric=True),
            text_column("Wall time", first_costs, numeric=True),
            text_column("With the cache", actual if actual != first_costs else [], numeric=True),
            text_column("Memory", (cells.memory(fold.peak_bytes) for fold in timed), numeric=True),
            text_column("Chosen", (cells.pairs(fold.choices) for fold in run.folds)),
        ]
    )


def stage_columns(run: Run) -> list[Column]:
    names = list(dict.fromkeys(stage.name for fold in run.folds for stage in fold.stages))
    columns = [text_column("Stage", names)]
    for fold in run.folds:
        shown = {s.name: "cached" if s.cached else format_seconds(s.seconds) for s in fold.stages}
        texts = (shown.get(name, "") for name in names)
        columns.append(text_column(f"Fold {fold.fold}", texts, numeric=True))
    return filled(columns)


def _machine(made: Mapping[str, Any]) -> str:
    threads = made.get("threads")
    parts = [
        made.get("cpu"),
        made.get("system"),
        threads and f"{threads} thread{'s' * (threads != 1)}",
    ]
    return ", ".join(str(part) for part in parts if part)


def _distinct(texts: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, texts)))


def placeholders(command: str) -> str:
    """A sentence for each word of the command that the user must replace."""
    words = shlex.split(command)
    return " ".join(f"Replace {w} with {what}." for w, what in _PLACEHOLDERS.items() if w in words)


def repeat_command(run: Run, *repeats: Run) -> str:
    """Paths are not stored, so words in capitals stand for them. `repeats` have other seeds."""
    spec, options = run.spec, dict(run.spec.options)
    if "external" in spec.marks:
        words = ["harness", "results", "import-scores", "SCORES.csv", "--name", spec.method]
    elif study := options.pop("study", None):
        words = ["harness", "study", study, "--method", spec.method]
    elif options.pop("train", None):
        words = ["harness", "train", "--output", "MODEL", "--method", spec.method]
    else:
        words = ["harness", "run", "--method", spec.method]
    own_path = options.pop("dataset", None)
    words += ["--dataset", own_path or run.board.dataset]
    if (options.pop("data", None) or run.board.copy == "subset") and not own_path:
        words += ["--data", "PATH"]
    words += ["--protocol", spec.protocol]
    for name in spec.changed:
        values = tuned_values(spec.params[name]) or [spec.params[name]]
        words += ["--set", f"{name}={','.join(map(format_value, values))}"]
    if spec.seed or repeats:
        seeded = [run] if "external" in spec.marks else [run, *repeats]  # an import has one seed
        words += ["--seed", ",".join(str(each.spec.seed) for each in seeded)]
    for name, value in options.items():
        for item in value if isinstance(value, list) else [value]:
            words += [f"--{name}"] if item is True else [f"--{name}", str(item)]
    limit = spec.params.get("HARNESS_MEMORY_GB")
    return shlex.join([f"HARNESS_MEMORY_GB={limit:g}", *words] if limit else words)
