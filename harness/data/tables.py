"""Reading a user's table, from CSV, TSV or xlsx. Every cell is text: `007` and `NA` stay so."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePath

from harness import limits
from harness.data.imaging.reading import IMAGE_SUFFIXES
from harness.data.rows import (
    ENCODING_REMEDY,
    Row,
    decode,
    delimited_rows,
    text_lines,
    workbook_sheets,
)
from harness.errors import HarnessError, Problem
from harness.text import some, suggestion, visible

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
OTHER_TABLE_SUFFIXES = (".txt", ".xls")
"""Taken for a table only where the user names the file. Excel saves Unicode text as .txt."""
_SEPARATORS = ",;\t|"
_ROWS_SEARCHED = 200
_COLUMN_TYPES = {"[t]", "[f]", ""}  # EcoTaxa's second row
_SHEET_ERROR = re.compile(r"#(N/A|REF!|NAME\?|VALUE!|DIV/0!|NUM!|NULL!|SPILL!)|#{3,}")

Roles = Mapping[str, Sequence[str]]
"""For each role, the headings that may play it. The first that a table has is taken."""

# EcoTaxa writes img_file_name, object_id, object_annotation_category and sample_id.
# taxonomist has img, individual and ind_id, and Darwin Core has scientificName.
PATH_HEADINGS = (
    *("path", "file", "file name", "image", "photo", "img_file_name", "img", "image file name"),
    *("file path", "image path", "image file", "image name"),
)
SPECIMEN_HEADINGS = (
    *("specimen", "specimen id", "specimen no", "specimen number", "specimen code"),
    *("individual", "individual id", "ind_id", "object_id"),
)
SAMPLE_HEADINGS = ("sample", "sample_id", "sample code", "sample no", "sample number", "event id")
SITE_HEADINGS = (
    "site",
    "site id",
    "site code",
    "site name",
    "station",
    "station id",
    "location id",
)
SCALE_HEADINGS = ("pixels per mm", "px per mm", "pixels/mm", "px/mm")
DATE_HEADINGS = (
    *("date", "sample date", "sampling date", "collection date", "date collected", "date sampled"),
    *("visit date", "event date", "object_date"),
)
LABEL_HEADINGS = ("label", "taxon", "object_annotation_category")
STAGE_HEADINGS = ("life stage", "stage")
RANKS = (
    *("subspecies", "species", "subgenus", "genus", "tribe", "subfamily", "family", "superfamily"),
    *("infraorder", "suborder", "order", "subclass", "class", "subphylum", "phylum", "kingdom"),
)


def ranks_from(rank: str) -> tuple[str, ...]:
    """That rank and those above it."""
    return RANKS[RANKS.index(rank) :]


_SPECIES = ("species", "scientific name", "species name")
_MAYBE_LABEL = (*_SPECIES, "class", *ranks_from("genus"))


@dataclass(frozen=True)
class Table:
    """The rows below a header. Each has a cell for every heading, and none is empty.

    Attributes:
        headings: as they are written.
        places: the position of the column that plays each role, such as `path` or `label`.
    """

    path: Path
    headings: list[str]
    places: Mapping[str, int]
    rows: list[Row]

    @cached_property
    def columns(self) -> list[str]:
        """The headings in lower case. One that recurs is numbered, so that it hides no other."""
        names = [" ".join(heading.lower().split()) for heading in self.headings]
        total, seen, columns = Counter(names), Counter[str](), []
        for name in names:
            seen[name] += 1
            columns.append(f"{name} ({seen[name]})" if name and total[name] > 1 else name)
        return columns

    def where(self, row: Row) -> str:
        return f"{self.path}, line {row.line}"

    def heading(self, role: str) -> str:
        return self.headings[self.places[role]]

    def cell(self, row: Row, role: str) -> str:
        """Empty if no column plays the role."""
        return row.cells[self.places[role]] if role in self.places else ""

    def filled(self, row: Row, role: str) -> str:
        """A cell that must not be empty."""
        if not visible(cell := self.cell(row, role)):
            raise HarnessError(f"{self.where(row)} has no {role}. Fill it in, or delete the row.")
        return cell


def heading_key(heading: str) -> str:
    """Case and word separators do not count, nor the mark of a comment or a required field."""
    return re.sub(r"[ _.-]", "", visible(heading).casefold()).strip("#*:")


def find_column(headings: Sequence[str], names: Sequence[str]) -> int | None:
    """The position of the first of `names` that is a heading."""
    keys = [heading_key(heading) for heading in headings]
    for name in names:
        if name in headings:
            return headings.index(name)
        if (key := heading_key(name)) and key in keys:
            return keys.index(key)
    return None


def read_table(
    path: Path,
    roles: Roles,
    needed: Sequence[str],
    *,
    encoding: str | None = None,
    label_column: str | None = None,
    reserved: Collection[str] = (),
    row_names: bool = False,
) -> Table:
    """Read a CSV, TSV or xlsx file. Its content says which it is.

    Args:
        roles: the columns to look for, each with the headings that it may have.
        needed: the roles without which the table is refused.
        encoding: of a text file, which is then decoded strictly.
        label_column: the heading that plays the role `label`, in place of the usual ones.
        reserved: headings that play no role, whatever they spell.
        row_names: whether the first column may have no heading, as R and pandas write it. It then
            plays the first needed role, if no other column does.
    """
    names = dict(roles)
    if "label" in roles:
        names["label"] = (*filter(None, [label_column]), *roles["label"], *_MAYBE_LABEL)
    search = _Search({role: set(map(heading_key, own)) for role, own in names.items()}, needed)
    data = limits.TABLE_BYTES.read(path)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise HarnessError(f"{path} is an old or a locked Excel file. Save it as .xlsx or CSV.")
    if data.startswith(b"PK\x03\x04"):
        header, rows = _from_workbook(path, data, search)
    else:
        header, rows = _from_text(path, data, search, encoding)
    widths = {len(row.cells) for row in rows if row.line > header.line and any(row.cells)}
    if row_names and widths == {len(header.cells) + 1}:
        header = replace(header, cells=["", *header.cells])
    headings = ["" if cell in reserved else cell for cell in header.cells]
    found = {role: find_column(headings, own) for role, own in names.items()}
    if row_names and found[needed[0]] is None and header.cells[:1] == [""]:
        found[needed[0]] = 0
    places = {role: place for role, place in found.items() if place is not None}
    if needed[0] not in places:
        hint = f" Is it in the encoding {encoding}?" if encoding else ""
        raise HarnessError(
            f"{path} needs a header row with the columns {' and '.join(needed)} ({needed[0]} may "
            f"be {some(list(roles[needed[0]][1:]), 6)}). Rename its columns.{hint}"
        )
    _refuse_rows_above(path, header, rows, places)
    body = _body(path, header, rows, places)
    if "label" in roles:
        places["label"] = _label_place(path, headings, body, roles["label"], label_column)
    table = Table(path, header.cells, places, body)
    _check_cells(table, headings)
    return table


@dataclass(frozen=True)
class _Header:
    """`fit` says whether it has every needed role, how many roles, and whether several cells."""

    fit: tuple[bool, int, bool]
    row: Row

    @property
    def is_complete(self) -> bool:
        return self.fit[0]


@dataclass(frozen=True)
class _Search:
    """The keys of each role's headings."""

    keys: dict[str, set[str]]
    needed: Sequence[str]

    def best(self, rows: Iterable[Row]) -> _Header:
        """The row that is most like a header, since a title above it may hold a heading's word."""
        headers = (_Header(self._fit(row), row) for row in islice(rows, _ROWS_SEARCHED))
        nothing = _Header((False, 0, False), Row(0, []))
        return max(headers, key=lambda header: header.fit, default=nothing)

    def holds_data(self, header: _Header, rows: list[Row], width: int) -> bool:
        """Whether a sheet has rows of the table, whose header has `width` headings.

        Notes may name a column or an image too, but do not list values under two headings,
        or an image in most of their rows.
        """
        below = [row for row in rows if row.line > header.row.line]
        only_describes = not below[1:] and all(" " in c for row in below for c in row.cells if c)
        if header.is_complete and header.fit[1] > 1 and not only_describes:
            return True
        # A list of images may go on under other headings, or under none.
        listed, needed_cells = (below, 1) if header.is_complete else (rows, min(width, 3))
        images = sum(
            any(map(_is_image, row.cells)) and sum(map(bool, row.cells)) >= needed_cells
            for row in listed
        )
        return "path" in self.needed and images >= max(len(listed) / 2, 1)

    def _fit(self, row: Row) -> tuple[bool, int, bool]:
        keys = {heading_key(cell) for cell in row.cells if not cell[:1].isdigit()} - {""}
        roles = {role for role, own in self.keys.items() if own & keys}
        return roles.issuperset(self.needed), len(roles), sum(map(bool, row.cells)) > 1


