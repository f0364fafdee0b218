"""Samples from a table of photographs: a manifest with labels, or a batch to identify."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from harness.data.cells import listed_files, read_dates, whole_number, without_time
from harness.data.folders import split_role
from harness.data.rows import Row
from harness.data.specimen_rules import SPECIMEN_HELP, specimen_by_rule, suggest_rules
from harness.data.spellings import NEARLY_EQUAL, alike, contrasted, read_names
from harness.data.tables import (
    DATE_HEADINGS,
    LABEL_HEADINGS,
    PATH_HEADINGS,
    SAMPLE_HEADINGS,
    SITE_HEADINGS,
    SPECIMEN_HEADINGS,
    TABLE_SUFFIXES,
    Roles,
    Table,
    read_table,
)
from harness.errors import HarnessError, Problem
from harness.methods.dataset import Listing, Reading
from harness.methods.samples import Sample
from harness.text import relative_path, some

_ROLES = {"path": PATH_HEADINGS, "specimen": SPECIMEN_HEADINGS, "mask": ["mask"]}
_MANIFEST_ROLES = {"label": LABEL_HEADINGS, "fold": ["fold"]}
_BATCH_ROLES = {"sample": SAMPLE_HEADINGS, "site": SITE_HEADINGS, "date": DATE_HEADINGS}


def find_manifest(root: Path) -> Path | None:
    """`root` itself, or a table called manifest in it or one folder down."""
    names = [f"manifest{suffix}" for suffix in TABLE_SUFFIXES]
    places = [root, *(path for up in ("", "*/") for name in names for path in root.glob(up + name))]
    return next(filter(Path.is_file, places), None)


def load_manifest(
    file: Path, specimen_rule: str | None, reading: Reading, *, missing_ok: bool = False
) -> Listing:
    """Photographs with labels. The table's other columns are kept under lower-case headings.

    Args:
        specimen_rule: tells the specimens from the paths, in place of a column.
        reading: may name the table's encoding and its label column.
        missing_ok: list the files that do not exist too, so that they are reported together.
    """
    table = _read(file, _MANIFEST_ROLES, ["path", "label"], reading)
    if not table.rows:
        raise HarnessError(f"{file} has no rows below its header. Add one for each image.")
    if "specimen" not in table.places and specimen_rule is None:
        raise _no_specimen_column(table)
    filled = ["path", "label"] if specimen_rule else ["path", "label", "specimen"]
    listed = _Photographs(table, filled, missing_ok=missing_ok)
    labels = listed.names("label")
    specimens: Sequence[str | None]
    if specimen_rule:
        pairs = zip(listed.paths, labels, strict=True)
        specimens = [specimen_by_rule(specimen_rule, path, label) for path, label in pairs]
    else:
        specimens = listed.names("specimen")
    others = _manifest_columns(table)
    columns = ({name: row.cells[place] for name, place in others.items()} for row in table.rows)
    samples = listed.samples(labels, specimens, [""] * len(labels), columns)
    doubts = [*listed.doubts, *_unconfirmed_labels(samples)]
    return Listing(samples, _description(table, specimen_rule), doubts=doubts)


def list_table(file: Path, reading: Reading) -> Listing:
    """Photographs to identify, whether their files exist or not.

    Without a specimen column, each image is a specimen that is named by its path from the table.
    Without a sample or a site, its lot is named after the table. Its label is empty unless
    `reading` names a column of labels. The other columns keep their headings as they are written.
    """
    roles = {**_BATCH_ROLES, "label": []} if reading.label_column else _BATCH_ROLES
    table = _read(file, roles, ["path"], reading)
    listed = _Photographs(table, ["path", "specimen"], missing_ok=True)
    _refuse_repeats(table, listed.paths)
    specimens, days = listed.names("specimen"), _days(table)
    if "sample" in table.places:
        lots = listed.names("sample")
    else:
        lots = _visits(table, listed.names("site"), days)
    samples = listed.samples(
        [table.cell(row, "label") for row in table.rows],
        specimens if any(specimens) else [relative_path(p, file.parent) for p in listed.paths],
        [lot or file.stem for lot in lots],
        _batch_columns(table, days),
    )
    doubts = [*_possible_splits(table, specimens, lots), *_possible_merges(table, samples, days)]
    return Listing(samples, doubts=[*listed.doubts, *doubts])


def _read(file: Path, roles: Roles, needed: Sequence[str], reading: Reading) -> Table:
    return read_table(
        file,
        {**_ROLES, **roles},
        needed,
        encoding=reading.encoding,
        label_column=reading.label_column,
    )


class _Photographs:
    """The files that a table's rows name, and the doubts about the columns read so far.

    `filled` has the roles whose column, if the table has one, may have no empty cell.
    """

    def __init__(self, table: Table, filled: Sequence[str], *, missing_ok: bool) -> None:
        for row in table.rows:
            for role in filled:
                if role in table.places:
                    table.filled(row, role)
        self._table = table
        self.paths = list(listed_files(table, "path", missing_ok=missing_ok).values())
        self._masks = listed_files(table, "mask", missing_ok=missing_ok)
        self.doubts: list[Problem] = []

    def names(self, role: str) -> list[str]:
        """Each row's name in a column. They are all empty if no column plays the role."""
        if role not in self._table.places:
            return [""] * len(self.paths)
        names, doubts = read_names(self._table, role, self.paths)
        self.doubts += doubts
        return names

    def samples(
        self,
        labels: Iterable[str],
        specimens: Iterable[str | None],
        lots: Iterable[str],
        columns: Iterable[dict[str, str]],
    ) -> list[Sample]:
        rows = zip(self._table.rows, self.paths, labels, specimens, lots, columns, strict=True)
        return [
            Sample(
                path,
                label,
                specimen,
                mask=self._masks.get(row.line),
                fold=read_fold(self._table, row),
                columns=others,
                lot=lot,
            )
            for row, path, label, specimen, lot, others in rows
        ]


