"""What a taxonomy says of any name: a class's code, a synonym, or one that an expert has typed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from harness.data.tables import RANKS, ranks_from
from harness.data.taxa import NAMELESS, UNIDENTIFIED, Taxon, name_key, parse_taxon

Entry = Mapping[str, str]
"""What a taxonomy says of a label, as model files hold it: its name at each rank, and the keys
below. Any may be absent or empty."""
ACCEPTED, TOLERANCE, NON_TARGET = "name", "tolerance", "non-target"
MASS = "a", "b"
FAULT = "fault"
"""What is wrong with its rows. A long list may have such rows, as long as none is used."""
_NAMING = (ACCEPTED, "subspecies", "species", "genus")
_Subject = tuple[str, ...]


class Taxonomy:
    """Gives the `Taxon` of any name, as in `taxonomy["Baetis sp."]`.

    An entry's ranks hold for its taxon. All else that it says holds only for what its label names,
    so that an entry for `Diptera adult` or `Baetis cf. rhodani` says nothing of other specimens.

    Args:
        entries: by label.
        classes: a model's. One that the entries give no name keeps its spelling.
    """

    def __init__(self, entries: Mapping[str, Entry], classes: Sequence[str] = ()) -> None:
        self.entries, self.classes = entries, list(classes)
        self._lineages: dict[str, dict[str, str]] = defaultdict(dict)
        self._accepted: dict[_Subject, Taxon] = {}
        self._traits: dict[tuple[str, _Subject], str] = {}
        self._by_stage: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._found: dict[str, Taxon] = {}
        self._spellings = {name_key(label): label for label in (*entries, *classes)}
        lineages = {label: lineage_of(entry) for label, entry in entries.items()}
        codes = Counter(
            lineage["genus"]
            for label, lineage in lineages.items()
            if _is_code_of_genus(label, entries[label], lineage)
        )
        named = {
            label: _named(label, entries[label], lineage, codes[lineage.get("genus", "")] == 1)
            for label, lineage in lineages.items()
        }
        # Rows may put one name at several ranks. It has the highest of them.
        self._ranks = {
            name_key(lineage[rank]): rank
            for rank in RANKS
            for _, lineage in named.values()
            if rank in lineage
        }
        for label, (own, lineage) in named.items():
            self._learn_place(own, lineage, entries[label])
            self._learn_traits(label, own, entries[label])

    def __getitem__(self, name: str) -> Taxon:
        if name not in self._found:
            self._found[name] = self._resolved(name)
        return self._found[name]

    @property
    def names(self) -> list[str]:
        """Every class, every label, and every name at any rank."""
        labels = [*self.classes, *self.entries]
        taxa = (each for label in labels for each in (self[label], *self[label].ancestors))
        return list(dict.fromkeys([*labels, *(each.name for each in taxa)]))

    def faults(self, names: Iterable[str]) -> Iterator[str]:
        """What is wrong with the entries that these names use."""
        for name in names:
            # An order's name may be a moth's genus too, and its own row adds nothing here.
            above = (own for own in self[name].ancestors if own.rank not in ranks_from("order"))
            taxa = parse_taxon(name), self[name], *above
            yield from filter(None, (self._trait(FAULT, own, is_own=True) for own in taxa))

    def updated(self, newer: Mapping[str, Entry]) -> "Taxonomy":
        """With newer entries. Of the present ones, it keeps what those do not speak of."""
        new, kept = Taxonomy(newer), {}
        for label, entry in self.entries.items():
            ranks = {rank for name in (label, self[label].name) for rank in new[name].lineage}
            is_renamed = new[label] != parse_taxon(label)
            gone = {FAULT, *(ranks - {"species", "genus"}), *(_NAMING if is_renamed else ())}
            kept[label] = {key: value for key, value in entry.items() if key not in gone}
        merged = {label: {**kept.pop(label, {}), **entry} for label, entry in newer.items()}
        return Taxonomy(kept | merged, self.classes)

    def class_of(self, taxon: Taxon) -> str | None:
        """The class that says the same, or that says the same but for the life stage."""
        alike = taxon, replace(taxon, remark=""), replace(taxon, remark="", stage="")
        return next(filter(None, (self._class_by_subject.get(subject(own)) for own in alike)), None)

    @cached_property
    def _class_by_subject(self) -> dict[_Subject, str]:
        return {subject(self[name]): name for name in reversed(self.classes)}

    def _learn_place(self, own: Taxon, lineage: Entry, entry: Entry) -> None:
        """A taxon's own entry comes before what the entries of others say of it."""
        moved = {self._ranks[name_key(name)]: name for name in lineage.values()}
        for rank, name in moved.items():
            self._lineages[name_key(name)] = _above(moved, rank) | self._lineages[name_key(name)]
            self._spellings[name_key(name)] = name
        if entry.get(ACCEPTED):
            self._spellings[own.key] = own.name
        rank = self._ranks.get(own.key, "")
        if _rank_in(lineage, own) in ("", rank):  # or else it is a namesake at a lower rank
            self._lineages[own.key] |= _above(moved, rank)

    def _learn_traits(self, label: str, own: Taxon, entry: Entry) -> None:
        """Those of an accepted name's own entry come before those of its codes and synonyms."""
        typed = _typed(label)
        if own != typed:
            self._accepted[subject(typed)] = own
        about = _with_details(own, [typed, own])
        for trait in filter(entry.get, (TOLERANCE, NON_TARGET, *MASS, FAULT)):
            if own == typed or (trait, subject(about)) not in self._traits:
                self._traits[trait, subject(about)] = entry[trait]
            if about.stage and not about.qualifier:
                self._by_stage[trait, own.key].add(entry[trait])
        if entry.get(FAULT):
            self._traits[FAULT, subject(typed)] = entry[FAULT]

    def _resolved(self, name: str) -> Taxon:
        chain = [_typed(name)]
        while True:
            accepted = (self._accepted.get(own) for own in _subjects(chain[-1], is_own=True))
            if (own := next(filter(None, accepted), None)) is None or own in chain:
                break
            chain.append(own)
        if not chain[1:] and not parse_taxon(name).is_named:
            return parse_taxon(name)
        if not chain[-1].is_named:
            return chain[-1]
        taxon = _with_details(chain[-1], chain)
        if members := tuple(self[own.name] for own in taxon.members):
            shared = (a for a in members[0].ancestors if all(a in m.ancestors for m in members))
            taxon = replace(taxon, members=members, parent=next(shared, None))
        # Capitals alone do not tell BAERHO from BAETIS.
        is_code = name in self.entries and name.isupper() and not chain[1:] and not taxon.rank
        placed = self._placed(taxon, {}, [])
        return replace(placed, is_formal=False) if is_code and not placed.rank else placed

    def _placed(self, taxon: Taxon, said_below: Entry, below: Sequence[Taxon]) -> Taxon:
        """`below` has the taxa that have led here, and `said_below` the lineage of the last."""
        rank, seen = self._ranks.get(taxon.key, taxon.rank), [*below, taxon]
        known = _above({**self._lineages.get(taxon.key, {}), **said_below}, rank)
        higher = {r: name for r, name in known.items() if Taxon(name) not in seen}
        parent = taxon.parent if taxon.parent not in seen else None
        if higher and (not parent or parent.rank in higher or _rank_in(higher, parent)):
            lowest = next(iter(higher))
            parent = Taxon(higher[lowest], lowest, is_formal=parse_taxon(higher[lowest]).is_formal)
        parent = parent and self._placed(replace(parent, stage=taxon.stage), higher, seen)
        non_target = self._trait(NON_TARGET, taxon, not below)
        tolerance, a, b = (self._number(name, taxon, not below) for name in (TOLERANCE, *MASS))
        return replace(
            taxon,
            mass=(float(a), float(b)) if a and b else parent.mass if parent else None,
            name=self._spellings.setdefault(taxon.key, taxon.name),
            rank=rank,
            parent=parent,
            tolerance=float(tolerance) if tolerance else parent.tolerance if parent else None,
            is_target=non_target != "true" if non_target else not parent or parent.is_target,
        )

    def _number(self, trait: str, taxon: Taxon, is_own: bool) -> str:
        """A taxon with no life stage takes the value on which those of its stages agree."""
        own, by_stage = self._trait(trait, taxon, is_own), self._by_stage[trait, taxon.key]
        return own if own or taxon.stage or len(by_stage) != 1 else min(by_stage)

    def _trait(self, trait: str, taxon: Taxon, is_own: bool) -> str:
        return _first(self._traits.get((trait, own), "") for own in _subjects(taxon, is_own))


