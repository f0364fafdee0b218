"""A Darwin Core Archive: each sample's event, its occurrences, and EML."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from urllib.parse import quote

from harness.data.taxa import Taxon, parse_taxon
from harness.digests import digest
from harness.errors import HarnessError
from harness.lab.events import TERMS, Event
from harness.lab.record import Determination, Record, seen_content
from harness.output import fill_page, seal
from harness.text import printable, some

_ASSETS = Path(__file__).with_name("assets")
_COMMONS = "http://creativecommons.org"
LICENCES = {
    "CC0": f"{_COMMONS}/publicdomain/zero/1.0/legalcode",
    "CC-BY": f"{_COMMONS}/licenses/by/4.0/legalcode",
    "CC-BY-NC": f"{_COMMONS}/licenses/by-nc/4.0/legalcode",
}
_EVENT = ("eventID", "type", *TERMS, "eventRemarks")
_RANKS = (
    *("kingdom", "phylum", "class", "order", "superfamily", "family", "subfamily", "tribe"),
    *("genus", "subgenus"),
)
_OCCURRENCE = (
    *("eventID", "occurrenceID", "basisOfRecord", "scientificName", "verbatimIdentification"),
    *("identificationQualifier", "lifeStage", "taxonRank", *_RANKS),
    *("organismQuantity", "organismQuantityType", "occurrenceStatus", "occurrenceRemarks"),
    *("identifiedBy", "dateIdentified", "identificationVerificationStatus"),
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


def archive(record: Record, model: str, publisher: Publisher) -> bytes | None:
    """The named specimens of the dated samples, if there are any such samples."""
    if not (events := {sample: event for sample, event in record.events.items() if event.when}):
        return None
    occurrences = (row for sample in events for row in _occurrences(record, sample, model))
    tables = {
        "event.txt": _table(_EVENT, map(_event, events, events.values())),
        "occurrence.txt": _table(_OCCURRENCE, occurrences),
    }
    values = {
        "terms": {"Event": _EVENT, "Occurrence": _OCCURRENCE},
        "publisher": publisher,
        "licence_address": LICENCES.get(publisher.licence or ""),
        "model": model,
        "package": digest(list(map(seal, tables.values()))),
        "today": date.today(),
    }
    for name in ("meta.xml", "eml.xml"):
        tables[name] = "".join(fill_page(_ASSETS / name, (), (), **values)).encode()
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, content in tables.items():
            bundle.writestr(name, content)
    return file.getvalue()


def lacks(record: Record, publisher: Publisher, most: int) -> Iterator[str]:
    """What is missing from the archive, with at most so many names in each sentence."""
    dated = {sample: event.terms for sample, event in record.events.items() if event.when}
    if undated := [sample for sample in record.events if sample not in dated]:
        yield (
            f"Samples with no date: {some(undated, most)}. So "
            f"{'they are not in the' if dated else 'there is no'} Darwin Core Archive. Give "
            "--samples a table with the columns sample and date."
        )
    for term, column, beside in (
        ("samplingProtocol", "protocol", "eventDate"),
        ("countryCode", "country code", "eventDate"),
        ("decimalLatitude", "latitude with longitude", "eventDate"),
        ("sampleSizeUnit", "sample size unit", "sampleSizeValue"),
        ("geodeticDatum", "datum", "decimalLatitude"),
    ):
        if without := [name for name, own in dated.items() if beside in own and term not in own]:
            which = "any sample" if len(without) == len(dated) else some(without, most)
            yield (f"The archive has no {term} for {which}. Give --samples the column {column}.")
    taxa = {each.taxon for each in record.determined if each.is_named and each.sample in dated}
    informal = sorted(taxon.name for taxon in taxa if not taxon.is_formal)
    if codes := [name for name in informal if not parse_taxon(name).parent]:
        yield (
            f"The archive has no scientific name for {some(codes, most)}, and gives a higher taxon "
            "where one is known. Give --taxonomy the columns label and scientificName."
        )
    if dated and not all(taxon.lineage.get("kingdom") for taxon in taxa):
        yield "Some names in the archive have no kingdom. Give --taxonomy that column."
    lacking = [f"--{name}" for name in ("organisation", "licence") if not getattr(publisher, name)]
    if dated and lacking:
        yield f"GBIF will not take the archive as it is. Give {' and '.join(lacking)}."


def _event(sample: str, event: Event) -> dict[str, str]:
    remark = "It is not known how much of the sample was sorted."
    if event.fraction:
        remark = f"{100 * event.fraction:.4g}% of the sample was sorted." * (event.fraction < 1)
    return {"eventID": sample, "type": "Event", **event.terms, "eventRemarks": remark}


def _occurrences(record: Record, sample: str, model: str) -> Iterator[dict[str, str]]:
    """One for each taxon, life stage and qualifier, and for each source of that name."""
    groups, event = defaultdict(list), record.events[sample]
    for each in (each for each in record.by_sample[sample] if each.is_named):
        source = each.decision.by if each.decision else model
        groups[each.taxon.wording, each.is_by_person, source].append(each)
    for (wording, is_by_person, source), own in sorted(groups.items()):
        taxon, named = own[0].taxon, _published(own[0].taxon)
        informal = taxon.name.removeprefix(f"{named.name} ") if taxon != named else ""
        typed = {each.decision.label if each.decision else each.specimen.label for each in own}
        days = sorted({str(e.decision.on) for e in own if e.decision and e.decision.on})
        quantity = event.abundance(len(own)) or len(own)
        # Its first animal tells it from other records, whoever named it and whenever.
        identity = digest(wording, min(_animal(each, event) for each in own))
        yield {
            "eventID": sample,
            "occurrenceID": f"{quote(sample)}:{identity[:16]}",
            "basisOfRecord": "MachineObservation",
            "scientificName": parse_taxon(named.name).name if named.is_formal else named.name,
            "verbatimIdentification": " | ".join(sorted(typed)),
            "identificationQualifier": taxon.qualifier or informal * (informal != taxon.name),
            "lifeStage": taxon.stage,
            "taxonRank": named.rank,
            **{rank: parse_taxon(name).name for rank, name in named.lineage.items()},
            "organismQuantity": f"{round(quantity, 2):.10g}",
            "organismQuantityType": "individuals",
            "occurrenceStatus": "present",
            "occurrenceRemarks": f"Counted: {len(own)}." * (quantity != len(own)),
            "identifiedBy": source,
            "dateIdentified": "/".join(dict.fromkeys(days[:1] + days[-1:])),
            "identificationVerificationStatus": (
                "ValidatedByHuman" if is_by_person else "PredictedByMachine"
            ),
        }


def _published(taxon: Taxon) -> Taxon:
    """A code or a numbered form is published under the nearest scientific name above it."""
    return next((each for each in (taxon, *taxon.ancestors) if each.is_formal), taxon)


def _animal(each: Determination, event: Event) -> str:
    """Every season has the same ids, so its picture tells it, or else its year."""
    contents = filter(None, map(seen_content, each.specimen.views))
    return f"{min(contents, default=event.when[:4])} {each.specimen.specimen}"


def _table(terms: Sequence[str], rows: Iterable[Mapping[str, str]]) -> bytes:
    """Programs read it, so values stay as typed. `printable` leaves no tab or line break."""
    lines = ("\t".join(printable(row.get(term, "")) for term in terms) + "\n" for row in rows)
    return "".join(["\t".join(terms) + "\n", *lines]).encode()
