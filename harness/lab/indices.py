"""The stream indices of each sample, from its named specimens."""

import difflib
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from harness.data.tables import ranks_from
from harness.data.taxa import DEBRIS, Taxon
from harness.lab.events import Event
from harness.lab.record import Determination, Record, dry_mass_of

_EPT = ("Ephemeroptera", "Plecoptera", "Trichoptera")
_EPT_KEYS = {name.lower() for name in _EPT}
# Labs seldom name these any further, and none holds an insect.
_GROUPS_ABOVE_ORDERS = {
    *("acari", "hydracarina", "hydrachnidia", "collembola", "crustacea", "ostracoda", "copepoda"),
    *("cladocera", "oligochaeta", "hirudinea", "polychaeta", "turbellaria", "nematoda"),
    *("nematomorpha", "nemertea", "gastropoda", "bivalvia", "hydrozoa", "bryozoa", "porifera"),
}
_ABOVE_INSECTS = {"kingdom": "animalia", "phylum": "arthropoda"}


class Indices(NamedTuple):
    """`total` counts the named specimens of target taxa. An index that cannot be told is None."""

    sample: str
    total: int
    richness: int | None
    ept_richness: int | None
    percent_ept: float | None
    shannon: float | None
    hilsenhoff: float | None
    unnamed: int
    debris: int
    non_target: int
    site: str
    abundance: float | None = None
    density: float | None = None
    dry_mass: float | None = None
    dry_mass_share: float | None = None
    biomass: float | None = None


def sample_indices(record: Record) -> list[Indices]:
    has_orders = knows_orders(record)
    return [
        _indices(sample, own, record.events[sample], has_orders)
        for sample, own in record.by_sample.items()
    ]


def knows_orders(record: Record) -> bool:
    is_listed = any(entry.get("order") for entry in record.taxonomy.entries.values())
    return is_listed or any(map(is_ept, {each.taxon for each in record.determined}))


def is_ept(taxon: Taxon) -> bool:
    return any(each.key in _EPT_KEYS for each in (taxon, *taxon.ancestors))


def may_be_ept(taxon: Taxon) -> bool:
    """Whether nothing tells if it is a mayfly, a stonefly or a caddisfly."""
    chain = {each.rank: each.key for each in (taxon, *taxon.ancestors)}
    return not (
        is_ept(taxon)
        or "order" in chain
        or taxon.rank in ranks_from("order")
        or not _GROUPS_ABOVE_ORDERS.isdisjoint(each.key for each in (taxon, *taxon.ancestors))
        or any(chain.get(rank, name) != name for rank, name in _ABOVE_INSECTS.items())
        or chain.get("class", "insecta") not in ("insecta", "hexapoda")
    )


def mistyped_orders(taxa: Iterable[Taxon]) -> Iterator[str]:
    for order in sorted({taxon.lineage.get("order", "") for taxon in taxa if not is_ept(taxon)}):
        for meant in difflib.get_close_matches(order, _EPT, 1, 0.88):  # Mecoptera is not so near
            yield f"The taxonomy has the order {order}. Write {meant}, to count as EPT."


def _indices(sample: str, own: Sequence[Determination], event: Event, has_orders: bool) -> Indices:
    named = [each.taxon for each in own if each.is_named]
    taxa = [taxon for taxon in named if taxon.is_target]
    total, debris = len(taxa), sum(each.taxon == DEBRIS for each in own)
    unnamed = len(own) - len(named) - debris
    blank = Indices(
        sample, total, None, None, None, None, None, unnamed, debris, len(named) - total, event.site
    )
    if any(each.is_waiting for each in own):  # it could change any index
        return blank
    coarse = {above for taxon in taxa for above in taxon.ancestors}
    present = coarse.union(taxa)
    coarse |= {taxon for taxon in taxa if not present.isdisjoint(taxon.members)}
    distinct = Counter(taxon for taxon in taxa if taxon not in coarse)
    has_orders = has_orders and not any(map(may_be_ept, set(taxa)))
    rated = [taxon.tolerance for taxon in taxa if taxon.tolerance is not None]
    shares = [n / distinct.total() for n in distinct.values()]
    counted = [each for each in own if each.taxon != DEBRIS and each.taxon.is_target]
    mass, with_mass = dry_mass_of(counted)
    return blank._replace(
        richness=len(distinct),
        ept_richness=sum(map(is_ept, distinct)) if has_orders else None,
        percent_ept=100 * sum(map(is_ept, taxa)) / total if has_orders and total else None,
        shannon=sum(share * math.log(1 / share) for share in shares) if total else None,
        hilsenhoff=sum(rated) / len(rated) if rated else None,
        abundance=event.abundance(total + unnamed),
        density=event.density(total + unnamed),
        dry_mass=mass,
        dry_mass_share=with_mass,
        biomass=mass and event.density(mass),
    )
