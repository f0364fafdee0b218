"""Reading a table of predictions back, as it is now, and joining it with its companion."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Floats
from harness.data.cells import Numbers, is_number, plain_decimal, whole_number
from harness.data.contents import content_digest
from harness.data.rows import ENCODING_REMEDY, Row
from harness.data.spellings import given
from harness.data.tables import LABEL_HEADINGS, SCALE_HEADINGS, Table, find_column, read_table
from harness.errors import HarnessError, Problem, reworded
from harness.methods.samples import Fingerprint, Levels, Outline, Region, Sample
from harness.models.identification import (
    ERROR,
    OK,
    REVIEW,
    UNNAMED,
    USUAL_CONFIDENCE,
    Identification,
    Key,
)
from harness.models.prediction_files import BOX, COLUMNS, Companion, companion_of
from harness.spreadsheets import as_typed
from harness.text import printable, visible

_LONGEST_MM, _MOST_CORRECTED = 10_000, 5
_SIZES: dict[str, Sequence[str]]
_SIZES = {name: (name,) for name in ("length_mm", "length_px", "area_px", "area_mm2")}
_SIZES |= {"scale": SCALE_HEADINGS}
_NUMBERS = ("confidence", "second_confidence", "third_confidence", "novelty")
_ROLES = {name: [name] for name in COLUMNS if name not in ("label", "note")}
_ROLES |= {"taxon": list(LABEL_HEADINGS)}


@dataclass(frozen=True)
class Predictions:
    """A table as it is now, with a row for each specimen.

    A row that the companion does not know has only its first view, and no `shares`.
    """

    table: Table
    rows: list[Identification]
    companion: Companion | None
    root: Path
    """The folder that the rows' paths start from."""

    @property
    def path(self) -> Path:
        return self.table.path

    @property
    def samples(self) -> list[str]:
        return sorted({row.sample for row in self.rows})

    @cached_property
    def dishes(self) -> dict[str, Sample]:
        """By their names, those that have a row. `lot` is each one's sample."""
        samples = {visible(row.path): row.sample for row in self.rows}
        return {
            name: replace(_view(own, self.root), specimen=name, lot=samples[as_read(own["path"])])
            for own in (self.companion.dishes if self.companion else ())
            if as_read(own["path"]) in samples
            for name in [as_read(own["name"])]
        }

    @property
    def strangers(self) -> list[Identification]:
        """The rows that the companion knows nothing of."""
        return [r for r in self.rows if self.companion and r.shares is None and r.status != ERROR]

    @property
    def deleted(self) -> int:
        """How many of the companion's specimens the table lacks."""
        found = sum(row.shares is not None for row in self.rows)
        return max(0, len(self.companion.specimens) - found) if self.companion else 0

    @property
    def classes(self) -> list[str]:
        """The model's, or without a companion those that the table names."""
        if self.companion:
            return [as_read(name) for name in self.companion.model["classes"]]
        return sorted({name for r in self.rows for name in (r.label, r.second, r.third)} - {""})