def subject(taxon: Taxon) -> _Subject:
    """What an entry is about."""
    return *taxon.wording, taxon.remark


def _subjects(taxon: Taxon, is_own: bool) -> Iterator[_Subject]:
    """The entries that speak of it, nearest first. "Unidentified" ones hold for no lower taxon."""
    for qualifier in (taxon.qualifier, ""):
        for stage in (taxon.stage, ""):
            for remark in (taxon.remark, "", *[UNIDENTIFIED] * is_own):
                yield taxon.key, stage, qualifier, remark


def _typed(label: str) -> Taxon:
    """`Other worms` and `Other mites` name no taxon, but their entries may each give one."""
    return taxon if (taxon := parse_taxon(label)).is_named else Taxon(label, remark=UNIDENTIFIED)


def _with_details(taxon: Taxon, spellings: Sequence[Taxon]) -> Taxon:
    stage, qualifier, remark = (
        _first(getattr(each, detail) for each in spellings)
        for detail in ("stage", "qualifier", "remark")
    )
    return replace(taxon, stage=stage, qualifier=qualifier, remark=remark)


def _named(label: str, entry: Entry, lineage: Entry, is_only_code: bool) -> tuple[Taxon, Entry]:
    """The taxon that an entry's label stands for, and its lineage with what that name spells."""
    own, species = parse_taxon(label), lineage.get("subspecies") or lineage.get("species")
    if entry.get(ACCEPTED):
        own = parse_taxon(entry[ACCEPTED])
        # One word below a family, with no ending of a higher rank, is a genus.
        is_word = own.is_formal and not own.rank and not _rank_in(lineage, own)
        spelled = {"genus": own.name} if is_word and "family" in lineage else own.lineage
        return own, lineage_of({**lineage, **spelled})
    if not own.is_named:
        is_group = own == NAMELESS and lineage
        return (parse_taxon(next(iter(lineage.values()))), lineage) if is_group else (own, {})
    if is_only_code and _is_code_of_genus(label, entry, lineage):
        own = parse_taxon(lineage["genus"])
    elif species and not _rank_in(lineage, own) and parse_taxon(species) not in own.ancestors:
        own = parse_taxon(species)  # the label is a code or a synonym
    spelled = {r: name for r, name in own.lineage.items() if not _rank_in(lineage, Taxon(name))}
    return own, _above({**spelled, **lineage}, "")


