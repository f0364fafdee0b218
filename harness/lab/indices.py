"""The stream indices of each sample, from its named specimens."""

import difflib
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harness.data.cells import Numbers
from harness.data.spellings import NO_VALUE, loose
from harness.data.tables import Table, find_column
from harness.data.taxa import Lineages, name_key
from harness.errors import HarnessError
from harness.lab.corrections import DEBRIS, Determination

_EPT = ("Ephemeroptera", "Plecoptera", "Trichoptera")
_TOLERANCE = ("tolerance", "tolerance value", "tolval")


class Indices(NamedTuple):
    """`total` counts the named specimens. An index that cannot be told is None."""

    sample: str
    total: int
    richness: int
    ept_richness: int | None
    percent_ept: float | None
    shannon: float | None
    hilsenhoff: float | None
    unnamed: int
    debris: int


def sample_indices(
    determined: Sequence[Determination], lineages: Lineages, tolerances: Mapping[str, float]
) -> list[Indices]:
    by_sample = defaultdict(list)
    for each in determined:
        by_sample[each.sample].append(each)
    return [_indices(by_sample[sample], lineages, tolerances) for sample in sorted(by_sample)]


def knows_orders(lineages: Lineages) -> bool:
    return any("order" in own for own in lineages.by_label.values())


def order_of(name: str, lineages: Lineages) -> str | None:
    order = lineages.of(name).get("order")
    return next((own for own in _EPT if loose(own) == loose(name_key(order or name))), order)


def misspelled_orders(lineages: Lineages) -> dict[str, str]:
    """Each order that is nearly an EPT order, with that one. Mecoptera is not near enough."""
    orders = {order_of(label, lineages) or "" for label in lineages.by_label} - set(_EPT)
    near = {order: difflib.get_close_matches(order, _EPT, 1, 0.88) for order in sorted(orders)}
    return {order: own[0] for order, own in near.items() if own}


def read_tolerances(table: Table) -> dict[str, float]:
    """By the key of each label in a taxonomy that has a column of them."""
    if (place := find_column(table.headings, _TOLERANCE)) is None:
        return {}
    numbers, found = Numbers(table, [place], "tolerance"), {}
    for row in table.rows:
        if row.cells[place] and row.cells[place].casefold() not in NO_VALUE:
            found[name_key(table.cell(row, "label"))] = value = numbers.read(row, place)
            if not 0 <= value <= 10:
                raise HarnessError(f"{table.where(row)} has the tolerance {value:g}. Give 0 to 10.")
    return found


def _indices(
    own: list[Determination], lineages: Lineages, tolerances: Mapping[str, float]
) -> Indices:
    named = Counter(each.taxon for each in own if each.is_named)
    total, debris = named.total(), sum(each.taxon == DEBRIS for each in own)
    # Two labels, such as a larva's and an adult's, may stand for one taxon.
    taxon = {name: name_key(lineages.scientific_name(name)) for name in named}
    counts = Counter(taxon[name] for name in named.elements())
    distinct = counts.keys() - {above for name in named for above in lineages.above(name)}
    ept, has_orders = [n for n in named if order_of(n, lineages) in _EPT], knows_orders(lineages)
    rated = [tolerances[name_key(n)] for n in named.elements() if name_key(n) in tolerances]
    return Indices(
        own[0].sample,
        total,
        len(distinct),
        len(distinct & {taxon[name] for name in ept}) if has_orders else None,
        100 * sum(named[name] for name in ept) / total if has_orders and total else None,
        sum(n / total * math.log(total / n) for n in counts.values()) if total else None,
        sum(rated) / len(rated) if rated else None,
        len(own) - total - debris,
        debris,
    )