def read_fold(table: Table, row: Row) -> int | None:
    if "fold" not in table.places or not (cell := row.exact(table.places["fold"])):
        return None
    number = re.sub(r"^(set|fold)[ _]?|[.,]0+$", "", cell, flags=re.IGNORECASE)
    if (fold := whole_number(number)) is not None and fold >= 0:
        return fold
    raise HarnessError(
        f"{table.where(row)} has the fold {cell!r}. A fold is a whole number, such as 0."
    )


def _no_specimen_column(table: Table) -> HarnessError:
    named = [
        (Path(table.cell(row, "path").replace("\\", "/")), table.cell(row, "label"))
        for row in table.rows
    ]
    return HarnessError(
        f"{table.path} has no specimen column. Add one. Or: {SPECIMEN_HELP}{suggest_rules(named)}"
    )


def _manifest_columns(table: Table) -> dict[str, int]:
    """A specimen's column under another name stays, so that `--group-by` can name it."""
    taken = {place for role, place in table.places.items() if role != "specimen"}
    return {
        name: place
        for place, name in enumerate(table.columns)
        if name and place not in taken and name != "specimen"
    }


def _description(table: Table, specimen_rule: str | None) -> str:
    """Names the table, and the columns that were taken."""
    notes = [f"labels from the column {table.heading('label')}"]
    if not specimen_rule and table.heading("specimen").lower() != "specimen":
        notes.append(f"specimens from {table.heading('specimen')}")
    for place in _manifest_columns(table).values():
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


def _refuse_repeats(table: Table, paths: list[Path]) -> None:
    seen = set()
    for row, path in zip(table.rows, paths, strict=True):
        if path in seen:
            raise HarnessError(
                f"{table.where(row)} repeats {table.cell(row, 'path')}. Keep one row."
            )
        seen.add(path)


def _days(table: Table) -> list[str]:
    """Each row's day, in one spelling wherever it can be read."""
    if "date" not in table.places:
        return [""] * len(table.rows)
    cells = [row.exact(table.places["date"]) for row in table.rows]
    dates = read_dates(cells)
    return [str(dates.get(cell) or without_time(cell)) for cell in cells]


def _visits(table: Table, sites: list[str], days: list[str]) -> list[str]:
    """Each visit to a site is a lot of its own, and may number its specimens from 1 again."""
    visits = set(zip(sites, days, strict=True))
    if "site" not in table.places or len(visits) == len(set(sites)):
        return sites
    for row, day in zip(table.rows, days, strict=True):
        if not day and sum(site == table.cell(row, "site") for site, _ in visits) > 1:
            raise HarnessError(
                f"{table.where(row)} has no date, and its site was visited more than once. "
                "Fill it in, or add a column called sample."
            )
    return [f"{site} {day}".strip() if site else "" for site, day in zip(sites, days, strict=True)]


def _batch_columns(table: Table, days: list[str]) -> Iterator[dict[str, str]]:
    taken = {table.places.get(role) for role in ("path", "specimen", "sample", "mask")}
    names = {
        place: heading if table.headings.count(heading) == 1 else table.columns[place]
        for place, heading in enumerate(table.headings)
        if heading and place not in taken
    }
    for row, day in zip(table.rows, days, strict=True):
        cells = dict(enumerate(row.cells))
        if (place := table.places.get("date", -1)) in row.stored:  # it may be shown as 5/1/26
            cells[place] = day
        yield {name: cells[place] for place, name in names.items()}


def _possible_splits(table: Table, specimens: list[str], lots: list[str]) -> Iterator[Problem]:
    """A specimen or a lot under two names would be counted twice."""
    for role, names in (("specimen", specimens), ("sample", lots)):
        if groups := alike(names):
            yield Problem(
                f"similar {role}s",
                f"In {table.path}, {role}s such as {contrasted(groups[0])} {NEARLY_EQUAL}, and "
                "count as different.",
                "If they are one, spell them alike.",
            )
    if any(lots) and not all(lots):
        yield Problem(
            "no sample",
            f"{table.where(table.rows[lots.index('')])} has no sample. Rows without one are "
            f"counted in the sample {table.path.stem}.",
            "Fill it in if that is wrong.",
        )


def _possible_merges(table: Table, samples: list[Sample], days: list[str]) -> Iterator[Problem]:
    """Two animals under one name would be counted once."""
    sites = [table.cell(row, "site") for row in table.rows]
    for role, cells in (("site", sites), ("date", days)):
        values = defaultdict(set)
        for sample, cell in zip(samples, cells, strict=True):
            values[sample.lot, str(sample.specimen)].add(cell)
        if mixed := [specimen for (_, specimen), own in values.items() if len(own - {""}) > 1]:
            yield Problem(
                f"several {role}s",
                f"In {table.path}, the images of {some(mixed, 3)} have several {role}s, and each "
                "counts as one animal.",
                "If they are several, tell them apart in a sample column.",
            )
