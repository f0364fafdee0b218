"""Samples from a table with the columns path, label and specimen; optionally mask and fold."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.data.cells import listed_files, whole_number
from harness.data.folders import split_role
from harness.data.rows import Row
from harness.data.specimen_rules import SPECIMEN_HELP, specimen_by_rule, suggest_rules
from harness.data.spellings import read_names
from harness.data.tables import (
    LABEL_HEADINGS,
    PATH_HEADINGS,
    SPECIMEN_HEADINGS,
    TABLE_SUFFIXES,
    Table,
    read_table,
)
from harness.errors import HarnessError, Problem
from harness.methods.dataset import Reading
from harness.methods.samples import Sample

_ROLES = {
    "path": PATH_HEADINGS,
    "label": LABEL_HEADINGS,
    "specimen": SPECIMEN_HEADINGS,
    "mask": ["mask"],
    "fold": ["fold"],
}


@dataclass(frozen=True)
class Manifest:
    """`description` names the table, and the columns that were taken."""

    samples: list[Sample]
    description: str
    doubts: list[Problem]


def find_manifest(root: Path) -> Path | None:
    """`root` itself, or a table called manifest in it or one folder down."""
    names = [f"manifest{suffix}" for suffix in TABLE_SUFFIXES]
    places = [root, *(path for up in ("", "*/") for name in names for path in root.glob(up + name))]
    return next(filter(Path.is_file, places), None)


def read_manifest(
    manifest: Path, specimen_rule: str | None = None, *, missing_ok: bool = False
) -> list[Sample]:
    """The samples of `load_manifest`, for a table that needs no options."""
    return load_manifest(manifest, specimen_rule, Reading(), missing_ok=missing_ok).samples


def load_manifest(
    manifest: Path, specimen_rule: str | None, reading: Reading, *, missing_ok: bool = False
) -> Manifest:
    """Read a manifest. Its other columns are kept in `Sample.columns`.

    Args:
        specimen_rule: tells the specimens from the paths, in place of a column.
        reading: may name the table's encoding and its label column.
        missing_ok: list the files that do not exist too, so that they are reported together.
    """
    table = read_table(
        manifest,
        _ROLES,
        ("path", "label"),
        encoding=reading.encoding,
        label_column=reading.label_column,
    )
    _check_filled(table, specimen_rule)
    paths = list(listed_files(table, "path", missing_ok=missing_ok).values())
    masks = listed_files(table, "mask", missing_ok=missing_ok)
    labels, doubts = read_names(table, "label", paths)
    specimens: list[str | None]
    if specimen_rule:
        pairs = zip(paths, labels, strict=True)
        specimens = [specimen_by_rule(specimen_rule, path, label) for path, label in pairs]
    else:
        names, about_names = read_names(table, "specimen", paths)
        specimens, doubts = [*names], doubts + about_names
    others = _other_columns(table)
    samples = [
        Sample(
            *(path, label, specimen, masks.get(row.line), read_fold(table, row)),
            columns={name: row.cells[place] for name, place in others.items()},
        )
        for row, path, label, specimen in zip(table.rows, paths, labels, specimens, strict=True)
    ]
    description = _description(table, specimen_rule)
    return Manifest(samples, description, [*doubts, *_unconfirmed_labels(samples)])


def read_fold(table: Table, row: Row) -> int | None:
    if "fold" not in table.places or not (cell := row.exact(table.places["fold"])):
        return None
    number = re.sub(r"^set|[.,]0+$", "", cell, flags=re.IGNORECASE)
    if (fold := whole_number(number)) is not None and fold >= 0:
        return fold
    raise HarnessError(
        f"{table.where(row)} has the fold {cell!r}. A fold is a whole number, such as 0."
    )


def _check_filled(table: Table, specimen_rule: str | None) -> None:
    if not table.rows:
        raise HarnessError(f"{table.path} has no rows below its header. Add one for each image.")
    if "specimen" not in table.places and specimen_rule is None:
        named = [
            (Path(table.cell(row, "path").replace("\\", "/")), table.cell(row, "label"))
            for row in table.rows
        ]
        raise HarnessError(
            f"{table.path} has no specimen column. Add one. "
            f"Or: {SPECIMEN_HELP}{suggest_rules(named)}"
        )
    for row in table.rows:
        for role in ("path", "label") if specimen_rule else ("path", "label", "specimen"):
            table.filled(row, role)


def _other_columns(table: Table) -> dict[str, int]:
    """A specimen's column under another name stays, so that `--group-by` can name it."""
    taken = {place for role, place in table.places.items() if role != "specimen"}
    return {
        name: place
        for place, name in enumerate(table.columns)
        if name and place not in taken and name != "specimen"
    }


def _description(table: Table, specimen_rule: str | None) -> str:
    notes = [f"labels from the column {table.heading('label')}"]
    if not specimen_rule and table.heading("specimen").lower() != "specimen":
        notes.append(f"specimens from {table.heading('specimen')}")
    for place in _other_columns(table).values():
        if all(split_role(row.cells[place]) for row in table.rows):
            notes.append(f"the split in the column {table.headings[place]} is not used")
            break
    return f"the manifest {table.path.name} ({', '.join(notes)})"


def _unconfirmed_labels(samples: list[Sample]) -> Iterator[Problem]:
    """An EcoTaxa export may hold its own classifier's guesses among the labels."""
    column = "object_annotation_status"
    guessed = [
        sample.path
        for sample in samples
        if sample.columns.get(column, "").lower() in ("predicted", "dubious")
    ]
    if guessed:
        yield Problem(
            "unconfirmed labels",
            f"The column {column} says that {len(guessed)} of the labels are predicted or "
            "dubious, and they are taken as true.",
            "Validate them, or export only the validated objects.",
            guessed,
        )
