"""Reading back a table of predictions, with its companion file if that is at hand."""

import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.arrays import Floats
from harness.data.cells import Numbers
from harness.data.rows import Row
from harness.data.spellings import loose
from harness.data.tables import LABEL_HEADINGS, Table, find_column, read_table
from harness.errors import HarnessError, HarnessWarning
from harness.methods.samples import Levels
from harness.models.companion import Companion, companion_of
from harness.models.identification import COLUMNS, ERROR, OK, UNNAMED, Identification, Key
from harness.spreadsheets import as_typed
from harness.text import printable, visible

_NUMBERS = ("confidence", "second_confidence", "third_confidence", "novelty")
_ROLES = {name: [name] for name in COLUMNS if name not in ("label", "note")}
_ROLES |= {"taxon": list(LABEL_HEADINGS)}


@dataclass(frozen=True)
class View:
    path: Path
    mask: Path | None = None
    levels: Levels | None = None


@dataclass(frozen=True)
class Specimen:
    """A row of the table. Without a companion it has only its first view, and no `shares`.

    Attributes:
        model_label, model_status: what the model wrote, which someone may have changed since.
        is_foreign: whether it was stranger than every held-out specimen.
    """

    row: Identification
    views: list[View]
    model_label: str
    model_status: str
    shares: Floats | None = field(default=None, compare=False)
    is_foreign: bool = False

    @property
    def is_edited(self) -> bool:
        is_passed = self.row.status == OK != self.model_status
        return is_passed or (
            bool(self.row.label) and loose(self.row.label) != loose(self.model_label)
        )


@dataclass(frozen=True)
class Predictions:
    path: Path
    specimens: list[Specimen]
    companion: Companion | None

    @property
    def strangers(self) -> list[Identification]:
        """The rows that the companion knows nothing of."""
        unknown = [each for each in self.specimens if self.companion and each.shares is None]
        return [each.row for each in unknown if each.row.status != ERROR]

    @property
    def deleted(self) -> int:
        """How many of the companion's specimens the table lacks."""
        found = sum(each.shares is not None for each in self.specimens)
        return max(0, len(self.companion.specimens) - found) if self.companion else 0

    @property
    def classes(self) -> list[str]:
        """The model's, or without a companion those that the table names."""
        if self.companion:
            return [as_read(name) for name in self.companion.model["classes"]]
        rows = [each.row for each in self.specimens]
        return sorted({name for r in rows for name in (r.label, r.second, r.third)} - {""})


def read_predictions(path: Path, images: Path | None) -> Predictions:
    """`images` is the folder that the paths start from, if it is not where `predict` found it."""
    if images and not images.is_dir():
        raise HarnessError(
            f"{images} is not a folder. Give --images the folder that was identified."
        )
    if path.suffix == companion_of(path).suffix:
        raise HarnessError(f"{path} is the companion of a table. Give that table itself.")
    rows = _rows(read_table(path, _ROLES, ["taxon"]))
    companion = Companion.read(file) if (file := companion_of(path)).is_file() else None
    listed = companion.specimens if companion else []
    places = _places(rows, listed)
    if companion and not places and any(row.status != ERROR for row in rows):
        _warn(
            f"{file.name} knows none of these specimens, so it is not used. Is it another table's?"
        )
        companion = None
    root = images or _root(path, companion)

    def specimen(row: Identification) -> Specimen:
        if companion is None or row.key not in places:
            views = [View(root / row.path)] if row.path and row.status != ERROR else []
            return Specimen(row, views, row.label, row.status)
        own, shares = listed[places[row.key]], companion.shares[places[row.key]]
        views, status = [_view(root, each) for each in own["views"]], own["status"]
        return Specimen(row, views, as_read(own["label"]), status, shares, own["is_foreign"])

    return Predictions(path, list(map(specimen, rows)), companion)


def as_read(name: str) -> str:
    """A name as it comes back from a table that we wrote."""
    return visible(printable(name))


def text_in(table: Table, row: Row, role: str) -> str:
    return visible(as_typed(table.cell(row, role)))


def _rows(table: Table) -> list[Identification]:
    """One for each specimen. A file that could not be used counts only if it was its only one."""
    is_corrections = find_column(table.headings, ["determined_by"]) is not None
    if "specimen" not in table.places or not table.rows or is_corrections:
        raise HarnessError(
            f"{table.path} is no table of predictions, with a row for each specimen. Give the "
            "file that `harness predict --output` wrote, and any corrections with --corrections."
        )
    numbers = Numbers(table, [table.places[name] for name in _NUMBERS if name in table.places])
    found: dict[Key, Identification] = {}
    for line in table.rows:
        row = _row(table, line, numbers)
        if row.key not in found or found[row.key].status == ERROR:
            found[row.key] = row
        elif row.status != ERROR:
            raise HarnessError(
                f"{table.where(line)} repeats the specimen {row.specimen} of the sample "
                f"{row.sample}. Keep one row, or give the two animals different names."
            )
    return list(found.values())


def _row(table: Table, row: Row, numbers: Numbers) -> Identification:
    table.filled(row, "specimen")
    status = text_in(table, row, "status").casefold() if "status" in table.places else OK
    if status not in (OK, *UNNAMED):
        raise HarnessError(
            f"{table.where(row)} has the status {status!r}. It must be one of: "
            f"{', '.join([OK, *UNNAMED])}. Put names that you have checked in a corrections file."
        )
    if status == OK:
        table.filled(row, "taxon")
    values: dict[str, Any] = {
        name: numbers.read(row, table.places[name]) if table.cell(row, name) else None
        for name in _NUMBERS
    }
    values |= {name: text_in(table, row, name) for name in ("specimen", "second", "third", "rank")}
    others = {
        heading: as_typed(row.cells[place])
        for place, heading in enumerate(table.headings)
        if heading and place not in table.places.values()
    }
    read = Identification(
        path=as_typed(table.cell(row, "path")),
        label=text_in(table, row, "taxon"),
        status=status,
        sample=text_in(table, row, "sample") or table.path.stem,
        **values,
    )
    return replace(read, note=others.pop("note", ""), columns=others)


def _places(rows: list[Identification], listed: list[dict[str, Any]]) -> dict[Key, int]:
    """Each row's place in the companion. Its first image tells one whose ids have been edited."""
    by_key = {(as_read(s["sample"]), as_read(s["specimen"])): n for n, s in enumerate(listed)}
    by_path = {as_read(own["views"][0]["path"]): n for n, own in enumerate(listed)}
    found = {row.key: by_path.get(visible(row.path), by_key.get(row.key)) for row in rows}
    return {key: place for key, place in found.items() if place is not None}


def _root(table: Path, companion: Companion | None) -> Path:
    """The photographs' folder, also if it was moved together with the table."""
    if companion is None:
        return table.parent
    first, way = companion.root
    names = [each["views"][0]["path"] for each in companion.specimens[:20]]
    places = (Path(first), (table.parent / way).resolve())
    return max(places, key=lambda root: sum((root / name).is_file() for name in names))


def _view(root: Path, stored: dict[str, Any]) -> View:
    mask, levels = stored["mask"], stored["levels"]
    return View(root / stored["path"], mask and root / mask, levels and Levels(*levels))


def _warn(message: str) -> None:
    warnings.warn(message, HarnessWarning, stacklevel=4)
