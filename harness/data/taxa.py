"""A taxon, and the one parser of the ways in which people write its name.

GBIF's parser has no build for an Intel Mac, and knows nothing of life stages or debris.
"""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache

from harness.data.spellings import given, loose
from harness.text import visible


@dataclass(frozen=True)
class Taxon:
    """A name with its place. Two are equal if they are one taxon, whatever else they say.

    Attributes:
        name: without its author, life stage or qualifier.
        rank: empty where neither the name nor a taxonomy tells.
        parent: the nearest taxon above it that is known.
        is_formal: whether `name` has the form of a scientific name, as `Baetis sp. 2` has not.
        stage: such as "larva".
        qualifier: such as "cf. rhodani".
        tolerance, is_target: what an agency's list says of it, or of the nearest taxon above it.
    """

    name: str = field(compare=False)
    rank: str = field(default="", compare=False)
    parent: "Taxon | None" = field(default=None, compare=False)
    is_formal: bool = field(default=True, compare=False)
    stage: str = field(default="", compare=False)
    qualifier: str = field(default="", compare=False)
    tolerance: float | None = field(default=None, compare=False)
    is_target: bool = field(default=True, compare=False)
    key: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", name_key(self.name))

    @property
    def ancestors(self) -> list["Taxon"]:
        """From its parent upwards."""
        return [self.parent, *self.parent.ancestors] if self.parent else []

    @property
    def lineage(self) -> dict[str, str]:
        """The names at each known rank, from its own upwards."""
        return {each.rank: each.name for each in (self, *self.ancestors) if each.rank}

    @property
    def is_named(self) -> bool:
        """Debris and "unknown" are no taxa."""
        return self not in (DEBRIS, NAMELESS)

    @property
    def wording(self) -> tuple[str, str, str]:
        """The same for two names that say the same of a specimen, with its stage and any doubt."""
        return self.key, self.stage, self.qualifier

    def __str__(self) -> str:
        """Its name with its qualifier and its stage, which `parse_taxon` reads again."""
        marker, _, doubted = self.qualifier.partition(" ")
        if doubted and self.name.endswith(doubted):
            name = f"{self.name.removesuffix(doubted)}{marker} {doubted}"
        else:
            name = f"{self.name} {marker}"
        return " ".join([*name.split(), self.stage]).strip()


def name_key(name: str) -> str:
    return " ".join(map(loose, name.replace("_", " ").split()))


DEBRIS, NAMELESS = Taxon("debris", is_formal=False), Taxon("unknown", is_formal=False)


def _words(pattern: str) -> re.Pattern[str]:
    """Matches whole words in any case, with a final stop and any brackets around them."""
    return re.compile(rf"[(\[]?(?<![^\W\d])(?:{pattern})(?!\w)\.?[)\]]?", re.IGNORECASE)


_STAGES = {
    "larva": _words("larvae?|larval|lv"),
    "nymph": _words("nymphs?"),
    "pupa": _words("pupae?"),
    "adult": _words(r"adults?|imago|imagines|ad(?=\.)"),
    "juvenile": _words("juveniles?|juv|immatures?"),
}
# Detritus is debris only at the start, since Aedes detritus is a mosquito.
_DEBRIS = re.compile(
    r"((plant|leaf|organic|woody?|air) )?(detritus|art[ei]facts?|bubbles?|junk|not.living)\b.*"
    r"|(.* )?\(?(debris|exuvi(a|ae|um)|shed skins?|empty (case|shell|frame)s?)\b.*|empty",
    re.IGNORECASE,
)
_UNSURE = _words(
    r"unknown|unident(ified|ifiable)?|unid|(un|in)det(ermined|erminate)?|others?|can(no|')t tell"
)
_OPEN_END = re.compile(r"( gen\.?)?( (s?sp|spp|spec|species)\.?)?$", re.IGNORECASE)
_MORPHOSPECIES = re.compile(r"(?:gen\.? ?)?(?:spp?|spec|species)(?:\. ?| |(?=\d))(.*)", re.I)
_DOUBT = re.compile(r"(?:sp\.? )?\(?\b(cf|aff|nr|near)(?:\.\)? ?|\)? )(?=\w)", re.IGNORECASE)
_LOOSELY = re.compile(
    r"[ -]\(?(?P<word>gr|grp|group|agg|complex|cplx|cf|s\. ?l|sensu lato)\b\.?\)?$| ?\(?\?\)?",
    re.IGNORECASE,
)
_CATEGORY = re.compile(r"(\w[^<>]*)<(\w[^<>]*)")  # EcoTaxa's child<parent
_WORD = re.compile(r"[^\W\d_]{2,}(-[^\W\d_]+)?|[a-z]-[a-z]+")
_SUBGENUS = re.compile(r"\(([A-Z][a-z]+|[A-Z]\.)\) ?")
_PARTICLE = r"(d[aeiu]|del|der|den|van|von|zur?|l[ae]|auct|sensu|nec)\b\.? ?|d'"
_YEAR = re.compile(r"(?=\W*[^\W\d]).*\b(17[5-9]|1[89]\d|20\d)\d\W*")
_AUTHOR = re.compile(rf"\(?({_PARTICLE})*[^\Wa-z\d][a-z\xdf-\u017f.']\D*|auct\b.*|s\. ?str\.?")
_KIND = re.compile(r"\(?(type|form|morph|group|var)\b", re.IGNORECASE)
_ENDINGS = {"idae": "family", "inae": "subfamily", "ini": "tribe"}


