"""A table's rows, and which column holds what."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.data.spellings import visible
from harness.errors import HarnessError


@dataclass(frozen=True)
class Row:
    """One line of a file or a sheet.

    Attributes:
        cells: as a spreadsheet shows them.
        stored: by position, the whole value of each number or date in a workbook.
        faults: by position, why a workbook's cell cannot be used.
    """

    line: int
    cells: list[str]
    stored: Mapping[int, str] = field(default_factory=dict)
    faults: Mapping[int, str] = field(default_factory=dict)
    hidden: bool = False

    def exact(self, place: int) -> str:
        """The cell, with any digits that its format hides."""
        return self.stored.get(place, self.cells[place])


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


def tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())
