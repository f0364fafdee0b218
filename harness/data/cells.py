"""What a table's cells stand for: numbers, dates and files."""

# Path.is_file and is_dir raise for a name that is too long, which any cell may hold.
# ruff: noqa: PTH112, PTH113

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from harness.data.rows import Row
from harness.data.tables import Table
from harness.errors import HarnessError, Problem
from harness.text import readable_name, some, visible

_TIME = re.compile(r"(?<![T ,])[T ,]+\d\d?:\d\d.*")
_DAY_FIRST, _MONTH_FIRST = "%d %m %Y", "%m %d %Y"
_PLAIN = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_FIRST_YEAR = 1600

_Parts = tuple[str, ...]
_ROW_REMEDY = "Correct or delete the row."


def _grammar(mark: str, between_thousands: str) -> re.Pattern[str]:
    digits = rf"\d+|[1-9]\d{{0,2}}(?:[{between_thousands}\s'\u2019]\d{{3}})+"
    return re.compile(rf"[-+]?(?:(?:{digits})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


# Not Babel, which takes +1,234 for a fraction beyond doubt, and 1_0 for ten.
_BY_MARK = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def is_number(cell: str) -> bool:
    return bool(_values_by_mark(cell))


def whole_number(cell: str) -> int | None:
    """The cell's value if it is a whole number beyond doubt, as 2, 2,0 and 2E+00 are."""
    values = set(_values_by_mark(cell).values())
    return int(value) if len(values) == 1 and (value := values.pop()).is_integer() else None


def plain_decimal(cell: str) -> float | None:
    """For a column, such as one of latitudes, in which a point or a comma is the decimal mark."""
    return _values_by_mark(cell).get("," if "," in cell else ".")


class Numbers:
    """Reads some columns of a table. What 1,234 means is told by their other cells, or refused."""

    def __init__(self, table: Table, columns: Sequence[int], kind: str = "score") -> None:
        self._table, self._columns, self._kind = table, columns, kind

    def read(self, row: Row, place: int) -> float:
        """A workbook's number has all its digits, however few the sheet shows."""
        cell = row.exact(place)
        if not (readings := _values_by_mark(cell)):
            fault = (
                row.faults.get(place) or f"the {self._kind} {cell!r}. Each must be a finite number"
            )
            raise HarnessError(f"{self._table.where(row)} has {fault}.")
        if len(set(readings.values())) == 1 or place in row.stored:
            return next(iter(readings.values()))
        if "." in cell and self._marks != {","}:
            return readings["."]
        if "," in cell and len(self._marks) == 1:
            return readings[next(iter(self._marks))]
        low, high = sorted(readings.values(), key=abs)
        raise HarnessError(
            f"{self._table.where(row)}: {cell} may be {low:g} or {high:g}, and the other numbers "
            "do not settle it. Write them all with a decimal point, and no mark between thousands."
        )

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks of the cells that can be read in one way only."""
        cells = (
            row.cells[place]
            for row in self._table.rows
            for place in self._columns
            if place not in row.stored
        )
        return {mark for own in map(_values_by_mark, cells) if len(own) == 1 for mark in own}


def _values_by_mark(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that it can be read with."""
    text = cell.replace("\N{MINUS SIGN}", "-").removesuffix("%").rstrip()
    values = {}
    for mark, grammar in _BY_MARK.items():
        if grammar.fullmatch(text):
            value = float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(mark, "."))
            if math.isfinite(value):
                values[mark] = value / 100 if cell.endswith("%") else value
    return values


def without_time(cell: str) -> str:
    return _TIME.sub("", cell)


def read_dates(cells: Iterable[str]) -> dict[str, date]:
    """The day of each cell of a column that can be read beyond doubt.

    A column has one order of day and month. With points, the day is first unless a cell says not.
    """
    readings = {cell: _days_by_form(without_time(cell)) for cell in set(cells)}
    orders = {order for own in readings.values() if len(own) == 1 for order in own} - set(_PLAIN)
    found = {}
    for cell, own in readings.items():
        usual = {_DAY_FIRST} if "." in without_time(cell) else {_DAY_FIRST, _MONTH_FIRST}
        possible = {*_PLAIN, *(() if len(orders) > 1 else orders or usual)}
        if len(days := {day for order, day in own.items() if order in possible}) == 1:
            found[cell] = days.pop()
    return found


