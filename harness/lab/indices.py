"""The stream indices of each sample, from its named specimens."""

import difflib
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harness.data.cells import Numbers
from harness.data.spellings import NO_VALUE, loose
from harness.data.tables import Table, find_column
from harness.data.taxa import Taxa, Taxon
from harness.errors import HarnessError
from harness.lab.corrections import DEBRIS, Determination

_EPT = ("Ephemeroptera", "Plecoptera", "Trichoptera")
# Labs seldom name these any further, and none holds an insect.
_GROUPS_ABOVE_ORDERS = {
    *("acari", "hydracarina", "hydrachnidia", "collembola", "crustacea", "ostracoda", "copepoda"),
    *("cladocera", "oligochaeta", "hirudinea", "polychaeta", "turbellaria", "nematoda"),
    *("nematomorpha", "nemertea", "gastropoda", "bivalvia", "hydrozoa", "bryozoa", "porifera"),
}
_TOLERANCE = ("tolerance", "tolerance value", "tolval")


class Indices(NamedTuple):
    """`total` counts the named specimens. An index that cannot be told is None."""

    sample: str
    total: int
    richness: int | None
    ept_richness: int | None
    percent_ept: float | None
    shannon: float | None
    hilsenhoff: float | None
    unnamed: int
    debris: int


def sample_indices(
    determined: Sequence[Determination], taxa: Taxa, tolerances: Mapping[Taxon, float]
) -> list[Indices]:
    by_sample = defaultdict(list)
    for each in determined:
        by_sample[each.sample].append(each)
    has_orders = knows_orders(taxa)
    return [_indices(by_sample[name], taxa, tolerances, has_orders) for name in sorted(by_sample)]


def knows_orders(taxa: Taxa) -> bool:
    return any("order" in each.lineage for each in taxa.listed)


def order_of(taxon: Taxon) -> str | None:
    """An EPT order is known by its name alone, and is spelled as usual."""
    order = taxon.lineage.get("order")
    key = loose(Taxon(order or taxon.name).key)
    if own := next((own for own in _EPT if loose(own) == key), None):
        return own
    for meant in difflib.get_close_matches(order or "", _EPT, 1, 0.88):  # Mecoptera is not so near
        raise HarnessError(f"The taxonomy has the order {order}. Write {meant}, to count as EPT.")
    return order


def may_be_ept(name: str, taxa: Taxa) -> bool:
    """Whether nothing tells if it is a mayfly, a stonefly or a caddisfly."""
    taxon = taxa[name]
    is_placed = order_of(taxon) or taxon.key in _GROUPS_ABOVE_ORDERS
    return not is_placed and taxon.lineage.get("phylum", "Arthropoda") == "Arthropoda"


def tolerance_of(name: str, taxa: Taxa, tolerances: Mapping[Taxon, float]) -> float | None:
    """Its own, or that of the nearest rated taxon above it."""
    upwards = Taxon(name), taxa[name], *taxa[name].ancestors
    return next((tolerances[each] for each in upwards if each in tolerances), None)


def read_tolerances(table: Table) -> dict[Taxon, float]:
    """For each label in a taxonomy that has a column of them."""
    if (place := find_column(table.headings, _TOLERANCE)) is None:
        return {}
    numbers, found = Numbers(table, [place], "tolerance"), {}
    for row in table.rows:
        if row.cells[place] and row.cells[place].casefold() not in NO_VALUE:
            found[Taxon(table.cell(row, "label"))] = value = numbers.read(row, place)
            if not 0 <= value <= 10:
                raise HarnessError(f"{table.where(row)} has the tolerance {value:g}. Give 0 to 10.")
    return found


def _indices(
    own: list[Determination], taxa: Taxa, tolerances: Mapping[Taxon, float], has_orders: bool
) -> Indices:
    named = Counter(each.taxon for each in own if each.is_named)
    total, debris = named.total(), sum(each.taxon == DEBRIS for each in own)
    unnamed = len(own) - total - debris
    if any(each.is_waiting for each in own):  # it could change any index
        return Indices(own[0].sample, total, None, None, None, None, None, unnamed, debris)
    # Two labels, such as a larva's and an adult's, may stand for one taxon.
    taxon = {name: taxa[name] for name in named}
    counts = Counter(taxon[name] for name in named.elements())
    distinct = counts.keys() - {above for each in taxon.values() for above in each.ancestors}
    ept = [name for name in named if order_of(taxon[name]) in _EPT]
    has_orders = has_orders and not any(may_be_ept(name, taxa) for name in named)
    values = {name: tolerance_of(name, taxa, tolerances) for name in named}
    rated = [value for value in map(values.get, named.elements()) if value is not None]
    return Indices(
        own[0].sample,
        total,
        len(distinct),
        len(distinct & {taxon[name] for name in ept}) if has_orders else None,
        100 * sum(named[name] for name in ept) / total if has_orders and total else None,
        sum(n / total * math.log(total / n) for n in counts.values()) if total else None,
        sum(rated) / len(rated) if rated else None,
        unnamed,
        debris,
    )
