"""When, where and how each sample was taken, under Darwin Core's terms."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.data.cells import DATE_REMEDY, plain_decimal, read_dates
from harness.data.tables import (
    DATE_HEADINGS,
    SAMPLE_HEADINGS,
    SITE_HEADINGS,
    find_column,
    read_table,
)
from harness.errors import HarnessError, HarnessWarning
from harness.models.prediction_files import Predictions, text_in
from harness.text import some, suggestion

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
    days = read_dates(cells)
    if unread := sorted(cells - days.keys()):
        _warn(
            f"These dates cannot be read, or can be read in two ways: {some(unread, 3)}. Their "
            f"samples are not in the Darwin Core Archive. {DATE_REMEDY}"
        )
    events = {}
    for sample, own in sorted(said.items()):
        if (dates := own.pop("eventDate", set())) and dates <= days.keys():
            first, last = (pick(days[cell] for cell in dates) for pick in (min, max))
            events[sample] = {"eventDate": f"{first}" if first == last else f"{first}/{last}"}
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
    rows = [row for row in table.rows if text_in(table, row, "sample") in samples]
    if not rows:
        raise HarnessError(f"{file} has none of the samples {some(sorted(samples))}. Name them so.")
    listed = {text_in(table, row, "sample") for row in table.rows}
    if (lacking := sorted(samples - listed)) and (spare := sorted(listed - samples)):
        _warn(f"{file} has no row for {some(lacking, 3)}.{suggestion(lacking[0], spare)}")
    for row in rows:
        for term in HEADINGS.keys() & table.places.keys():
            is_exact = term == "eventDate" or term in NUMBERS
            cell = row.exact(table.places[term]) if is_exact else text_in(table, row, term)
            yield text_in(table, row, "sample"), term, cell


def _gathered(cells: Iterable[tuple[str, str, str]]) -> dict[str, dict[str, set[str]]]:
    said: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for sample, term, cell in cells:
        if cell:
            said[sample][term].add(cell)
    return {sample: dict(own) for sample, own in said.items()}


def _value(sample: str, term: str, cells: set[str]) -> str:
    if term not in NUMBERS:
        return " | ".join(sorted(cells))
    value, *others = {plain_decimal(cell) for cell in cells}
    if others or value is None or abs(value) > NUMBERS[term]:
        _warn(
            f"The sample {sample} has the {term} {some(sorted(cells), 3)}, which is left out of "
            "the archive. Give one decimal number."
        )
        return ""
    return f"{value:.10g}"


def _warn(message: str) -> None:
    warnings.warn(message, HarnessWarning, stacklevel=4)