def _is_image(cell: str) -> bool:
    return PurePath(cell).suffix.lower() in IMAGE_SUFFIXES


def _from_workbook(path: Path, data: bytes, search: _Search) -> tuple[Row, list[Row]]:
    sheets = workbook_sheets(path, data)
    headers = {name: search.best(rows) for name, rows in sheets.items()}
    if not headers:
        raise HarnessError(f"{path} has no sheet of cells. Save it again.")
    name = max(headers, key=lambda name: headers[name].fit)
    width = sum(map(bool, headers[name].row.cells))
    data_sheets = [own for own in sheets if search.holds_data(headers[own], sheets[own], width)]
    if data_sheets[1:]:
        raise HarnessError(
            f"{path} has data on the sheets {some(data_sheets)}, and a table is one sheet. Put all "
            "the rows on one, or save the one that you mean as a file of its own."
        )
    name = data_sheets[0] if data_sheets else name
    if hidden := [str(row.line) for row in sheets[name] if row.hidden]:
        message = f"{path} has hidden or filtered rows, which are read too: {some(hidden)}."
        Problem("hidden rows", message, "Delete any that should not count.", [path]).report()
    return headers[name].row, sheets[name]


def _from_text(
    path: Path, data: bytes, search: _Search, encoding: str | None
) -> tuple[Row, list[Row]]:
    """The separator is the one that gives the best header.

    `csv.Sniffer` goes wrong on commas in a title, and CleverCSV on semicolons in a lineage.
    """
    text = decode(path, data, encoding)
    lines = text_lines(path, text)
    headers = {
        separator: search.best(delimited_rows(path, lines, separator, strict=False))
        for separator in _SEPARATORS
        if separator == "," or separator in text
    }
    separator = max(headers, key=lambda separator: headers[separator].fit)
    if "\0" in text and not headers[separator].is_complete:
        raise HarnessError(f"{path} is not text in {encoding or 'UTF-8'}. {ENCODING_REMEDY}")
    return headers[separator].row, list(delimited_rows(path, lines, separator))


