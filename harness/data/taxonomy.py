"""What a taxonomy says of any name: a class's code, a synonym, or one that an expert has typed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from harness.data.tables import RANKS
from harness.data.taxa import Taxon, name_key, parse_taxon

Entry = Mapping[str, str]
"""What a taxonomy says of a label, as model files hold it: its name at each rank, and the keys
below. Any may be absent or empty."""
ACCEPTED, TOLERANCE, NON_TARGET = "name", "tolerance", "non-target"
_NAMING = (ACCEPTED, "subspecies", "species", "genus")


class Taxonomy:
    """Gives the `Taxon` of any name, as in `taxonomy["Baetis sp."]`.

    Args:
        entries: by label.
        classes: a model's. One that the entries give no name keeps its spelling.
    """

    def __init__(self, entries: Mapping[str, Entry], classes: Sequence[str] = ()) -> None:
        self.entries, self.classes = entries, list(classes)
        self._lineages: dict[str, dict[str, str]] = defaultdict(dict)
        self._accepted: dict[str, Taxon] = {}
        self._traits: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        self._found: dict[str, Taxon] = {}
        self._spellings = {name_key(label): label for label in (*entries, *classes)}
        lineages = {label: lineage_of(entry) for label, entry in entries.items()}
        codes = Counter(
            lineage["genus"]
            for label, lineage in lineages.items()
            if _is_code_of_genus(label, entries[label], lineage)
        )
        for label, lineage in lineages.items():
            typed, entry = parse_taxon(label), entries[label]
            if entry.get(ACCEPTED):
                own = parse_taxon(entry[ACCEPTED])
                lineage = lineage_of(lineage | _implied_ranks(own, lineage))
            elif _is_code_of_genus(label, entry, lineage) and codes[lineage["genus"]] == 1:
                own = parse_taxon(lineage["genus"])
            else:
                own = _by_lowest_ranks(typed, lineage)
            self._learn(typed, own, lineage, entry)

    def __getitem__(self, name: str) -> Taxon:
        if name not in self._found:
            self._found[name] = self._resolved(parse_taxon(name))
        return self._found[name]

    @property
    def names(self) -> list[str]:
        """Every class, every label, and every name at any rank."""
        labels = [*self.classes, *self.entries]
        taxa = (each for label in labels for each in (self[label], *self[label].ancestors))
        return list(dict.fromkeys([*labels, *(each.name for each in taxa)]))

    def updated(self, newer: Mapping[str, Entry]) -> "Taxonomy":
        """With newer entries. Of the present ones, it keeps what those do not speak of."""
        new, kept = Taxonomy(newer), {}
        traits = {key for entry in newer.values() for key in entry} & {TOLERANCE, NON_TARGET}
        for label, entry in self.entries.items():
            ranks = {rank for name in (label, self[label].name) for rank in new[name].lineage}
            is_renamed = new[label] != parse_taxon(label)
            gone = traits | (ranks - {"species", "genus"}) | ({*_NAMING} if is_renamed else set())
            kept[label] = {key: value for key, value in entry.items() if key not in gone}
        merged = {label: {**kept.pop(label, {}), **entry} for label, entry in newer.items()}
        return Taxonomy(kept | merged, self.classes)

    def class_of(self, taxon: Taxon) -> str | None:
        """The class that says the same, or that says the same but for the life stage."""
        by_wording = {self[name].wording: name for name in reversed(self.classes)}
        return by_wording.get(taxon.wording) or by_wording.get(replace(taxon, stage="").wording)

    def _learn(self, typed: Taxon, own: Taxon, lineage: dict[str, str], entry: Entry) -> None:
        """A taxon's own entry comes before what the entries of others say of it."""
        for rank, name in lineage.items():
            key = name_key(name)
            self._lineages[key] = _from(lineage, rank) | self._lineages[key]
            self._spellings[key] = name
        if entry.get(ACCEPTED):
            self._spellings[own.key] = own.name
        if own != typed:
            self._accepted[typed.key] = own
        rank = _rank_in(lineage, own)
        self._lineages[own.key] |= _from(lineage, rank) if rank else lineage
        for trait in (TOLERANCE, NON_TARGET):
            by_stage, stage = self._traits[own.key, trait], typed.stage or own.stage
            if entry.get(trait) and (own == typed or stage not in by_stage):
                by_stage[stage] = entry[trait]

    def _resolved(self, typed: Taxon) -> Taxon:
        if not typed.is_named:
            return typed
        chain = [typed]
        while (accepted := self._accepted.get(chain[-1].key)) and accepted not in chain:
            chain.append(accepted)
        if not chain[-1].is_named:
            return chain[-1]
        stage = _first(each.stage for each in chain)
        qualifier = _first(each.qualifier for each in chain)
        return replace(self._placed(chain[-1], {}, stage), stage=stage, qualifier=qualifier)

    def _placed(self, taxon: Taxon, said_below: Entry, stage: str) -> Taxon:
        """`said_below` is the lineage that a taxon below it has."""
        known = {**self._lineages.get(taxon.key, {}), **said_below}
        rank = _rank_in(known, taxon) or taxon.rank
        higher = {r: name for r, name in _from(known, rank or RANKS[0]).items() if r != rank}
        parent = taxon.parent
        if higher and (not parent or parent.rank in higher or _rank_in(higher, parent)):
            lowest = next(iter(higher))
            parent = Taxon(higher[lowest], lowest, is_formal=parse_taxon(higher[lowest]).is_formal)
        parent = parent and self._placed(parent, higher, stage)
        tolerance, non_target = (self._trait(taxon, own, stage) for own in (TOLERANCE, NON_TARGET))
        return replace(
            taxon,
            name=self._spellings.setdefault(taxon.key, taxon.name),
            rank=rank,
            parent=parent,
            tolerance=float(tolerance) if tolerance else parent.tolerance if parent else None,
            is_target=non_target != "true" if non_target else not parent or parent.is_target,
        )

    def _trait(self, taxon: Taxon, trait: str, stage: str) -> str:
        """That of its stage, or of no stage, or the one on which its stages agree."""
        by_stage = self._traits.get((taxon.key, trait), {})
        agreed = set(by_stage.values()) if len(set(by_stage.values())) == 1 else set()
        return _first([by_stage.get(stage, ""), by_stage.get("", ""), *agreed])


