"""What a taxonomy says of any name: a class, a higher taxon, or one that an expert has typed."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cached_property

from harness.data.tables import RANKS
from harness.text import visible

Lineage = Mapping[str, str]
"""A name's taxon at each rank that is known."""
_OPEN_ENDING = re.compile(r"( gen\.?)?( spp?\.?| indet\.?)$")
_BINOMIAL = re.compile(r"[A-Z][a-z]+ [a-z]{3,}")


class Lineages:
    """`by_label` has the rows of a taxonomy."""

    def __init__(self, by_label: Mapping[str, Lineage]) -> None:
        self.by_label = {label: _completed(own) for label, own in by_label.items()}

    def __bool__(self) -> bool:
        return bool(self.by_label)

    def of(self, name: str) -> Lineage:
        """From its own rank upwards. An unlisted species has the lineage of its genus."""
        if (known := self._by_key.get(name_key(name))) is not None:
            return known
        genus = self._by_key.get(name_key(name).partition(" ")[0], {})
        return _from(genus, "genus") if "genus" in genus else {}

    def rank(self, name: str) -> str:
        """Empty where the taxonomy does not tell."""
        lineage = self.of(name)
        for rank, taxon in lineage.items():
            if name_key(taxon) == name_key(name):
                return rank
        lowest = next(iter(lineage), "")
        if _BINOMIAL.fullmatch(name.replace("_", " ")) and lineage:
            return "species"
        is_own = name_key(name) in self._by_key and self._uses[lowest, lineage.get(lowest)] == 1
        return lowest if is_own and lowest in ("species", "genus") else ""

    def scientific_name(self, name: str) -> str:
        """The taxon that a code such as `cal` stands for, or else the name itself."""
        return self.of(name).get(self.rank(name), name)

    def above(self, name: str) -> set[str]:
        """The keys of the taxa that hold it, less its own."""
        taxa = {name_key(taxon) for taxon in self.of(name).values()}
        if _BINOMIAL.fullmatch(name.replace("_", " ")):
            taxa.add(name_key(name).partition(" ")[0])
        return taxa - {name_key(self.scientific_name(name))}

    @cached_property
    def _by_key(self) -> dict[str, Lineage]:
        higher = {
            name_key(taxon): _from(own, rank)
            for own in self.by_label.values()
            for rank, taxon in own.items()
        }
        return higher | {name_key(label): own for label, own in self.by_label.items()}

    @cached_property
    def _uses(self) -> Counter[tuple[str, str | None]]:
        return Counter(pair for own in self.by_label.values() for pair in own.items())


def name_key(name: str) -> str:
    """The same for Baetis, baetis and Baetis sp."""
    return _OPEN_ENDING.sub("", visible(name.replace("_", " ")).casefold())


def _completed(lineage: Lineage) -> Lineage:
    """In the order of the ranks, and with a bare epithet joined to its genus."""
    known = {rank: lineage[rank] for rank in RANKS if lineage.get(rank)}
    if {"species", "genus"} <= known.keys() and " " not in known["species"]:
        known["species"] = f"{known['genus']} {known['species'].lower()}"
    return known


def _from(lineage: Lineage, rank: str) -> Lineage:
    return {own: taxon for own, taxon in lineage.items() if own in RANKS[RANKS.index(rank) :]}
