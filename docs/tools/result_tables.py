"""Write the tables of the README and the manual from the shipped runs.

    python docs/tools/result_tables.py

A table stands between the comments <!-- table NAME --> and <!-- /table -->.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from harness import Published, Run
from harness_leaderboard import Results, cells, metrics

ROOT = Path(__file__).parents[2]
PAGES = ROOT / "README.md", ROOT / "docs/results.md", ROOT / "docs/how-methods-work.md"
_RESULTS = Results()
_TABLE = re.compile(r"(<!-- table (.*?) -->\n).*?(<!-- /table -->)", re.DOTALL)
_HEADLINE_DATA = {"finbenthic29": "29 stream taxa", "stonefly9": "9 stonefly taxa"}
_HEADLINE_METHODS = {
    "ensemble": "The two networks below, together",
    "finetune": "A pretrained network, trained further",
    "probe": "A pretrained network, frozen",
    "scspm": "Sparse coding with spatial pyramid matching",
    "ldc": "Locality discriminative coding",
    "llc": "Locality-constrained linear coding",
    "lsc": "Localized soft-assignment coding",
    "nbnn": "Naive Bayes nearest neighbour",
    "local-nbnn": "Its faster, local form",
    "bow": "Bag of words",
    "evidence-trees": "Stacked evidence trees",
    "evidence-trees-plus": "The same, with the additions of Lin (2013)",
    "background": "A control that sees nothing of the animal",
}
_TO_START_WITH = {
    "llc": "A quick answer, with no PyTorch",
    "fisher": "The best answer with no PyTorch",
    "probe": "Most work, and above all with few specimens",
    "ensemble": "The best answer",
}


def with_tables(page: str) -> str:
    return _TABLE.sub(lambda found: f"{found[1]}{table(found[2])}\n{found[3]}", page)


def table(name: str) -> str:
    """`name` is "headline", "starting", or a dataset, a protocol and perhaps "joined"."""
    named = {"headline": _headline, "starting": _starting}
    return named[name]() if name in named else _board(*name.split())


@cache
def _runs(dataset: str, protocol: str) -> list[Run]:
    own = (run for run in _RESULTS.reference_runs(dataset) if run.spec.protocol == protocol)
    return sorted(own, key=lambda run: (-(run.score() or 0), run.label))


def _headline() -> str:
    boards = [{run.label: run for run in _runs(d, "aligned")} for d in _HEADLINE_DATA]
    rows = [
        [f"`{method}`", meaning, *(_both_scores(board[method]) for board in boards)]
        for method, meaning in _HEADLINE_METHODS.items()
    ]
    return _markdown(["Method", "What it is", *_HEADLINE_DATA.values()], rows)


def _starting() -> str:
    runs = {run.label: run for run in _runs("finbenthic29", "aligned")}
    rows = [
        [f"`{method}`", reason, _per_specimen(runs[method]), _minutes(runs[method])]
        for method, reason in _TO_START_WITH.items()
    ]
    return _markdown(["Method", "Choose it for", "Specimens right, %", "CPU minutes"], rows)


def _minutes(run: Run) -> str:
    return "" if run.cpu_seconds is None else f"{run.cpu_seconds / 60:.1f}"


def _board(dataset: str, protocol: str, kind: str = "") -> str:
    runs = [run for run in _runs(dataset, protocol) if run.joins_views == (kind == "joined")]
    is_open = runs[0].board.withholds_taxa
    has_views = runs[0].board.has_views
    columns = {
        "Method": [f"`{run.label}`" for run in runs],
        "AUROC" if is_open else "Score": [cells.score(run) for run in runs],
        "Flagged": [cells.percent(run.score("flagged")) for run in runs],
        "Accuracy": [cells.percent(run.score("accuracy")) for run in runs] if is_open else [],
        "Per specimen": [_per_specimen(run) for run in runs] if has_views and not kind else [],
        "Published": [_published(run) for run in runs],
        "Difference": [_difference(run) for run in runs],
        "CPU, min": [_minutes(run) for run in runs],
        "Memory, GB": [f"{(run.peak_bytes or 0) / 1e9:.1f}" for run in runs],
    }
    filled = {heading: own for heading, own in columns.items() if any(own)}
    return _markdown(list(filled), zip(*filled.values(), strict=True))


def _both_scores(run: Run) -> str:
    return f"{cells.percent(run.score())} / {_per_specimen(run)}"


def _published(run: Run) -> str:
    return cells.figure(Published(**run.spec.published)) if run.spec.published else ""


def _per_specimen(run: Run) -> str:
    return cells.percent(metrics(run, _RESULTS)["specimen_accuracy"])


def _difference(run: Run) -> str:
    paper = run.spec.published
    return cells.signed(100 * (run.score() or 0) - paper["score"]) if paper else ""


def _markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(with_tables(path.read_text("utf-8")), "utf-8", newline="\n")
