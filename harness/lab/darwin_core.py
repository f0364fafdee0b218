"""A Darwin Core Archive: an Event core, an Occurrence extension, and EML."""

import io
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from urllib.parse import quote

from harness.data.lineages import Lineages
from harness.digests import digest
from harness.errors import HarnessError
from harness.lab.corrections import Determination
from harness.lab.events import HEADINGS, NUMBERS, Event
from harness.output import fill_page
from harness.spreadsheets import inert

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
    lineages: Lineages,
    ranks: Mapping[str, str],
    model: str,
    publisher: Publisher,
) -> bytes:
    """The named specimens of the dated samples. The quantities are plain counts."""
    tables = {
        "event.txt": _table(_EVENT, [{"eventID": s, "type": "Event", **events[s]} for s in events]),
        "occurrence.txt": _table(
            _OCCURRENCE, list(_occurrences(determined, events, lineages, ranks, model))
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
    lineages: Lineages,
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
            "scientificName": lineages.scientific_name(taxon),
            "verbatimIdentification": taxon,
            "taxonRank": ranks[taxon],
            **lineages.of(taxon),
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
