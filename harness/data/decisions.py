"""What people have decided about specimens: reading it from tables, and which decision stands."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from itertools import combinations
from pathlib import Path

from harness.data.cells import checked_day, path_parts, read_dates, whole_number
from harness.data.rows import Row
from harness.data.spellings import given
from harness.data.tables import (
    DATE_HEADINGS,
    LABEL_HEADINGS,
    SAMPLE_HEADINGS,
    SPECIMEN_HEADINGS,
    STAGE_HEADINGS,
    Table,
    find_column,
    heading_key,
    read_table,
)
from harness.data.taxa import parse_taxon
from harness.data.taxonomy import Taxonomy
from harness.errors import Conflicts, HarnessError, Problem
from harness.spreadsheets import as_typed
from harness.text import some

QUALITY_CONTROL = "quality control"
PICTURE_ID = re.compile("p[0-9a-f]{15}")
_ROLES = {
    "specimen": SPECIMEN_HEADINGS,
    "taxon": LABEL_HEADINGS,
    "sample": SAMPLE_HEADINGS,
    "by": [
        *("determined_by", "identified by", "object_annotation_person_name", "determiner"),
        "taxonomist",
    ],
    "on": ["determined_on", "date identified", "identification date", "object_annotation_date"],
    "at": ["determined_at"],
    "time": ["object_annotation_time"],
    "date": DATE_HEADINGS,
    "stage": STAGE_HEADINGS,
    "qualifier": ["identification qualifier", "qualifier"],
    **{name: [name] for name in ("queue", "drawn", "picture", "path")},
}
_GUESSES = ("predicted", "dubious", "unclassified", "discarded", "predictedbymachine", "unverified")
_OF_PREDICTIONS = (["second_confidence"], ["model_label"], ["confidence", "status"])


@dataclass(frozen=True)
class Decision:
    """A person's name for a specimen. All but `specimen` and `file` may be empty.

    Attributes:
        label: as it was typed. It is empty in a row that withdraws the decision of its time.
        file, line: where it is written.
        by, on, at: who made it, on which day, and at what time.
        picture: the `picture_id` of an image that the person saw.
        path: the image that its row names, as it is written.
        queue: why the specimen was on the review page.
        drawn: the size of that page's random sample.
        dated: its row's date under a heading that may be the sample's or the decision's.
    """

    sample: str
    specimen: str
    label: str
    file: Path
    line: int = 0
    by: str = ""
    on: date | None = None
    at: datetime | None = None
    picture: str = ""
    path: str = ""
    queue: str = ""
    drawn: int | None = None
    dated: date | None = None

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"

    def is_before(self, other: "Decision") -> bool:
        if self.at and other.at:
            return self.at < other.at
        if self.on and other.on and self.on != other.on:
            return self.on < other.on
        # The review page saves what was loaded into it above what was then decided there.
        return bool(other.at) and self.file == other.file and self.line < other.line


def picture_id(content: str) -> str:
    """The digest of an image's file, for a table. A spreadsheet cannot take it for a number."""
    return f"p{content[:15]}"


def guessed_lines(table: Table) -> set[int]:
    """Those whose names another program gave, and no person confirmed."""
    found = set()
    for place, key in enumerate(map(heading_key, table.headings)):
        said = [heading_key(row.cells[place]) for row in table.rows] if "status" in key else []
        is_ecotaxas = key == "objectannotationstatus" and any(said)
        for row, status in zip(table.rows, said, strict=False):
            if status not in ("validated", "v") if is_ecotaxas else status in _GUESSES:
                found.add(row.line)
    return found


def read_decisions(file: Path, encoding: str | None, conflicts: Conflicts) -> Iterator[Decision]:
    """One for each row that has a person's name for a specimen."""
    with conflicts.noting():
        table = _table(file, encoding)
        guessed, blank = guessed_lines(table), []
        rows = [row for row in table.rows if row.line not in guessed]
        days = {role: read_dates(_day(table, row, role) for row in rows) for role in ("on", "date")}
        for row in rows:
            with conflicts.noting():
                if (decision := _decision(table, row, days)).label or decision.at:
                    yield decision
                else:
                    blank.append(decision.specimen)
        if blank and len(blank) == len(table.rows):
            raise HarnessError(
                f"{file} has no name in its column {table.heading('taxon')}. Add some."
            )
        if blank:
            message = f"{file} has no label for {some(blank, 3)}. Those rows decide nothing."
            Problem("corrections", message).report()
        if guessed:
            message = f"Rows of {file} that only a program named, and that are left out"
            Problem("corrections", f"{message}: {len(guessed)}.").report()


def standing(decisions: Sequence[Decision], taxonomy: Taxonomy) -> Decision | None:
    """The latest about one specimen. Of several that agree, the one that says the most."""
    withdrawn = {each.at for each in decisions if not each.label}
    left = [each for each in decisions if each.at not in withdrawn]
    latest = [each for each in left if not any(map(each.is_before, left))] or left
    for first, other in combinations({each.label: each for each in latest}.values(), 2):
        one, another = taxonomy[first.label], taxonomy[other.label]
        if one != another or (one.stage and another.stage and one.stage != another.stage):
            raise HarnessError(
                f"{other.where} calls the specimen {other.specimen} {other.label}, but "
                f"{first.where} calls it {first.label}. Keep one of the two rows, or give the one "
                "that is to stand a later determined_on."
            )

    def fullness(each: Decision) -> tuple[bool, ...]:
        taxon = taxonomy[each.label]
        return tuple(map(bool, (taxon.qualifier, taxon.stage, each.by, each.on, each.picture)))

    return max(latest, key=fullness, default=None)