def _refuse_rows_above(path: Path, header: Row, rows: list[Row], places: dict[str, int]) -> None:
    """Refuse data above the header, where sorting a sheet can leave it."""
    place, width = places.get("path"), sum(map(bool, header.cells))
    for row in rows:
        if place is None or row.line >= header.line:
            return
        is_full = sum(map(bool, row.cells)) >= width and len(row.cells) > place
        if is_full and _is_image(row.cells[place]):
            raise HarnessError(
                f"{path}, line {row.line} names {row.cells[place]} above the header, which is in "
                f"line {header.line}. Move the header to the top."
            )


def _body(path: Path, header: Row, rows: list[Row], places: dict[str, int]) -> list[Row]:
    """The rows below the header, less its repeats: tables that were joined each bring theirs."""
    width, body = len(header.cells), []
    limits.TABLE_CELLS.check(width * len(rows), path)
    headings = [visible(cell) for cell in header.cells]
    for row in rows:
        if row.line <= header.line or (_COLUMN_TYPES.issuperset(row.cells) and not row.faults):
            continue
        if extra := next(filter(None, row.cells[width:]), None):
            raise HarnessError(
                f"{path}, line {row.line} has more cells than the header: {extra!r} has no "
                "heading. Give it one, or quote any cell that holds a comma."
            )
        cells = row.cells[:width] + [""] * (width - len(row.cells))
        if not all(visible(cells[place]) == headings[place] for place in places.values()):
            body.append(replace(row, cells=cells))
    return body


