"""A Darwin Core Archive: each sample's event, its occurrences, and EML."""

import io
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from urllib.parse import quote

from harness.data.cells import Numbers, is_number, plain_decimal, read_dates
from harness.data.spellings import NO_VALUE, loose
from harness.data.tables import (
    DATE_HEADINGS,
    SAMPLE_HEADINGS,
    SITE_HEADINGS,
    find_column,
    read_table,
)
from harness.data.taxa import Taxa
from harness.digests import digest
from harness.errors import HarnessError, Problem
from harness.lab.corrections import DATE_REMEDY, Determination
from harness.models.prediction_files import Predictions, text_in
from harness.output import fill_page
from harness.spreadsheets import inert
from harness.text import some

Event = dict[str, str]
HEADINGS = {
    "eventDate": DATE_HEADINGS,
    "locationID": SITE_HEADINGS,
    "samplingProtocol": ("sampling protocol", "protocol", "sampling method"),
    "sampleSizeValue": ("sample size value", "sample size"),
    "sampleSizeUnit": ("sample size unit",),
    "countryCode": ("country code",),
    "decimalLatitude": ("decimal latitude", "latitude", "lat", "object_lat"),
    "decimalLongitude": ("decimal longitude", "longitude", "lon", "object_lon"),
    "geodeticDatum": ("geodetic datum", "datum"),
}
NUMBERS = {"sampleSizeValue": float("inf"), "decimalLatitude": 90, "decimalLongitude": 180}
_YEAR_OR_MONTH = re.compile(r"(19|20)\d\d(-(0[1-9]|1[0-2]))?")
_INTERVAL = re.compile(r"(\d{4}-[^/]+)/(\d{4}-[^/]+)")


def sample_events(
    predictions: Predictions, file: Path | None, encoding: str | None
) -> dict[str, Event]:
    """For each sample that has a date, from the predictions' own columns or else from `file`."""
    said = _gathered(_in_predictions(predictions))
    if file:
        samples = {each.sample for each in predictions.rows}
        for sample, own in _gathered(_in_table(file, samples, encoding)).items():
            said[sample] = said.get(sample, {}) | own
    cells = {cell for own in said.values() for cell in own.get("eventDate", ())}
    days = {cell: str(day) for cell, day in read_dates(cells).items()}
    days |= {cell: cell for cell in cells if _YEAR_OR_MONTH.fullmatch(cell)}
    if unread := sorted(cells - days.keys()):
        raise HarnessError(
            f"These dates of samples cannot be read, or can be read in two ways: "
            f"{some(unread, 3)}. {DATE_REMEDY} Those of --samples replace the predictions' own."
        )
    events = {}
    for sample, own in sorted(said.items()):
        if dates := own.pop("eventDate", None):
            first, last = (pick(days[cell] for cell in dates) for pick in (min, max))
            events[sample] = {"eventDate": first if first == last else f"{first}/{last}"}
            events[sample] |= {term: _value(sample, term, values) for term, values in own.items()}
    return events


def _in_predictions(predictions: Predictions) -> Iterator[tuple[str, str, str]]:
    names = list(predictions.rows[0].columns)
    places = {term: find_column(names, own) for term, own in HEADINGS.items()}
    for row in predictions.rows:
        for term, place in places.items():
            cells = [] if place is None else row.columns[names[place]].split("; ")
            yield from ((row.sample, term, cell) for cell in cells)


def _in_table(
    file: Path, samples: set[str], encoding: str | None
) -> Iterator[tuple[str, str, str]]:
    table = read_table(file, {"sample": SAMPLE_HEADINGS, **HEADINGS}, ["sample"], encoding=encoding)
    if len(table.places) == 1:
        raise HarnessError(f"{file} has no column such as date or site. Add or rename one.")
    rows = [row for row in table.rows if text_in(table, row, "sample") in samples]
    if not rows:
        raise HarnessError(f"{file} has none of the samples {some(sorted(samples))}. Name them so.")
    listed = {text_in(table, row, "sample") for row in table.rows}
    spare = {loose(name).lstrip("0"): name for name in listed - samples}
    for sample in sorted(samples - listed):
        if other := spare.get(loose(sample).lstrip("0")):
            raise HarnessError(f"{file} has {other} for the sample {sample}. Spell them alike.")
    numbers = Numbers(table, [table.places[term] for term in NUMBERS if term in table.places])
    for row in rows:
        for term in HEADINGS.keys() & table.places.keys():
            is_exact = term == "eventDate" or term in NUMBERS
            cell = row.exact(table.places[term]) if is_exact else text_in(table, row, term)
            if term == "sampleSizeValue" and is_number(cell):  # it may have thousands
                cell = str(numbers.read(row, table.places[term]))
            yield text_in(table, row, "sample"), term, cell


