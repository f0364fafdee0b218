"""What is said of a single run, on the page and in the terminal alike."""

from collections.abc import Iterable, Mapping
from typing import Any

from harness.store.records import MARKS, FoldResult, Run
from harness_leaderboard import cells
from harness_leaderboard.tables import Column, filled, text_column

_DESCRIBED = {"plugin", "cpu", "system", "threads", "versions"}


def provenance(run: Run) -> dict[str, str]:
    """Folds may have run on different machines, and may not say."""
    records = [fold.provenance for fold in run.folds]
    facts = {
        "Run": run.id,
        "Version": run.spec.method_version,
        "Plugin": _distinct(str(made.get("plugin") or "") for made in records),
        "Machine": _distinct(map(_machine, run.folds)),
        "Libraries": _distinct(cells.pairs(made.get("versions") or {}) for made in records),
        "Finished": max((fold.finished for fold in run.folds), default=""),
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
    first_costs = [cells.duration(fold.uncached_seconds) for fold in timed]
    actual = [cells.duration(fold.seconds) for fold in timed]
    return filled(
        [
            text_column("Fold", (str(fold.fold) for fold in run.folds)),
            text_column("Score", map(cells.percent, run.fold_scores()), numeric=True),
            text_column("Time", first_costs, numeric=True),
            text_column("With the cache", actual if actual != first_costs else [], numeric=True),
            text_column("Memory", (cells.memory(fold.peak_bytes) for fold in timed), numeric=True),
            text_column("Chosen", (cells.pairs(fold.choices) for fold in run.folds)),
        ]
    )


def stage_columns(run: Run) -> list[Column]:
    names = list(dict.fromkeys(stage.name for fold in run.folds for stage in fold.stages))
    columns = [text_column("Stage", names)]
    for fold in run.folds:
        shown = {s.name: "cached" if s.cached else cells.duration(s.seconds) for s in fold.stages}
        texts = (shown.get(name, "") for name in names)
        columns.append(text_column(f"Fold {fold.fold}", texts, numeric=True))
    return filled(columns)


def _machine(fold: FoldResult) -> str:
    made, threads = fold.provenance, fold.provenance.get("threads")
    parts = [
        made.get("cpu"),
        made.get("system"),
        threads and f"{threads} thread{'s' * (threads != 1)}",
    ]
    return ", ".join(str(part) for part in parts if part)


def _distinct(texts: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, texts)))