def read_predictions(path: Path, images: Path | None) -> Predictions:
    """`images` is the folder that the paths start from, if it is not where `predict` found it."""
    if images and not images.is_dir():
        raise HarnessError(
            f"{images} is not a folder. Give --images the folder that was identified."
        )
    if path.suffix == companion_of(path).suffix:
        raise HarnessError(f"{path} is the companion of a table. Give that table itself.")
    with reworded(lambda text: text.replace(ENCODING_REMEDY, "Save it as UTF-8, as it was.")):
        table = read_table(path, _ROLES, ["taxon", "specimen"])
    rows = _read_rows(table)
    companion = Companion.read(file) if (file := companion_of(path)).is_file() else None
    places = _places(rows, companion.specimens if companion else [])
    if companion and not places and any(row.status != ERROR for row in rows):
        message = f"{file.name} knows none of these specimens, so it is not used."
        Problem("another table's companion", message, "Is it another table's?").report()
        companion = None
    if companion:
        _refuse_merged_samples(
            path, {(key[0], companion.specimens[n]["sample"]) for key, n in places.items()}
        )
    root = images or _root(path, companion)

    def completed(row: Identification) -> Identification:
        if companion and (place := places.get(row.key)) is not None:
            stored = companion.specimens[place]
            row = _restored(row, stored, companion.shares[place], root)
            if not _is_own(row, stored.get("novelty"), companion.model["classes"]):
                raise HarnessError(
                    f"{file.name} was not written with {path}: the model's figures for "
                    f"{row.specimen} differ or are gone. Run predict again with another --output, "
                    "and put a person's names in a corrections file."
                )
            # Before format 2, an answer was "ok" however unsure, unless there was a target.
            is_unsure = (row.confidence or 1) < USUAL_CONFIDENCE and not row.original
            if is_unsure and row.status == OK and not companion.model["target_precision"]:
                return replace(row, status=REVIEW)
            return row
        if row.path and row.status != ERROR:
            view = Sample(root / row.path, "", row.specimen, region=_box(row), lot=row.sample)
            return replace(row, views=(view,))
        return row

    rows = list(map(completed, rows))
    if images and not any(view.path.is_file() for row in rows for view in row.views):
        raise HarnessError(
            f"--images {images} has none of the photographs of {path.name}. Give the folder that "
            "its paths start from."
        )
    return Predictions(table, rows, companion, root)


def read_lengths(read: Predictions) -> dict[Key, float]:
    """The column length_mm as it is now, in which a person may have entered or removed some."""
    table = read.table
    if (place := find_column(table.headings, ["length_mm"])) is None:
        return {}
    found = {name: find_column(table.headings, also) for name, also in _SIZES.items()}
    places = {name: own for name, own in found.items() if own is not None}
    numbers, lengths = Numbers(table, list(places.values()), "size"), {}
    for row in (row for row in table.rows if given(row.cells[place])):
        sizes = {name: numbers.read(row, n) for name, n in places.items() if given(row.cells[n])}
        if fault := _size_fault(**sizes):
            raise HarnessError(f"{table.where(row)} has {fault}")
        lengths[sample_in(table, row), text_in(table, row, "specimen")] = sizes["length_mm"]
    return lengths


def _size_fault(
    length_mm: float,
    length_px: float = 0,
    area_px: float = 0,
    area_mm2: float = 0,
    scale: float = 0,
) -> str:
    """A mass goes with the cube of a length, so one lost decimal mark outweighs a whole sample."""
    if not 0 < length_mm < _LONGEST_MM:
        return f"the length_mm {length_mm:g}. Correct or delete it."
    if min(length_px, area_px, area_mm2) <= 0:
        return ""
    used = (area_px / area_mm2) ** 0.5
    if scale > 0 and abs(area_px / scale**2 - area_mm2) > 0.05 * area_mm2 + 0.01:
        return f"{scale:g} pixels per mm, and was measured with {used:.3g}. Run predict again."
    if not 1 / _MOST_CORRECTED < length_mm * used / length_px < _MOST_CORRECTED:
        return (
            f"the length_mm {length_mm:g}, and its photograph gives {length_px / used:.3g}. "
            "Correct it or, if it is right, delete that row's length_px."
        )
    return ""


def _box(row: Identification) -> Region | None:
    """That of an animal in a dish, as its row gives it."""
    x, y, width, height = (whole_number(row.columns.get(name, "")) or 0 for name in BOX)
    is_in_a_dish = width and height and re.search(r"#\d+$", row.specimen)
    return (x, y, width, height) if is_in_a_dish else None


def _refuse_merged_samples(path: Path, names: set[tuple[str, str]]) -> None:
    """`names` has each sample's, now and at first. A spreadsheet saves 1.1 and 1.10 alike."""
    for (now, first), (other_now, other) in pairwise(sorted(names)):
        if now == other_now and is_number(now) and plain_decimal(first) == plain_decimal(other):
            raise HarnessError(
                f"The samples {first} and {other} have become one in {path}, as {now}. Restore "
                "their names, or run predict again with an --output that ends in .xlsx."
            )


