"""What is known of each sample: when, where and how it was taken, and how much of it was sorted."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import NamedTuple

from harness.data.cells import Numbers, checked_day, plain_decimal, read_dates, whole_number
from harness.data.rows import Row
from harness.data.spellings import given, loose
from harness.data.tables import (
    DATE_HEADINGS,
    SAMPLE_HEADINGS,
    SITE_HEADINGS,
    Table,
    find_column,
    heading_key,
    read_table,
)
from harness.errors import Conflicts, HarnessError, Problem
from harness.lab.predictions import Predictions, sample_in, text_in
from harness.spreadsheets import as_typed
from harness.text import some

_DATE, _SIZE, _UNIT = "eventDate", "sampleSizeValue", "sampleSizeUnit"
_LATITUDE, _LONGITUDE, _DATUM = "decimalLatitude", "decimalLongitude", "geodeticDatum"
_FRACTION = "fraction"
_HEADINGS = {
    _DATE: (*DATE_HEADINGS[1:], "coll date", DATE_HEADINGS[0]),
    "locationID": SITE_HEADINGS,
    "samplingProtocol": ("sampling protocol", "protocol", "sampling method"),
    _SIZE: ("sample size value", "sample size", "sample area", "sampled area", "area sampled"),
    _UNIT: ("sample size unit", "area unit", "size unit"),
    "countryCode": ("country code",),
    _LATITUDE: ("decimal latitude", "latitude", "lat", "object_lat"),
    _LONGITUDE: ("decimal longitude", "longitude", "lon", "long", "lng", "object_lon"),
    _DATUM: ("geodetic datum", "datum"),
}
TERMS = tuple(_HEADINGS)
"""Those of Darwin Core."""
_DEGREES = {_LATITUDE: 90, _LONGITUDE: 180}
_SQUARE_METRES = {
    name: size
    for size, short, long in (
        (1.0, "m", "metre meter metres meters"),
        (1e-4, "cm", "centimetre centimeter centimetres centimeters"),
        (0.09290304, "ft", "foot feet"),
    )
    for name in (f"{short}2", f"{short}^2", f"sq{short}", *(f"square{w}" for w in long.split()))
}
_AREA_UNIT = r"(?:c?m|ft)\^?2|sq\.? ?(?:c?m|ft)"
_WITH_UNIT = re.compile(
    rf"(.+?)[ _]*[ _(\[]({_AREA_UNIT}|°?[NSEW]|°|dd|deg\w*|wgs ?84)[)\]]?", re.I
)
_SOUTH_OR_WEST = re.compile(r"[ _(\[°][SW][)\]]?$", re.I)
_SIZE_WITH_UNIT = re.compile(rf"(.*\d) ?({_AREA_UNIT})", re.I)
_SHARE = "fraction|proportion|share|percent(age)?|pct|%"
_SORTING = "(sort|pick|count|process|examin|analy[sz])(ed|ing)|(sub)?sampl(ed?|ing)"
_SORTED_SHARE = re.compile(f"(?=.*({_SHARE}))(?=.*({_SORTING}))({_SHARE}|{_SORTING}|of|the|[()])+")
_BARE_SHARE = re.compile("fraction|split|subsampl(e|ed|ing)|sorted|picked|aliquot")
_OTHER_SHARE = re.compile(
    "(square|grid|cell|tray)s?(counted|picked|sorted)|multipli"
    f"|(subsampl|split).*(factor|ratio|rate)|^(?=.*({_SHARE})).*(sorted|picked|subsampl)"
)
# Spreadsheets show an empty date as the last two.
_NO_FACT = ("unknown", "not known", "1899-12-30", "1900-01-00")
_YEAR_OR_MONTH = re.compile(r"((?:1[6-9]|20)\d\d)(?:[-/](0[1-9]|1[0-2]))?")
_INTERVAL = re.compile(r"(\d{4}(?:-[^/]+)?)/(\d{4}(?:-[^/]+)?|(?:\d\d-)?\d\d)")


@dataclass(frozen=True)
class Event:
    """One sample.

    Attributes:
        terms: what is known of it, by Darwin Core's terms.
        fraction: how much of it was sorted. None if other samples state a part, and it does not.
    """

    terms: Mapping[str, str]
    fraction: float | None

    @property
    def site(self) -> str:
        return self.terms.get("locationID", "")

    @property
    def when(self) -> str:
        return self.terms.get(_DATE, "")

    @property
    def first_day(self) -> date | None:
        start = self.when.partition("/")[0]
        return date.fromisoformat(f"{start}-01-01"[:10]) if start else None

    @property
    def area(self) -> float | None:
        """In square metres, if its size is an area."""
        unit = heading_key(unicodedata.normalize("NFKC", self.terms.get(_UNIT, "")))
        return float(self.terms.get(_SIZE, 0)) * _SQUARE_METRES.get(unit, 0) or None

    def abundance(self, count: int) -> float | None:
        """In the whole sample."""
        return count / self.fraction if self.fraction else None

    def density(self, count: float) -> float | None:
        """In a square metre."""
        return count / self.fraction / area if self.fraction and (area := self.area) else None


class _Cell(NamedTuple):
    """`row` has this one cell."""

    sample: str
    term: str
    heading: str
    row: Row

    @property
    def text(self) -> str:
        is_exact = self.term in (_DATE, _SIZE, _FRACTION, *_DEGREES)
        return self.row.exact(0) if is_exact else self.row.cells[0]


def sample_events(
    predictions: Predictions, file: Path | None, encoding: str | None, conflicts: Conflicts
) -> dict[str, Event]:
    """For every sample, in order: from `file`, or else from the predictions' own columns."""
    said: dict[str, dict[str, str]] = {name: {} for name in predictions.samples}
    if file:
        with conflicts.noting():
            table = _table_of_samples(file, set(said), encoding)
            cells = _cells(table, [text_in(table, row, "sample") for row in table.rows], False)
            _add(said, file, list(cells), conflicts, is_batch=False)
    with conflicts.noting():
        table = predictions.table
        cells = _cells(table, [sample_in(table, row) for row in table.rows], True)
        _add(said, table.path, list(cells), conflicts, is_batch=True)
    for own in said.values():
        for term, other in ((_LATITUDE, _LONGITUDE), (_LONGITUDE, _LATITUDE), (_UNIT, _SIZE)):
            if other not in own:
                own.pop(term, None)
        if own.get(_LATITUDE) == own.get(_LONGITUDE) == "0":  # what a form leaves when it has none
            del own[_LATITUDE], own[_LONGITUDE]
    has_parts = any(float(own.get(_FRACTION, 1)) < 1 for own in said.values())
    return {
        name: Event(
            {term: value for term, value in own.items() if term != _FRACTION},
            float(own[_FRACTION]) if _FRACTION in own else None if has_parts else 1.0,
        )
        for name, own in said.items()
    }


