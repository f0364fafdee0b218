"""Rows as CSV that a spreadsheet opens without running anything."""

import csv
import io
import json
from collections.abc import Iterable
from typing import Any

from harness_leaderboard.cells import pairs, printable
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
)


def spreadsheet(records: Iterable[dict[str, Any]]) -> str:
    """From `Leaderboard.records`."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(FIELDS)
    for record in records:
        flat = {
            **record,
            **{f"published_{name}": value for name, value in (record["published"] or {}).items()},
            "score": record[record["metric"]],
            "changed": pairs({name: record["params"][name] for name in record["changed"]}),
            "params": json.dumps(record["params"]),
        }
        writer.writerow(inert(flat.get(name)) for name in FIELDS)
    return text.getvalue()


def inert(value: object) -> object:
    """An apostrophe keeps text that starts like a formula from being run as one."""
    if isinstance(value, list):
        value = ", ".join(value)
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
