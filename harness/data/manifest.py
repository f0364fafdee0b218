"""Samples from a table with the columns path, label and specimen; optionally mask and fold."""

import os
import re
import unicodedata
from pathlib import Path

from harness._utils.errors import HarnessError
from harness.contracts.samples import Sample
from harness.data.specimen_rules import SPECIMEN_HELP, specimen_by_rule, suggest_rules
from harness.data.tables import TABLE_SUFFIXES, read_table

_COLUMNS = ("path", "label", "specimen", "mask", "fold")
ALIASES = {
    "path": ("file", "filename", "file name", "file_name", "image", "photo"),
    "label": ("taxon", "class", "species"),
    "specimen": ("specimen id", "specimen_id"),
}


def find_manifest(root: Path) -> Path | None:
    """`root` itself, or a table called manifest in it or one folder down."""
    names = [f"manifest{suffix}" for suffix in TABLE_SUFFIXES]
    places = [root, *(path for up in ("", "*/") for name in names for path in root.glob(up + name))]
    return next(filter(Path.is_file, places), None)


def read_manifest(
    manifest: Path, specimen_rule: str | None = None, *, missing_ok: bool = False
) -> list[Sample]:
    """Paths are relative to the table. Its other columns are kept in `Sample.columns`."""
    table, samples = read_table(manifest, ("path", "label"), ALIASES), []
    rows = list(table.rows(_COLUMNS))
    if "specimen" not in table.columns and specimen_rule is None:
        named = [(Path(row["path"].replace("\\", "/")), row["label"]) for _, row in rows]
        raise HarnessError(
            f"{manifest} has no specimen column. Add one. Or: {SPECIMEN_HELP}{suggest_rules(named)}"
        )
    for where, row in rows:
        for column in ("path", "label") if specimen_rule else ("path", "label", "specimen"):
            if not row[column]:
                raise HarnessError(f"{where} has no {column}. Fill it in, or delete the row.")
        path, label = listed_file(manifest, row["path"], where, missing_ok), row["label"]
        specimen = (
            specimen_by_rule(specimen_rule, path, label) if specimen_rule else row["specimen"]
        )
        mask = listed_file(manifest, row["mask"], where, missing_ok) if row.get("mask") else None
        others = {name: cell for name, cell in row.items() if name and name not in _COLUMNS}
        fold = read_fold(row.get("fold", ""), where)
        samples.append(Sample(path, label, specimen, mask, fold, columns=others))
    return samples


def read_fold(cell: str, where: str) -> int | None:
    if not cell:
        return None
    if match := re.fullmatch(r"(?:set)?(\d+)(?:[.,]0+)?", cell, re.IGNORECASE):
        return int(match[1])
    raise HarnessError(f"{where} has the fold {cell!r}. A fold is a whole number, such as 0.")


def listed_file(manifest: Path, cell: str, where: str, missing_ok: bool) -> Path:
    spellings = [cell, unicodedata.normalize("NFD", cell)]
    spellings += [os.fsdecode(text.encode()) for text in spellings]  # where the locale is not UTF-8
    paths = [manifest.parent / spelling.replace("\\", "/") for spelling in spellings]
    if (path := next(filter(Path.is_file, paths), None)) or missing_ok:
        return path or paths[2]
    raise HarnessError(
        f"{where} names {paths[0]}, which does not exist. Correct or delete the row."
    )