def _is_own(row: Identification, novelty: float | None, classes: Sequence[str]) -> bool:
    """Whether a row has its companion's figures, or else another batch has the same file names.

    A name that differs counts as a person's only on that proof. A spreadsheet may have rounded.
    """
    share = dict(zip(map(as_read, classes), np.asarray(row.shares).tolist(), strict=True))
    pairs = [
        (row.novelty, novelty),
        (row.second_confidence, share.get(row.second)),
        (row.third_confidence, share.get(row.third)),
    ]
    agreements = [
        any(abs(found - round(stored, decimals)) < 1.1e-4 for decimals in (2, 3, 4))
        for found, stored in pairs
        if found is not None and stored is not None
    ]
    return all(agreements) if agreements else not row.is_edited


def as_read(name: str) -> str:
    """A name as it comes back from a table that we wrote."""
    return visible(printable(name))


def text_in(table: Table, row: Row, role: str) -> str:
    return visible(as_typed(table.cell(row, role)))


def sample_in(table: Table, row: Row) -> str:
    return text_in(table, row, "sample") or table.path.stem


def _read_rows(table: Table) -> list[Identification]:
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
        row = _read_row(table, line, numbers)
        if row.key not in found or found[row.key].status == ERROR:
            found[row.key] = row
        elif row.status != ERROR:
            raise HarnessError(
                f"{table.where(line)} repeats the specimen {row.specimen} of the sample "
                f"{row.sample}. Keep one row, or give the two animals different names."
            )
    return list(found.values())


def _read_row(table: Table, row: Row, numbers: Numbers) -> Identification:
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
    return Identification(
        path=as_typed(table.cell(row, "path")),
        label=text_in(table, row, "taxon"),
        status=status,
        sample=sample_in(table, row),
        note=others.pop("note", ""),
        columns=others,
        **values,
    )


def _places(rows: list[Identification], stored: list[dict[str, Any]]) -> dict[Key, int]:
    """Each row's place in the companion. Its first image tells one whose ids have been edited."""
    by_key = {(as_read(s["sample"]), as_read(s["specimen"])): n for n, s in enumerate(stored)}
    firsts = (own["views"][0] for own in stored)
    by_path = {(as_read(v["path"]), tuple(v.get("region", ()))): n for n, v in enumerate(firsts)}
    shown = {row.key: (visible(row.path), _box(row) or ()) for row in rows}
    found = {key: by_path.get(own, by_key.get(key)) for key, own in shown.items()}
    return {key: place for key, place in found.items() if place is not None}


def _root(table: Path, companion: Companion | None) -> Path:
    """The photographs' folder, also if it was moved together with the table."""
    if companion is None:
        return table.parent
    first, way = companion.root
    views = [each["views"][0] for each in companion.specimens[:20]]

    def found_in(root: Path) -> tuple[int, int]:
        present = [view for view in views if (root / view["path"]).is_file()]
        same = [
            view for view in present if content_digest(root / view["path"]) == view.get("digest")
        ]
        return len(same), len(present)

    return max((Path(first), (table.parent / way).resolve()), key=found_in)


def _view(stored: dict[str, Any], root: Path) -> Sample:
    path, levels, outline = root / stored["path"], stored["levels"], stored.get("outline")
    width, height = stored.get("size", (0, 0))
    known = Fingerprint(stored.get("digest", ""), width, height, levels=levels and Levels(*levels))
    return Sample(
        path,
        mask=stored["mask"] and root / stored["mask"],
        region=stored.get("region"),
        outline=outline and Outline(*outline),
        fingerprints={path: known},
    )


def _restored(
    row: Identification, stored: dict[str, Any], shares: Floats, root: Path
) -> Identification:
    """A row of the table, with what its companion adds."""
    views = tuple(
        replace(_view(own, root), specimen=row.specimen, lot=row.sample) for own in stored["views"]
    )
    flags = {name: stored.get(name, False) for name in ("is_foreign", "is_in_odd_batch")}
    row = replace(row, images=len(views), views=views, shares=shares, **flags)
    row = replace(row, likes={as_read(name): own for name, own in stored.get("likes", {}).items()})
    if is_number(row.label) and plain_decimal(row.label) == plain_decimal(stored["label"]):
        row = replace(row, label=stored["label"])  # a spreadsheet made 7 of 007, and no person did
    original = replace(row, label=as_read(stored["label"]), status=stored["status"])
    return row if original == row else replace(row, original=original)
