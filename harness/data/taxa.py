"""What a taxonomy says of any name: a class, a higher taxon, or one that an expert has typed."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.data.tables import RANKS
from harness.text import visible

Lineage = Mapping[str, str]
"""A name's taxon at each rank that is known, as tables and model files hold it."""
_OPEN_ENDING = re.compile(r"( gen\.?)?( spp?\.?| indet\.?)$")
_BINOMIAL = re.compile(r"[A-Z][a-z]+ [a-z]{3,}")


@dataclass(frozen=True)
class Taxon:
    """A name with its place. Baetis, baetis and Baetis sp. are one taxon.

    Attributes:
        name: the scientific name, where a class is a code such as `cal`.
        rank: empty where the taxonomy does not tell.
        parent: the nearest taxon above it that is known.
    """

    name: str = field(compare=False)
    rank: str = field(default="", compare=False)
    parent: "Taxon | None" = field(default=None, compare=False)
    key: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", _key(self.name))

    @property
    def ancestors(self) -> list["Taxon"]:
        """From its parent upwards."""
        return [self.parent, *self.parent.ancestors] if self.parent else []

    @property
    def lineage(self) -> dict[str, str]:
        """The names at each known rank, from its own upwards. Empty if no taxonomy has it."""
        return {each.rank: each.name for each in (self, *self.ancestors) if each.rank}


class Taxa:
    """Gives the `Taxon` of any name, as in `taxa["Baetis sp."]`, from a taxonomy's rows."""

    def __init__(self, by_label: Mapping[str, Lineage]) -> None:
        rows = {label: _completed(own) for label, own in by_label.items()}
        self._labels = list(rows)
        self._uses = Counter(pair for own in rows.values() for pair in own.items())
        self._lineages = {
            _key(name): _from(own, rank) for own in rows.values() for rank, name in own.items()
        } | {_key(label): own for label, own in rows.items()}

    @property
    def names(self) -> list[str]:
        """Every label, and every name at any rank."""
        return [*self._labels, *(name for _, name in self._uses)]

    @property
    def listed(self) -> list[Taxon]:
        """One for each row."""
        return [self[label] for label in self._labels]

    def __getitem__(self, name: str) -> Taxon:
        lineage = self._lineage(name)
        rank = self._rank(name, lineage)
        above = _from(lineage, rank) if rank else lineage
        parent = None
        for own in reversed([each for each in above if each != rank]):
            parent = Taxon(above[own], own, parent)
        if _is_binomial(name) and Taxon(genus := re.split("[ _]", name)[0]) != parent:
            parent = Taxon(genus, "", parent)
        return Taxon(lineage.get(rank, name), rank, parent)

    def _lineage(self, name: str) -> Lineage:
        """An unlisted species has the lineage of its genus."""
        if (known := self._lineages.get(_key(name))) is not None:
            return known
        genus = self._lineages.get(_key(name).partition(" ")[0], {})
        return _from(genus, "genus") if "genus" in genus else {}

    def _rank(self, name: str, lineage: Lineage) -> str:
        for rank, own in lineage.items():
            if _key(own) == _key(name):
                return rank
        if _is_binomial(name) and lineage:
            return "species"
        # A code stands for its lowest taxon, unless another class shares that.
        lowest = next(iter(lineage), "")
        is_own = _key(name) in self._lineages and self._uses[lowest, lineage.get(lowest, "")] == 1
        return lowest if is_own and lowest in ("species", "genus") else ""


def _key(name: str) -> str:
    return _OPEN_ENDING.sub("", visible(name.replace("_", " ")).casefold())


def _is_binomial(name: str) -> bool:
    return bool(_BINOMIAL.fullmatch(name.replace("_", " ")))


def _completed(lineage: Lineage) -> Lineage:
    """In the order of the ranks, and with a bare epithet joined to its genus."""
    known = {rank: lineage[rank] for rank in RANKS if lineage.get(rank)}
    if {"species", "genus"} <= known.keys() and " " not in known["species"]:
        known["species"] = f"{known['genus']} {known['species'].lower()}"
    return known


def _from(lineage: Lineage, rank: str) -> Lineage:
    return {own: name for own, name in lineage.items() if own in RANKS[RANKS.index(rank) :]}
