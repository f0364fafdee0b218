"""An expert's names for specimens, and the name that each specimen ends up with."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from scipy import special

from harness.data.cells import read_dates
from harness.data.rows import Row
from harness.data.spellings import NO_VALUE, loose
from harness.data.tables import (
    LABEL_HEADINGS,
    SAMPLE_HEADINGS,
    SPECIMEN_HEADINGS,
    Table,
    find_column,
    read_table,
)
from harness.data.taxa import Taxa, Taxon
from harness.errors import HarnessError, Problem
from harness.models.identification import OK, UNKNOWN, UNNAMED, Identification, Key
from harness.models.prediction_files import Predictions, text_in
from harness.text import some, suggestion

DEBRIS = "debris"
DATE_REMEDY = "Write dates as 2026-05-31."
QUALITY_CONTROL = "quality control"
_ROLES = {
    "specimen": SPECIMEN_HEADINGS,
    "taxon": LABEL_HEADINGS,
    "sample": SAMPLE_HEADINGS,
    "determined_by": ["determined_by", "identified by"],
    "determined_on": ["determined_on", "date identified"],
    "queue": ["queue"],
}


@dataclass(frozen=True)
class Determination:
    """A specimen's final name, and who gave it.

    Attributes:
        taxon: its name, or else "debris" or a status other than "ok".
        is_random_check: whether the review page drew it for quality control.
    """

    specimen: Identification
    taxon: str
    is_by_person: bool = False
    determined_by: str = ""
    determined_on: str = ""
    is_random_check: bool = False

    @property
    def sample(self) -> str:
        return self.specimen.sample

    @property
    def is_named(self) -> bool:
        return self.taxon not in (DEBRIS, *UNNAMED)

    @property
    def is_waiting(self) -> bool:
        """Whether it has no name, and no person has said that it can have none."""
        return self.specimen.status != OK and not self.is_by_person


def determine(
    predictions: Predictions, files: Sequence[Path], encoding: str | None, taxa: Taxa
) -> list[Determination]:
    """A correction comes before a label that was edited in the table, and that before the model."""
    spellings = _spellings(predictions.classes, taxa)

    def spelled(name: str) -> str:
        return spellings.setdefault(loose(name), name)

    found, edited = {}, []
    for each in predictions.rows:
        if each.is_edited:
            edited.append(each.specimen)
        taxon = spelled(each.label) if each.is_edited or each.status == OK else None
        found[each.key] = Determination(each, taxon or each.status, each.is_edited)
    if edited:
        _warn(
            f"The labels or statuses of {some(edited, 3)} were changed in "
            f"{predictions.path.name}, so their names count as a person's."
        )
    said: dict[Key, str] = {}
    for file in files:
        for where, given in _corrections(file, predictions, encoding):
            row, own = given.specimen, replace(given, taxon=spelled(given.taxon))
            if row.key in said and found[row.key].taxon != own.taxon:
                raise HarnessError(
                    f"{where} calls the specimen {row.specimen} {own.taxon}, but {said[row.key]} "
                    f"calls it {found[row.key].taxon}. Keep one of the two rows."
                )
            found[row.key] = _merged(found[row.key], own) if row.key in said else own
            said[row.key] = where
    return list(found.values())


def _spellings(classes: Sequence[str], taxa: Taxa) -> dict[str, str]:
    """By its loose form, what each name stands for. A class may be a code for a taxon's name."""
    uses = Counter(taxa[name] for name in classes)
    spellings = {loose(taxa[name].name): name for name in classes if uses[taxa[name]] == 1}
    spellings |= dict.fromkeys(map(loose, (*UNNAMED, *NO_VALUE)), UNKNOWN)
    spellings |= dict.fromkeys(("detritus", "exuvia", "exuviae"), DEBRIS)
    return spellings | {loose(name): name for name in (*classes, DEBRIS)}


def _merged(first: Determination, second: Determination) -> Determination:
    """Merge two rows that agree, keeping the first signature."""
    signed = first if first.determined_by or not second.determined_by else second
    return replace(signed, is_random_check=first.is_random_check or second.is_random_check)


def check_new_names(determined: Iterable[Determination], known: Sequence[str]) -> None:
    """A typing error would count as another taxon."""
    by_key = {Taxon(name).key: name for name in (*known, DEBRIS, UNKNOWN)}
    for name in sorted({each.taxon for each in determined if each.is_by_person and each.is_named}):
        if (key := Taxon(name).key) in by_key:
            continue
        near = difflib.get_close_matches(key, by_key, cutoff=0.75)
        if meant := next((by_key[other] for other in near if _is_slip(key, other)), None):
            raise HarnessError(
                f"{name} is nearly {meant}, and would count as another taxon. Correct it. If it "
                "is another, give it a row in the table of --taxonomy."
            )
        _warn(f"{name} is a new name, and counts as a taxon.")
        by_key[key] = name