def _check_cells(table: Table, headings: list[str]) -> None:
    """A column with a role occurs once, and holds nothing that would pass for a name."""
    for role, place in table.places.items():
        if sum(own.lower() == table.heading(role).lower() for own in headings if own) > 1:
            raise HarnessError(f"{table.path} has two {table.heading(role)} columns. Rename one.")
        for row in table.rows:
            cell, fault = row.cells[place], row.faults.get(place)
            if re.search(r"[\x00-\x1f]", cell):
                fault = f"a control character in {cell!r}. Remove it"
            elif _SHEET_ERROR.fullmatch(cell):
                fault = f"the spreadsheet's error {cell} for its {table.heading(role)}. Correct it"
            if fault:
                raise HarnessError(f"{table.where(row)} has {fault}.")


def _label_place(
    path: Path, headings: list[str], rows: list[Row], usual: Sequence[str], chosen: str | None
) -> int:
    """The column that the user chose, or one of the `usual` names, or a rank beyond doubt."""
    listed = some([heading for heading in headings if heading], 12)
    if chosen is not None:
        if (place := find_column(headings, [chosen])) is None:
            raise HarnessError(
                f"--label-column {chosen} is not a column of {path}."
                f"{suggestion(chosen, headings)} Its columns are: {listed}."
            )
        return place
    if (place := find_column(headings, usual)) is not None:
        return place
    found = {name: find_column(headings, [name]) for name in _MAYBE_LABEL}
    ranks = {name: place for name, place in found.items() if place is not None}
    if not ranks:
        raise HarnessError(
            f"{path} has no column label or taxon. Its columns are: {listed}. Name the one that "
            "holds the labels with --label-column."
        )
    if (place := _only_candidate(ranks, rows)) is not None:
        return place
    choices = "; ".join(_described(headings[place], place, rows) for place in ranks.values())
    raise HarnessError(
        f"{path} has no column label or taxon, and a rank could be the label: {choices}. "
        f"Choose with --label-column, such as --label-column {_quoted(headings, ranks)}."
    )


def _only_candidate(ranks: dict[str, int], rows: list[Row]) -> int | None:
    """`species` or `class`, if the table has one of the two, and no other rank divides it.

    So `class` may mean a classifier's class, but not Insecta above several orders. And `species`
    must not be a bare epithet that several genera share.
    """
    species = next((ranks[name] for name in _SPECIES if name in ranks), None)
    if (species is None) == ("class" not in ranks):
        return None
    place = ranks.get("class", species)
    assert place is not None
    # Higher ranks that disagree about a species are a mistake in the taxonomy, and no other label.
    dividing = RANKS if species is None else ("genus",)
    for other in (ranks[name] for name in dividing if name in ranks):
        pairs = {(row.cells[place], row.cells[other].casefold()) for row in rows}
        labels = [label for label, taxon in pairs if label and taxon]
        if len(set(labels)) < len(labels):
            return None
    return place


def _described(heading: str, place: int, rows: list[Row]) -> str:
    names = list(dict.fromkeys(row.cells[place] for row in rows if row.cells[place]))
    return f"{heading} has {some(names, 2) or 'no names'}"


def _quoted(headings: list[str], ranks: dict[str, int]) -> str:
    lowest = headings[next(iter(ranks.values()))]
    return f'"{lowest}"' if " " in lowest else lowest