def lineage_of(entry: Entry) -> dict[str, str]:
    """Its parsed names, from the lowest rank up. A bare epithet is joined to the name above it.

    Lists fill their empty ranks with the name above, which is then no name at those ranks.
    """
    found: dict[str, str] = {}
    for rank in reversed(RANKS):
        if not (cell := entry.get(rank)):
            continue
        if rank in _JOINED_TO and cell.replace("-", "").rstrip(".").isalpha():
            above = found.get(_JOINED_TO[rank])
            if not above or (
                rank != "subgenus" and cell[0].isupper() and cell.title() in found.values()
            ):
                continue
            cell = f"{above} ({cell.title()})" if rank == "subgenus" else f"{above} {cell.lower()}"
        taxon = parse_taxon(cell)
        if taxon.is_named and not _rank_in(found, taxon):
            found[rank] = taxon.name
    return _from(found, RANKS[0])


_JOINED_TO = {"subspecies": "species", "species": "genus", "subgenus": "genus"}


def _is_code_of_genus(label: str, entry: Entry, lineage: Entry) -> bool:
    """One word that is none of its entry's names, where the lowest of those is a genus."""
    typed = parse_taxon(label)
    is_word = not typed.parent and "/" not in label and not typed.rank
    is_open = next(iter(lineage), "") == "genus" and not entry.get(ACCEPTED)
    return is_word and is_open and not _rank_in(lineage, typed)


def _implied_ranks(name: Taxon, lineage: Entry) -> dict[str, str]:
    """What a scientific name tells of itself. One word below a family, with no ending, is a genus."""
    is_word = name.is_formal and not name.rank and not _rank_in(lineage, name)
    return {"genus": name.name} if is_word and "family" in lineage else name.lineage


def _by_lowest_ranks(typed: Taxon, lineage: Entry) -> Taxon:
    """A label beside another name of a species is a code or a synonym, unless it lies below it."""
    name = lineage.get("subspecies") or lineage.get("species")
    if name and not _rank_in(lineage, typed) and parse_taxon(name) not in typed.ancestors:
        return parse_taxon(name)
    return typed


def _rank_in(lineage: Entry, taxon: Taxon) -> str:
    return next((rank for rank, name in lineage.items() if name_key(name) == taxon.key), "")


def _from(lineage: Entry, rank: str) -> dict[str, str]:
    return {own: lineage[own] for own in RANKS[RANKS.index(rank) :] if own in lineage}


def _first(texts: Iterable[str]) -> str:
    return next(filter(None, texts), "")