def doubtful_names(decisions: Iterable[Decision], taxonomy: Taxonomy) -> Iterator[str]:
    """Each name of a person's that nothing lists, and that may be another way to write one."""
    known = {parse_taxon(name).key: name for name in (*taxonomy.names, "debris", "unknown")}
    typed = {decision.label: decision for decision in decisions}
    for label, decision in sorted(typed.items()):
        if (taxon := parse_taxon(label)).key in known:
            continue
        if taxon.members and all(own.key in known for own in taxon.members):
            continue
        spelled = [own for own in (taxon, *taxon.ancestors) if own.is_formal or not own.parent]
        if meant := next(filter(None, (_nearly(own.key, known) for own in spelled)), None):
            yield (
                f"{decision.where}: {label} is nearly {meant}, and would count as another taxon. "
                "Correct it. If it is another, give it a row in the table of --taxonomy."
            )
        elif re.match(r"[A-Z]\. ?[a-z]", label):
            yield f"{decision.where}: {label} has a shortened genus. Write it in full."
        elif taxon.rank == "species" and label == taxon.name.title() != taxon.name:
            yield (
                f"{decision.where}: {label} may be a species, or a genus with its author. Write "
                f"{taxon.name}, or {label.split()[0]}."
            )
        else:
            Problem("corrections", f"{label} is a new name, and counts as a taxon.").report()
            known |= {own.key: own.name for own in (taxon, *taxon.ancestors)}


def _nearly(key: str, known: Mapping[str, str]) -> str | None:
    """A known name that is a letter or two away. Numbers tell names apart, as in syn02."""
    for other in [] if key in known else difflib.get_close_matches(key, known, cutoff=0.75):
        steps = difflib.SequenceMatcher(None, key, other).get_opcodes()
        letters = sum(max(b - a, d - c) for kind, a, b, c, d in steps if kind != "equal")
        if letters <= 2 and re.findall(r"[1-9]\d*", key) == re.findall(r"[1-9]\d*", other):
            return known[other]
    return None


def _table(file: Path, encoding: str | None) -> Table:
    table = read_table(file, _ROLES, ["specimen"], encoding=encoding)
    if "taxon" not in table.places:
        raise HarnessError(f"{file} needs the columns specimen and label. Rename its columns.")
    if any(
        all(find_column(table.headings, [n]) is not None for n in own) for own in _OF_PREDICTIONS
    ):
        raise HarnessError(
            f"{file} holds the model's predictions, so its names are not all a person's. Give "
            "--corrections only the rows that were checked, with the columns sample, specimen and "
            "label."
        )
    return table


def _decision(table: Table, row: Row, days: Mapping[str, Mapping[str, date]]) -> Decision:
    """`days` has what `read_dates` gave for the columns `on` and `date`."""
    sample, specimen = (as_typed(table.cell(row, role)) for role in ("sample", "specimen"))
    said = {role: given(as_typed(table.cell(row, role))) for role in _ROLES}
    label = "unknown" if table.cell(row, "taxon") == "?" else _label(said)
    if label and not specimen:
        table.filled(row, "specimen")
    cell = _day(table, row, "on") if label else ""
    day = checked_day(cell, days["on"], table.where(row)) if cell else None
    when = f"{day}T{said['time'].zfill(6)}" if day and said["time"] else said["at"]
    try:
        time = datetime.fromisoformat(when) if when else None
    except ValueError:
        raise HarnessError(
            f"{table.where(row)} has the unclear time {when}. Restore it, or empty the cell."
        ) from None
    return Decision(
        *(sample, specimen, label, table.path, row.line, said["by"], day),
        at=time and time.replace(tzinfo=time.tzinfo or UTC),
        picture=said["picture"] if PICTURE_ID.fullmatch(said["picture"]) else "",
        path="/".join(path_parts(said["path"])) if said["path"] else "",
        queue=said["queue"].casefold(),
        drawn=whole_number(said["drawn"]),
        dated=days["date"].get(_day(table, row, "date")),
    )


def _label(said: Mapping[str, str]) -> str:
    """With any stage and qualifier that have columns of their own."""
    taxon = parse_taxon(said["taxon"])
    stage = taxon.stage or parse_taxon(f"{taxon.name} {said['stage']}").stage
    qualifier = taxon.qualifier or parse_taxon(f"{taxon.name} {said['qualifier']}").qualifier
    if qualifier.startswith(("cf", "aff", "nr")) and not taxon.qualifier:
        qualifier = f"{qualifier.split()[0].rstrip('.')}. {taxon.name.split()[-1]}"
    if not taxon.is_named or (stage, qualifier) == (taxon.stage, taxon.qualifier):
        return said["taxon"]
    return str(replace(taxon, stage=stage, qualifier=qualifier))


def _day(table: Table, row: Row, role: str) -> str:
    return given(row.exact(table.places[role])) if role in table.places else ""