def checked_day(cell: str, days: Mapping[str, date], where: str) -> date:
    """The day on which something was done. `days` is what `read_dates` gave for its column."""
    if cell not in days or days[cell].year < _FIRST_YEAR:
        cause = "cannot be read"
        if cell not in days and _days_by_form(without_time(cell)):
            cause = "is unclear, as its column does not tell whether the day or the month is first"
        raise HarnessError(f"{where} has the date {cell}, which {cause}. Write it as 2026-05-31.")
    if days[cell] > date.today() + timedelta(1):  # it is tomorrow somewhere
        raise HarnessError(f"{where} has the date {cell}, which is yet to come. Correct it.")
    return days[cell]


def _days_by_form(text: str) -> dict[str, date]:
    """Not by dateutil, which completes "May 2026" with today's day."""
    words, found = " ".join(re.findall(r"\w+", text)), {}
    for form in (*_PLAIN, _DAY_FIRST, _MONTH_FIRST):
        with suppress(ValueError):
            day = datetime.strptime(words, form).date()
            is_last_century = form.endswith("%y") and day.year > date.today().year
            found[form] = day.replace(day.year - 100) if is_last_century else day
        if found and form in _PLAIN:
            return found if len(words) >= len("20260531") else {}
    return found


def path_parts(cell: str) -> _Parts:
    """Of a path in any system's spelling. An absolute one starts with a drive or an empty part."""
    text = cell.strip('"')  # as Windows copies a path
    if text.lower().startswith("file:/"):
        text = re.sub(r"^/+(?=[A-Za-z]:)", "", unquote(text[len("file:") :]))
    first, *others = re.split(r"[/\\]+", text)
    return tuple(part for part in (first, *filter(None, others)) if part != ".")


def file_name_key(name: str) -> str:
    """The same for names that Windows or macOS takes for one, or that look the same."""
    return visible(readable_name(name)).casefold()


def listed_files(table: Table, role: str, *, missing_ok: bool) -> dict[int, Path]:
    """The file in one column, by line, for each row that names one.

    A path is relative to the table. With `missing_ok`, one that is not found is given as written.
    """
    rows = [row for row in table.rows if table.cell(row, role)]
    files = {row.line: _as_written(table, table.cell(row, role)) for row in rows}
    absent = [row for row in rows if not os.path.isfile(files[row.line])]
    finder, matched, missing = _Finder(table, role, none_exist=len(absent) == len(rows)), [], []
    for row in absent:
        if (found := finder.find(row)) is None:
            missing.append(row)
            continue
        if readable_name(str(found)) != readable_name(str(files[row.line])):
            matched.append(f"{table.cell(row, role)} is read as {found}")
        files[row.line] = found
    if missing:
        cause = finder.why_missing(missing[0])
        message = (
            f"{table.where(missing[0])} names {table.cell(missing[0], role)}, which does not exist."
        )
        if not missing_ok:
            raise HarnessError(f"{message} {cause or _ROW_REMEDY}")
        if cause:
            Problem("missing files", message, cause, [table.path]).report()
    if matched:
        message = (
            f"In {table.path}, {len(matched)} of the {role}s do not exist as they are written, "
            f"and were matched to files. For example, {matched[0]}."
        )
        Problem("matched paths", message, files=[table.path]).report()
    return files


def _as_written(table: Table, cell: str) -> Path:
    """`fsdecode` makes it the same bytes where the locale is not UTF-8."""
    return table.path.parent / os.fsdecode(cell.replace("\\", "/").encode())


