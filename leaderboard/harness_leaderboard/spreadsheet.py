"""A leaderboard as one flat table, for CSV and xlsx."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from harness.spreadsheets import TableKind
from harness_leaderboard.cells import pairs
from harness_leaderboard.measures import METRIC_NAMES

FIELDS = (
    *("dataset", "copy", "protocol", "board", "rank", "method", "changed", "seed", "status"),
    *("metric", "score", "deviation", "ci_low", "ci_high", "tied_with_best"),
    *(name + suffix for name in METRIC_NAMES for suffix in ("", "_deviation")),
    *("published_score", "published_deviation", "published_source"),
    *("published_match", "published_caveats", "published_difference"),
    *("settings_tried", "seconds", "peak_bytes"),
    *("marks", "outdated", "overrides_descriptors", "reference"),
    *("n_images", "n_specimens", "n_classes", "n_folds", "n_folds_done", "id", "params"),
    *("label", "seeds", "seed_sd", "ids"),
)
TABLE = TableKind("leaderboard", FIELDS)


def spreadsheet(records: Iterable[dict[str, Any]]) -> str:
    """The CSV of `Leaderboard.records`."""
    return TABLE.csv(flat_rows(records))


def flat_rows(records: Iterable[dict[str, Any]]) -> Iterator[list[Any]]:
    """A value for each of `FIELDS`, from each of `Leaderboard.records`."""
    for record in records:
        flat = {
            **record,
            **{f"published_{name}": value for name, value in (record["published"] or {}).items()},
            "score": record[record["metric"]],
            "changed": pairs({name: record["params"][name] for name in record["changed"]}),
            "params": json.dumps(record["params"]),
        }
        values = (flat.get(name) for name in FIELDS)
        yield [", ".join(map(str, value)) if isinstance(value, list) else value for value in values]
