"""Samples from a table with the columns path, label and specimen; optionally mask and fold."""

import csv
import io
import re
import unicodedata
from pathlib import Path

from charset_normalizer import from_bytes

from harness.data.specimen_rules import SPECIMEN_HELP, specimen_by_rule
from harness.dataset import Sample
from harness.errors import HarnessError

_COLUMNS = ("path", "label", "specimen", "mask", "fold")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_manifest(manifest: Path, specimen_rule: str | None = None) -> list[Sample]:
    """Paths are relative to the table. Every cell is text, so `007` and `NA` stay as they are."""
    header, rows = _table(manifest)
    if "specimen" not in header and specimen_rule is None:
        raise HarnessError(f"{manifest} has no specimen column. Add one. Or: {SPECIMEN_HELP}")
    samples = []
    for line, cells in rows:
        where = f"{manifest}, line {line}"
        if any(cells[len(header) :]):
            raise HarnessError(f"{where} has more cells than the header. Quote cells with commas.")
        row = dict(zip(header, cells, strict=False))
        for column in _COLUMNS:
            if re.search(r"[\x00-\x1f]", row.get(column, "")):  # unseen, it would make a new class
                raise HarnessError(
                    f"{where} has a control character in {row[column]!r}. Remove it."
                )
        for column in ("path", "label") if specimen_rule else ("path", "label", "specimen"):
            if not row.get(column):
                raise HarnessError(f"{where} has no {column}. Fill it in, or delete the row.")
        path, label = (
            _file(manifest, row["path"], where),
            unicodedata.normalize("NFC", row["label"]),
        )
        specimen = (
            specimen_by_rule(specimen_rule, path, label)
            if specimen_rule
            else unicodedata.normalize("NFC", row["specimen"])
        )
        mask = _file(manifest, row["mask"], where) if row.get("mask") else None
        samples.append(Sample(path, label, specimen, mask, _fold(row.get("fold", ""), where)))
    return samples


def _table(manifest: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, under whichever separator shows it, and the non-empty rows below it."""
    try:
        decoded = from_bytes(manifest.read_bytes(), cp_isolation=_ENCODINGS, threshold=1).best()
    except OSError as error:
        raise HarnessError(f"Cannot read {manifest}: {error.strerror}.") from error
    if decoded is None:
        raise HarnessError(f"{manifest} is not text. Save it as CSV in UTF-8.")
    for separator in ",;\t|":
        text = io.StringIO(str(decoded).lstrip("\ufeff"), newline="")
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise HarnessError(f"{manifest}, line {reader.line_num}: {error}.") from error
        for position, (_, cells) in enumerate(rows):
            header = [cell.lower() for cell in cells]
            if "path" in header and "label" in header:
                for name in _COLUMNS:
                    if header.count(name) > 1:
                        raise HarnessError(f"{manifest} has two {name} columns. Rename one.")
                return header, [row for row in rows[position + 1 :] if any(row[1])]
    raise HarnessError(f"{manifest} needs a header row with the columns path, label and specimen.")


def _file(manifest: Path, cell: str, where: str) -> Path:
    spellings = [cell, *(unicodedata.normalize(form, cell) for form in ("NFC", "NFD"))]
    paths = [manifest.parent / spelling.replace("\\", "/") for spelling in spellings]
    for path in paths:
        if path.is_file():
            return path
    raise HarnessError(
        f"{where} names {paths[0]}, which does not exist. Correct or delete the row."
    )


def _fold(cell: str, where: str) -> int | None:
    if not cell:
        return None
    if match := re.fullmatch(r"(?:set)?(\d+)(?:[.,]0+)?", cell, re.IGNORECASE):
        return int(match[1])
    raise HarnessError(f"{where} has the fold {cell!r}. A fold is a whole number, such as 0.")