def _is_code_of_genus(label: str, entry: Entry, lineage: Entry) -> bool:
    """One word that is none of its entry's names, where the lowest of those is a genus."""
    typed = parse_taxon(label)
    is_word = typed.is_named and not (typed.parent or typed.members or typed.rank)
    is_open = next(iter(lineage), "") == "genus" and not entry.get(ACCEPTED)
    return is_word and is_open and not _rank_in(lineage, typed)


def lineage_of(entry: Entry) -> dict[str, str]:
    """Its parsed names, from the lowest rank up.

    Lists fill their empty ranks with the name above, which is then no name at those ranks.
    """
    found: dict[str, str] = {}
    for rank in reversed(RANKS):
        cell, own_rank = entry.get(rank, ""), rank
        if rank == "subgenus" and cell.isalpha():
            cell = f"{found['genus']} ({cell.title()})" if "genus" in found else ""
        elif rank == "species" and "genus" not in found and _OPEN.fullmatch(cell):
            own_rank = parse_taxon(cell).rank or "genus"
        elif rank in ("species", "subspecies"):
            cell = full_name(cell, found.get("genus" if rank == "species" else "species", ""))
        taxon = parse_taxon(cell)
        if taxon.is_named and not cell.isdigit() and not _rank_in(found, taxon):
            found.setdefault(own_rank, taxon.name.capitalize() if cell.isalpha() else taxon.name)
    return _above(found, "")


_OPEN = re.compile(r"[A-Z]\w+( gen\.?)? spp?\.?", re.IGNORECASE)


def full_name(cell: str, above: str) -> str:
    """A bare epithet is joined to the name above it, and is nothing without that."""
    cell = re.sub(r"^[A-Z]\. ?(?=[a-z])", "", cell)
    own = parse_taxon(cell)
    starts_with_genus = cell[:1].isupper() and Taxon(above) in (own, *own.ancestors)
    if "species" in own.lineage or starts_with_genus or not own.is_named:
        return cell
    if own.parent and not own.is_formal and cell[0].isupper():  # such as Baetis sp. 2
        return cell
    return above and f"{above} {cell[0].lower()}{cell[1:].lower() if cell.isupper() else cell[1:]}"


def _rank_in(lineage: Entry, taxon: Taxon) -> str:
    return next((rank for rank, name in lineage.items() if name_key(name) == taxon.key), "")


def _above(lineage: Entry, rank: str) -> dict[str, str]:
    """In order, from the lowest. Without a rank, all of it."""
    return {
        own: lineage[own] for own in (ranks_from(rank)[1:] if rank else RANKS) if own in lineage
    }


def _first(texts: Iterable[str]) -> str:
    return next(filter(None, texts), "")