class _Finder:
    """Looks for the files of one column, whatever their case and Unicode form.

    `none_exist` says that no path of the column exists as it is written. Otherwise a bare name
    that is absent is a missing file, and is not looked for in other folders.
    """

    def __init__(self, table: Table, role: str, *, none_exist: bool) -> None:
        self._table, self._role, self._root = table, role, table.path.parent
        self._none_exist = none_exist
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, row: Row) -> Path | None:
        parts = self._parts(row)
        start, rest = (Path("/"), parts[1:]) if parts[:1] == ("",) else (self._root, parts)
        found = self._files(start, rest)
        if not found and _is_absolute(parts):
            is_local = os.path.isdir(_as_written(self._table, "/".join(parts)).parent)
            found = [] if is_local else self._moved(parts)
        elif not found and len(parts) == 1 and self._none_exist:
            found = self._in_own_folder(row, parts[0])
        if len(found) > 1:
            raise HarnessError(
                f"{self._table.where(row)} names {'/'.join(parts)}, which could be "
                f"{' or '.join(map(str, found[:3]))}. Write the path as it is on this disk."
            )
        return found[0] if found else None

    def why_missing(self, row: Row) -> str:
        """A cause with its remedy, or nothing if the file is simply absent."""
        parts = self._parts(row)
        folder = _as_written(self._table, "/".join(parts)).parent
        folder = next(iter(self._matches(self._root, parts[:-1])), folder)
        if os.path.isdir(folder):
            name, beside = file_name_key("".join(parts[-1:])), self._listing(folder)
            stems = {name, name.rpartition(".")[0]} - {""}
            near = [beside[key][0] for key in beside if key.rpartition(".")[0] in stems]
            return f"Its folder has {some(near, 3)}. {_ROW_REMEDY}" if near else ""
        if _is_absolute(parts):
            return (
                f"It is a path of another computer or drive, and nothing under {self._root} "
                "matches it. Put the table in a folder above the images, or write their paths "
                "from the table's folder."
            )
        return f"There is no folder {folder}, and paths start at the table's folder. {_ROW_REMEDY}"

    def _parts(self, row: Row) -> _Parts:
        return path_parts(self._table.cell(row, self._role))

    def _moved(self, parts: _Parts) -> list[Path]:
        """Under the table's folder, which stands for the folder that fits most of the paths.

        One choice for them all keeps a missing image from being matched to another of its name.
        """
        keys = tuple(map(file_name_key, parts))
        cut = max(range(1, len(parts)), key=lambda cut: self._origins[keys[:cut]], default=0)
        return self._files(self._root, parts[cut:])

    @cached_property
    def _origins(self) -> Counter[_Parts]:
        """For each folder of the other system, how many files are found if it is the table's."""
        return Counter(
            tuple(map(file_name_key, parts[:cut]))
            for parts in filter(_is_absolute, map(self._parts, self._table.rows))
            for cut in range(1, len(parts))
            if self._files(self._root, parts[cut:])
        )

    def _in_own_folder(self, row: Row, name: str) -> list[Path]:
        """In a folder called after the row's specimen or label, as taxonomist keeps images."""
        specimen, label = (self._table.cell(row, role) for role in ("specimen", "label"))
        for first, *rest in ((label, specimen, name), (specimen, name), (label, name)):
            starts = self._near_the_table.get(file_name_key(first), [])
            if found := [file for start in starts for file in self._files(start, tuple(rest))]:
                return found
        return []

    @cached_property
    def _near_the_table(self) -> dict[str, list[Path]]:
        """What lies beside the table or one level down, by `file_name_key`."""
        beside = [self._root / name for own in self._listing(self._root).values() for name in own]
        paths: dict[str, list[Path]] = defaultdict(list)
        for folder in (self._root, *beside):
            for key, names in self._listing(folder).items():
                paths[key] += [folder / name for name in names]
        return paths

    def _files(self, start: Path, parts: _Parts) -> list[Path]:
        return [path for path in self._matches(start, parts) if os.path.isfile(path)]

    def _matches(self, start: Path, parts: _Parts) -> list[Path]:
        """A name in the same case wins over the others."""
        paths = [start]
        for part in parts:
            deeper = []
            for path in paths:
                names = [".."] if part == ".." else self._listing(path).get(file_name_key(part), [])
                same_case = [name for name in names if readable_name(name) == part]
                deeper += [path / name for name in same_case or names]
            paths = deeper
        return paths

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            self._listings[folder] = defaultdict(list)
            try:
                for path in sorted(folder.iterdir()):
                    self._listings[folder][file_name_key(path.name)].append(path.name)
            except OSError:  # a file, or a folder that we may not read
                pass
        return self._listings[folder]


def _is_absolute(parts: _Parts) -> bool:
    return bool(parts) and bool(re.fullmatch("|~|[A-Za-z]:", parts[0]))
