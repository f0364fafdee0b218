"""A table's numbers, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Sequence
from functools import cached_property

from harness.data.tables.table import Row, Table
from harness.errors import HarnessError


def _grammar(mark: str, between_thousands: str) -> re.Pattern[str]:
    digits = rf"\d+|[1-9]\d{{0,2}}(?:[{between_thousands}\s'\u2019]\d{{3}})+"
    return re.compile(rf"[-+]?(?:(?:{digits})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_BY_MARK = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def is_number(cell: str) -> bool:
    return bool(_readings(cell))


def whole(cell: str) -> int | None:
    """The cell's value if it is a whole number beyond doubt, as 2, 2,0 and 2E+00 are."""
    values = set(_readings(cell).values())
    return int(value) if len(values) == 1 and (value := values.pop()).is_integer() else None


def plain_decimal(cell: str) -> float | None:
    """For a column, such as one of latitudes, in which a point or a comma is the decimal mark."""
    return _readings(cell).get("," if "," in cell else ".")


class Numbers:
    """Reads some columns of a table. What 1,234 means is told by their other cells, or refused."""

    def __init__(self, table: Table, columns: Sequence[int], kind: str = "score") -> None:
        self._table, self._columns, self._kind = table, columns, kind

    def read(self, row: Row, place: int) -> float:
        """A workbook's number has all its digits, however few the sheet shows."""
        cell = row.exact(place)
        if not (readings := _readings(cell)):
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
        return {mark for own in map(_readings, cells) if len(own) == 1 for mark in own}


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that it can be read with."""
    text = cell.replace("\N{MINUS SIGN}", "-").removesuffix("%").rstrip()
    values = {}
    for mark, grammar in _BY_MARK.items():
        if grammar.fullmatch(text):
            value = float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(mark, "."))
            if math.isfinite(value):
                values[mark] = value / 100 if cell.endswith("%") else value
    return values