def _table_of_samples(file: Path, samples: set[str], encoding: str | None) -> Table:
    table = read_table(
        file, {"sample": SAMPLE_HEADINGS, **_HEADINGS}, ["sample"], encoding=encoding
    )
    if not _columns(table, False):
        raise HarnessError(f"{file} has no column such as date or site. Add or rename one.")
    listed = {text_in(table, row, "sample") for row in table.rows}
    if listed.isdisjoint(samples):
        raise HarnessError(f"{file} has none of the samples {some(sorted(samples))}. Name them so.")
    spare = {loose(name).lstrip("0"): name for name in listed - samples}
    if pairs := [
        f"{other} for the sample {sample}"
        for sample in sorted(samples - listed)
        if (other := spare.get(loose(sample).lstrip("0")))
    ]:
        raise HarnessError(f"{file} has {some(pairs, 20)}. Spell them alike.")
    return table


def _columns(table: Table, is_batch: bool) -> dict[str, int]:
    """Each term's column. A heading may end in a unit. A batch's `area` may be an animal's."""
    bare = [found[1] if (found := _unit_in(own)) else own for own in table.headings]
    places = {term: find_column(bare, names) for term, names in _HEADINGS.items()}
    numeric = {
        place: cells
        for place in range(len(bare))
        for cells in [{given(row.cells[place]) for row in table.rows} - {""}]
        if any(unicodedata.normalize("NFKC", cell)[0] in "0123456789.,-" for cell in cells)
    }
    datum = places[_DATUM]
    if datum is not None and read_dates(numeric.get(datum, ())):  # it is German for date
        places[_DATE], places[_DATUM] = datum if places[_DATE] is None else places[_DATE], None
    spare = [place for place in numeric if place not in (*places.values(), *table.places.values())]
    if not is_batch and places[_SIZE] is None:
        places[_SIZE] = next((own for own in spare if heading_key(bare[own]) == "area"), None)
    places[_FRACTION] = _fraction_column(table, numeric)
    if spare and not is_batch and (places[_LATITUDE] is None) != (places[_LONGITUDE] is None):
        raise HarnessError(
            f"{table.path} has a column for one coordinate, and "
            f"{some([table.headings[place] for place in spare])} may be the other. Call them "
            "latitude and longitude."
        )
    return {term: place for term, place in places.items() if place is not None}