def _gathered(cells: Iterable[tuple[str, str, str]]) -> dict[str, dict[str, set[str]]]:
    said: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for sample, term, cell in cells:
        # NA is Namibia.
        if cell and (cell.casefold() not in NO_VALUE or (term, cell) == ("countryCode", "NA")):
            ends = _INTERVAL.fullmatch(cell) if term == "eventDate" else None
            said[sample][term].update(ends.groups() if ends else [cell])
    return {sample: dict(own) for sample, own in said.items()}


def _value(sample: str, term: str, cells: set[str]) -> str:
    if term not in NUMBERS:
        return " | ".join(sorted(cells))
    values = {plain_decimal(cell) for cell in cells}
    said = f"The sample {sample} has the {term} {some(sorted(cells), 3)}"
    if any(value is None or abs(value) > NUMBERS[term] for value in values):
        raise HarnessError(f"{said}. Give a decimal number within its range, in --samples.")
    if term == "sampleSizeValue" and any(re.fullmatch(r"[1-9]\d{0,2},\d{3}", c) for c in cells):
        raise HarnessError(f"{said}, whose comma may mark thousands. Give it in --samples.")
    if len(values) > 1:
        Problem("samples", f"{said}, so the archive has none.", "Give one in --samples.").report()
        return ""
    return f"{values.pop():.10g}"


_ASSETS = Path(__file__).with_name("assets")
_COMMONS = "http://creativecommons.org"
LICENCES = {
    "CC0": f"{_COMMONS}/publicdomain/zero/1.0/legalcode",
    "CC-BY": f"{_COMMONS}/licenses/by/4.0/legalcode",
    "CC-BY-NC": f"{_COMMONS}/licenses/by-nc/4.0/legalcode",
}
_EVENT = ("eventID", "type", *HEADINGS)
_OCCURRENCE = (
    *("eventID", "occurrenceID", "basisOfRecord", "scientificName", "verbatimIdentification"),
    *("taxonRank", "order", "family", "organismQuantity", "organismQuantityType"),
    *("occurrenceStatus", "identifiedBy", "dateIdentified", "identificationVerificationStatus"),
)


@dataclass(frozen=True)
class Publisher:
    """What the archive and the page say of themselves."""

    title: str
    organisation: str | None
    licence: str | None

    def __post_init__(self) -> None:
        if self.licence and self.licence not in LICENCES:
            raise HarnessError(f"--licence must be one that GBIF takes: {', '.join(LICENCES)}.")


def archive(
    determined: Sequence[Determination],
    events: Mapping[str, Event],
    taxa: Taxa,
    ranks: Mapping[str, str],
    model: str,
    publisher: Publisher,
) -> bytes:
    """The named specimens of the dated samples. The quantities are plain counts."""
    tables = {
        "event.txt": _table(_EVENT, [{"eventID": s, "type": "Event", **events[s]} for s in events]),
        "occurrence.txt": _table(
            _OCCURRENCE, list(_occurrences(determined, events, taxa, ranks, model))
        ),
    }
    values = {
        "terms": {"Event": _EVENT, "Occurrence": _OCCURRENCE},
        "publisher": publisher,
        "licence_address": LICENCES.get(publisher.licence or ""),
        "model": model,
        "package": digest(tables),
        "today": date.today(),
    }
    for name in ("meta.xml", "eml.xml"):
        tables[name] = "".join(fill_page(_ASSETS / name, (), (), **values))
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, text in tables.items():
            bundle.writestr(name, text)
    return file.getvalue()


def _occurrences(
    determined: Sequence[Determination],
    events: Mapping[str, Event],
    taxa: Taxa,
    ranks: Mapping[str, str],
    model: str,
) -> Iterator[dict[str, str]]:
    """One for each taxon in a sample and each source of its name."""
    counts = Counter(
        (each.sample, each.taxon, each.is_by_person, each.determined_by, each.determined_on)
        for each in determined
        if each.is_named and each.sample in events
    )
    for group, count in sorted(counts.items()):
        sample, taxon, is_by_person, person, day = group
        yield {
            "eventID": sample,
            "occurrenceID": f"{quote(sample)}:{digest(group)[:12]}",
            "basisOfRecord": "MachineObservation",
            "scientificName": taxa[taxon].name,
            "verbatimIdentification": taxon,
            "taxonRank": ranks[taxon],
            **taxa[taxon].lineage,
            "organismQuantity": str(count),
            "organismQuantityType": "individuals",
            "occurrenceStatus": "present",
            "identifiedBy": person if is_by_person else model,
            "dateIdentified": day,
            "identificationVerificationStatus": (
                "ValidatedByHuman" if is_by_person else "PredictedByMachine"
            ),
        }


def _table(terms: Sequence[str], rows: Sequence[Mapping[str, str]]) -> str:
    """No cell is quoted, and `inert` leaves no tab or line break in one."""

    def cell(row: Mapping[str, str], term: str) -> str:
        return row.get(term, "") if term in NUMBERS else inert(row.get(term, ""))

    lines = [terms, *([cell(row, term) for term in terms] for row in rows)]
    return "".join("\t".join(line) + "\n" for line in lines)