@lru_cache(maxsize=1 << 16)
def parse_taxon(text: str) -> Taxon:
    """What a name says by itself. Its only ancestors are those that it spells, such as its genus.

    Examples:
        >>> taxon = parse_taxon("Baetis (Rhodobaetis) cf. rhodani (Pictet, 1843) larva")
        >>> taxon.name, taxon.parent.name, taxon.qualifier, taxon.stage
        ('Baetis rhodani', 'Baetis', 'cf. rhodani', 'larva')
    """
    if not (typed := given(text)):
        return NAMELESS
    plain, stage = _without_stage(visible(typed.replace("_", " ")))
    parts = category.groups() if (category := _CATEGORY.fullmatch(plain)) else [plain]
    if any(map(_DEBRIS.fullmatch, parts)):
        return DEBRIS
    plain = parts[0].strip(" <")
    if _UNSURE.search(plain):
        is_first, plain = _UNSURE.match(plain), visible(_UNSURE.sub("", plain)).strip(" ,-")
        if is_first and not (plain[:1].isupper() or _rank_by_ending(plain)):
            return NAMELESS
    plain, marker, doubted = _without_qualifier(plain)
    if (taxon := _scientific(plain.capitalize() if plain.isupper() else plain)) is None:
        taxon = Taxon(plain if stage or marker else typed, is_formal=False)
    words = taxon.name.split()
    if doubted is not None:
        marker = " ".join([marker, *(words[1:] or words if doubted else words)])
    return replace(taxon, stage=stage, qualifier=marker)


def _without_stage(text: str) -> tuple[str, str]:
    for stage, pattern in _STAGES.items():
        if pattern.search(text) and (rest := visible(pattern.sub("", text)).strip(" ,;<-")):
            return rest, stage
    return text, ""


def _without_qualifier(text: str) -> tuple[str, str, int | None]:
    """The rest, the qualifier's word, and its place if it stood before the part that it doubts."""
    if found := _DOUBT.search(text):
        word = found[1].lower().replace("ea", "")  # near is nr.
        return text[: found.start()] + text[found.end() :], f"{word}.", found.start()
    if (found := _LOOSELY.search(text)) and (rest := _LOOSELY.sub("", text, 1).strip()):
        word = (found["word"] or "?").lower()
        return rest, "group" if word.startswith("gr") else found[0].strip(" -()").lower(), None
    return text, "", None


def _scientific(text: str) -> Taxon | None:
    """None unless it starts with a word that could be a genus or a higher taxon."""
    first, _, rest = _OPEN_END.sub("", text, 1).partition(" ")
    if not _WORD.fullmatch(first := first.rstrip(".,")) or "-" in first:
        return None
    taxon = Taxon(first.capitalize(), _rank_by_ending(first))
    genus = taxon if taxon.rank else replace(taxon, rank="genus")
    if subgenus := _SUBGENUS.match(rest):
        name = taxon.name if subgenus[1].endswith(".") else subgenus[1]
        taxon, rest = Taxon(f"{taxon.name} ({name})", "subgenus", genus), rest[subgenus.end() :]
    if tagged := _MORPHOSPECIES.fullmatch(rest):
        if not tagged[1] or _YEAR.fullmatch(tagged[1]):
            return taxon
        return Taxon(f"{taxon.name} sp. {tagged[1]}", "", taxon, is_formal=False)
    epithets, rest = _epithets(rest) if genus.rank == "genus" else ([], rest)
    for rank, epithet in zip(("species", "subspecies"), epithets, strict=False):
        parent = genus if rank == "species" else taxon
        taxon = Taxon(f"{parent.name} {epithet}", rank, parent)
    # After one word, a capital without a year may start a lower taxon, as in Baetidae Baetis.
    is_author = _YEAR.fullmatch(rest) or ((epithets or rest.islower()) and _AUTHOR.fullmatch(rest))
    if not rest or (is_author and not _KIND.match(rest)):
        return taxon
    return Taxon(f"{taxon.name} {rest}", "", taxon, is_formal=False)


def _epithets(text: str) -> tuple[list[str], str]:
    """Up to two, and the text after them. An epithet with a capital has no bare author after it."""
    found: list[str] = []
    while len(found) < 2:
        word, _, rest = re.sub(r"^(subsp|ssp)\.? ", "", text).partition(" ")
        word = word if rest else word.rstrip(".,;") if word.islower() else word
        is_title_case = (
            not found and rest[:1] in ("", "(") and not _rank_by_ending(word, tribe=False)
        )
        if not _WORD.fullmatch(word) or not (word.islower() or is_title_case):
            break
        if _KIND.match(word) or re.fullmatch(_PARTICLE, word):
            break
        found, text = [*found, word.lower()], rest
    return found, text


def _rank_by_ending(word: str, *, tribe: bool = True) -> str:
    """The zoological code fixes these endings. Many an epithet ends as a tribe does."""
    rank = next((rank for end, rank in _ENDINGS.items() if word.lower().endswith(end)), "")
    return rank if tribe or rank != "tribe" else ""