def _fraction_column(table: Table, numeric: Mapping[int, set[str]]) -> int | None:
    """`numeric` has the cells of each column in which some start as numbers do."""
    keys = [heading_key(heading) for heading in table.headings]
    for place, key in enumerate(keys):
        if _SORTED_SHARE.fullmatch(key):
            return place
    for place, cells in numeric.items():
        # Whole numbers count the replicates of a subsample, and large ones are a sieve's mesh.
        wholes = [whole_number(cell.rstrip("uµμm ")) for cell in cells]
        most = 100 if keys[place] in ("fraction", "split") else 0
        if _BARE_SHARE.fullmatch(keys[place]) and any(not n or n <= most for n in wholes):
            return place
    for place in (place for place in numeric if _OTHER_SHARE.search(keys[place])):
        raise HarnessError(
            f"{table.path} has the column {table.headings[place]}, which may say how much of each "
            "sample was sorted. Give that in a column called fraction, as 0.25, 1/4 or 25%."
        )
    return None


def _unit_in(heading: str) -> re.Match[str] | None:
    return _WITH_UNIT.fullmatch(unicodedata.normalize("NFKC", heading))


def _cells(table: Table, samples: Sequence[str], is_batch: bool) -> Iterator[_Cell]:
    """Each value once. In a batch, the values of a specimen's images are joined."""
    for term, place in _columns(table, is_batch).items():
        heading, seen = table.headings[place], set()
        for sample, row in zip(samples, table.rows, strict=True):
            stored = {0: row.stored[place]} if place in row.stored else {}
            cell = as_typed(row.cells[place])
            for text in cell.split("; ") if is_batch else [cell]:
                is_fact = given(text) and text.lower() not in _NO_FACT
                is_namibia = (term, text) == ("countryCode", "NA")
                if (sample, text) in seen or not (is_fact or is_namibia):
                    continue
                seen.add((sample, text))
                sized = term == _SIZE and _SIZE_WITH_UNIT.fullmatch(text.replace("²", "2"))
                yield _Cell(
                    sample, term, heading, Row(row.line, [sized[1] if sized else text], stored)
                )
                if unit := sized or (term == _SIZE and _unit_in(heading)):
                    yield _Cell(sample, _UNIT, heading, Row(row.line, [unit[2]]))


def _add(
    said: dict[str, dict[str, str]],
    file: Path,
    cells: Sequence[_Cell],
    conflicts: Conflicts,
    *,
    is_batch: bool,
) -> None:
    """Add what one table says that `said` lacks."""
    reader, values = _Reader(file, cells), defaultdict(set)
    for cell in cells:
        if cell.sample in said and cell.term not in said[cell.sample]:
            with conflicts.noting():
                values[cell.sample, cell.term].add(reader.value(cell))
    for (sample, term), own in values.items():
        if len(own) > 1 and term == _DATE and is_batch:  # it was taken over several days
            ends = sorted(end for value in own for end in value.split("/"))
            said[sample][term] = f"{ends[0]}/{ends[-1]}"
        elif len(own) > 1 and term in _DEGREES and is_batch:
            message = f"The specimens of {sample} differ in {term}, so the archive has no place."
            Problem("samples", message, "Give one in --samples.").report()
        elif len(own) > 1 and not (is_batch and term in ("locationID", "samplingProtocol")):
            conflicts.append(
                f"{file} gives the sample {sample} the {term} {some(sorted(own), 3)}. Give it "
                "one, in --samples."
            )
        elif own:
            said[sample][term] = " | ".join(sorted(own))