def _is_slip(name: str, other: str) -> bool:
    """Whether they are a letter or two apart. Numbers tell taxa apart, as in Baetis sp. 2."""
    steps = difflib.SequenceMatcher(None, name, other).get_opcodes()
    letters = sum(max(b - a, d - c) for kind, a, b, c, d in steps if kind != "equal")
    return letters <= 2 and re.findall(r"[1-9]\d*", name) == re.findall(r"[1-9]\d*", other)


def _corrections(
    file: Path, predictions: Predictions, encoding: str | None
) -> Iterator[tuple[str, Determination]]:
    table = read_table(file, _ROLES, ["specimen"], encoding=encoding)
    if "taxon" not in table.places:
        raise HarnessError(f"{file} needs the columns specimen and label. Rename its columns.")
    if find_column(table.headings, ["second_confidence", "model_label"]) is not None:
        raise HarnessError(
            f"{file} holds the model's predictions, so its names are not all a person's. Give "
            "--corrections only the rows that were checked, with the columns sample, specimen and "
            "label."
        )
    by_id: dict[str, list[Identification]] = defaultdict(list)
    for each in predictions.rows:
        by_id[each.specimen].append(each)
    place = table.places.get("determined_on")
    cells = ["" if place is None else row.exact(place) for row in table.rows]
    days, blank = read_dates(cells), []
    for row, cell in zip(table.rows, cells, strict=True):
        if cell not in days and cell.casefold() not in ("", *NO_VALUE):
            raise HarnessError(f"{table.where(row)} has the unclear date {cell}. {DATE_REMEDY}")
        specimen = _specimen(table, row, by_id, predictions.path)
        if not (taxon := text_in(table, row, "taxon")):
            blank.append(specimen.specimen)
            continue
        signed = text_in(table, row, "determined_by"), str(days.get(cell, ""))
        is_check = text_in(table, row, "queue").casefold() == QUALITY_CONTROL
        yield table.where(row), Determination(specimen, taxon, True, *signed, is_check)
    if blank and len(blank) == len(table.rows):
        raise HarnessError(f"{file} has no name in its column {table.heading('taxon')}. Add some.")
    if blank:
        _warn(f"{file} has no label for {some(blank, 3)}. Those keep what the model said.")


def _specimen(
    table: Table, row: Row, by_id: Mapping[str, list[Identification]], other: Path
) -> Identification:
    table.filled(row, "specimen")
    name, sample = text_in(table, row, "specimen"), text_in(table, row, "sample")
    if name not in by_id:
        padded = [each for each in by_id if each.lstrip("0") == name.lstrip("0")]
        hint = f" Has a spreadsheet made it of {padded[0]}?" if padded else suggestion(name, by_id)
        raise HarnessError(
            f"{table.where(row)} names the specimen {name}, which is not in {other.name}.{hint} "
            "Correct or delete the row."
        )
    matches = [each for each in by_id[name] if sample in ("", each.sample)]
    if len(matches) == 1:
        return matches[0]
    given = f" in the sample {sample}" if sample else ""
    raise HarnessError(
        f"{table.where(row)} names the specimen {name}{given}, and {other.name} has it in "
        f"{some([each.sample for each in by_id[name]])}. Say which in a column called sample."
    )


def _warn(message: str) -> None:
    Problem("corrections", message).report()


class ErrorRate(NamedTuple):
    """`low` and `high` are Clopper and Pearson's 95% interval.

    Only a random sample says anything of the answers that nobody checked.
    """

    checked: int
    wrong: int
    low: float
    high: float
    is_random: bool


def error_rate(determined: Sequence[Determination], taxa: Taxa) -> ErrorRate | None:
    """Of the review page's random sample, or without one of all the `ok` rows that were checked."""
    checked = [e for e in determined if e.is_by_person and e.specimen.by_model.status == OK]
    drawn = [each for each in checked if each.is_random_check]
    if not (checked := drawn or checked):
        return None
    wrong = sum(not _agrees(each, taxa) for each in checked)
    right = len(checked) - wrong
    low = float(special.betaincinv(wrong, right + 1, 0.025)) if wrong else 0.0
    high = float(special.betaincinv(wrong + 1, right, 0.975)) if right else 1.0
    return ErrorRate(len(checked), wrong, low, high, bool(drawn))


def _agrees(each: Determination, taxa: Taxa) -> bool:
    """Whether the model was right. A family is right if the expert names a genus in it."""
    said = each.specimen.by_model.label
    return loose(said) == loose(each.taxon) or taxa[said] in taxa[each.taxon].ancestors