class _Reader:
    """Reads a table's cells. The others tell its order of day and month, and its decimal mark."""

    def __init__(self, file: Path, cells: Sequence[_Cell]) -> None:
        self._file = file
        self._days = read_dates(end for c in cells if c.term == _DATE for end in _ends(c.text))
        rows = [cell.row for cell in cells if cell.term in (_SIZE, _FRACTION, *_DEGREES)]
        self._numbers = Numbers(Table(file, [""], {}, rows), [0], "sample size")

    def value(self, cell: _Cell) -> str:
        where, text = f"{self._file}, line {cell.row.line}", cell.text
        said = f"{where} has the {cell.heading} {text}"
        if cell.term == _DATE:
            ends = [self._date(end, where) for end in _ends(text)]
            if ends[0][: len(ends[-1])] > ends[-1]:
                raise HarnessError(f"{said}, which ends before it starts. Correct it.")
            return "/".join(dict.fromkeys(ends))
        if cell.term in _DEGREES:
            degrees = plain_decimal(text.removesuffix("\N{DEGREE SIGN}"))
            if degrees is None or abs(degrees) > _DEGREES[cell.term]:
                raise HarnessError(f"{said}. Give decimal degrees, such as -61.25.")
            is_negative = _SOUTH_OR_WEST.search(cell.heading)
            return f"{-abs(degrees) if is_negative else degrees:.10g}"
        if cell.term == _SIZE:
            if (size := self._numbers.read(cell.row, 0)) <= 0:
                raise HarnessError(f"{said}. Give a size above 0.")
            return f"{size:.10g}"
        if cell.term == _FRACTION:
            if not 0 < (fraction := _fraction(cell)) <= 1:
                raise HarnessError(f"{said}. Write the share that was sorted as 1/4 or 25%.")
            return repr(fraction)
        if cell.term == "countryCode" and not re.fullmatch("[A-Za-z]{2}", text):
            raise HarnessError(f"{said}. Give the two letters of ISO 3166, such as FI.")
        return text.upper() if cell.term == "countryCode" else text

    def _date(self, text: str, where: str) -> str:
        """At the precision that it has."""
        for form in ("%B %Y", "%b %Y"):
            with suppress(ValueError):
                text = f"{datetime.strptime(text, form):%Y-%m}"
        if not (coarse := _YEAR_OR_MONTH.fullmatch(text)):
            return str(checked_day(text, self._days, where))
        checked_day(text, {text: date(int(coarse[1]), int(coarse[2] or 1), 1)}, where)
        return text.replace("/", "-")


def _ends(text: str) -> list[str]:
    """One date, or the two of an interval. ISO 8601 lets the second leave out what it repeats."""
    if _YEAR_OR_MONTH.fullmatch(text) or not (interval := _INTERVAL.fullmatch(text)):
        return [text]
    start, end = interval.groups()
    return [start, end if end[:4].isdigit() and end[3:] else start[: -len(end)] + end]


def _fraction(cell: _Cell) -> float:
    """0 if it cannot be read, or is 1 or less under a heading of percents, and so unclear."""
    text = unicodedata.normalize("NFKC", cell.text)
    part, _, whole = re.sub("\N{FRACTION SLASH}| of ", "/", text).partition("/")
    value = plain_decimal(part.strip()) or 0.0
    if whole:
        return value / total if (total := plain_decimal(whole.strip())) else 0.0
    if re.search("%|percent|pct", cell.heading, re.I) and not cell.row.cells[0].endswith("%"):
        return value / 100 if value > 1 else 0.0
    return value
