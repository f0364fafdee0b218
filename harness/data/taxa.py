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
        remark: such as "female", "damaged" or "unidentified".
        author: what was taken for its author and year.
        members: for a name such as Cricotopus/Orthocladius, the taxa that it may be.
        tolerance, is_target: what an agency's list says of it, or of the nearest taxon above it.
        mass: from the same source, the a and b of its dry mass, a L^b, at a length of L mm.
    """

    name: str = field(compare=False)
    rank: str = field(default="", compare=False)
    parent: "Taxon | None" = field(default=None, compare=False)
    is_formal: bool = field(default=True, compare=False)
    stage: str = field(default="", compare=False)
    qualifier: str = field(default="", compare=False)
    remark: str = field(default="", compare=False)
    author: str = field(default="", compare=False)
    members: "tuple[Taxon, ...]" = field(default=(), compare=False)
    tolerance: float | None = field(default=None, compare=False)
    is_target: bool = field(default=True, compare=False)
    mass: tuple[float, float] | None = field(default=None, compare=False)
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


@lru_cache(maxsize=1 << 16)
def name_key(name: str) -> str:
    return " ".join(map(loose, name.replace("_", " ").split()))


DEBRIS, NAMELESS = Taxon("debris", is_formal=False), Taxon("unknown", is_formal=False)


def _words(pattern: str) -> re.Pattern[str]:
    """Matches whole words in any case, with a final stop and any brackets around them."""
    return re.compile(rf"[(\[]?(?<![^\W\d])(?:{pattern})(?!\w)\.?[)\]]?", re.IGNORECASE)


_STAGES = {
    "larva": _words(r"larvae?|larval|lv|(?<=\()l(?=\))"),
    "nymph": _words("nymphs?"),
    "pupa": _words(r"pupae?|(?<=\()p(?=\))"),
    "adult": _words(r"adults?|imago|imagines|(?<= )ad|(?<=\()a(?=\))"),
    "juvenile": _words(r"juveniles?|juv|immatures?|(early|young|first) instars?"),
}
_REMARKS = _words(r"(fe)?males?|[\u2640\u2642]|damaged|broken|small|large|(late|last) instars?")
# Most of these words are debris only at the start, since Aedes detritus is a mosquito.
_DEBRIS = re.compile(
    r"((plant|leaf|organic|woody?|air) )?(detritus|art[ei]facts?|bubbles?|junk|not.living)\b.*"
    r"|(.* )?\(?(debris|exuvi(a|ae|um)|shed skins?|fragments?)\b.*"
    r"|empty( (\w+ )?(case|shell|frame)s?)?|(plant|leaf)( material| matter| litter)?|leaves"
    r"|sand|gravel|stone|twig|seed|fib(re|er)|part|leg|duplicate"
    r"|(no|not an?) (animal|insect|specimen|organism)",
    re.IGNORECASE,
)
_UNSURE = _words(
    r"unknown|unident(ified|ifiable)?|unid|(un|in)det(ermined|erminate)?|others?|multiple"
    r"|(can(no|')t|could not|do(n't| not)) (tell|know|identify)|not (sure|identified)|unsure"
)
_ANYTHING = re.compile(r"(object|animal|organism|specimen|insect|taxon|species)s?\b.*", re.I)
_OPEN_END = re.compile(r"( gen\.?)?( (s?sp|spp|spec|species)\.?)?$", re.IGNORECASE)
_MORPHOSPECIES = re.compile(r"(?:gen\.? ?)?(?:spp?|spec|species)(?:\. ?| |(?=\d))(.*)", re.I)
_DOUBT = re.compile(r"(?:sp\.? )?\(?\b(?:(cf|aff)|nr|near)(?:\.\)? ?|\)? )(?=\w)", re.IGNORECASE)
_LOOSELY = re.compile(
    r"[ -]\(?(?P<word>gr|grp|group|agg|complex|cplx|cf|aff|nr|s\. ?l|sensu lato)\b\.?\)?$|\(?\?\)?",
    re.IGNORECASE,
)
_CATEGORY = re.compile(r"(\w[^<>]*)<(\w[^<>]*)")  # EcoTaxa's child<parent
_EITHER = re.compile(r" ?/ ?| or ")
_WORD = re.compile(r"[^\W\d_]{2,}(-[^\W\d_]+)?|[a-z]-[a-z]+")
_SUBGENUS = re.compile(r"\(([A-Z][a-z]+|[A-Z]\.)\) ?")
_PARTICLE = r"(d[aeiu]|del|der|den|van|von|zur?|l[ae]|auct|sensu|nec)\b\.? ?|d'"
_YEAR = re.compile(r"(?=\W*[^\W\d]).*\b(17[5-9]|1[89]\d|20\d)\d\W*")
_AUTHOR = re.compile(
    rf"\(?({_PARTICLE})*([^\Wa-z\d][a-z\xdf-\u017f.']|[A-Z]{{4}})\D*|auct\b.*|s\. ?str\.?"
)
_KIND = re.compile(r"\(?(type|form|morph|group|var|or|and)\b", re.IGNORECASE)
_ENDINGS = {"idae": "family", "inae": "subfamily", "ini": "tribe"}
_SHORTEST_WORD = 4
UNIDENTIFIED = "unidentified"


@lru_cache(maxsize=1 << 16)
def parse_taxon(text: str) -> Taxon:
    """What a name says by itself. Its only ancestors are those that it spells, such as its genus.

    Examples:
        >>> taxon = parse_taxon("Baetis cf. rhodani (Pictet, 1843) larva")
        >>> taxon.name, taxon.parent.name, taxon.qualifier, taxon.stage
        ('Baetis rhodani', 'Baetis', 'cf. rhodani', 'larva')
    """
    if not (typed := given(text)):
        return NAMELESS
    plain, stage = _without_stage(spaced := visible(typed.replace("_", " ")))
    parts = category.groups() if (category := _CATEGORY.fullmatch(plain)) else [plain]
    if any(map(_DEBRIS.fullmatch, parts)):
        return DEBRIS
    plain, remark = parts[0].strip(), ""
    if (found := _REMARKS.search(plain, 1)) and (rest := _without(_REMARKS, plain)):
        plain, remark = rest, found[0].strip("()[].").lower()
    if found := _UNSURE.search(plain):
        plain, remark = _without(_UNSURE, plain), UNIDENTIFIED
        is_name = (plain[:1].isupper() or _rank_by_ending(plain)) and not _ANYTHING.fullmatch(plain)
        if not (found.start() or is_name):
            return NAMELESS
    plain, marker, place = _without_qualifier(plain)
    if (taxon := _either(plain) or _scientific(plain)) is None:
        taxon = Taxon(typed if plain == spaced else plain, is_formal=False)
    if place is not None:
        words = taxon.name.split()
        marker = " ".join([marker, *((words[1:] or words) if place else words)])
    return replace(taxon, stage=stage, qualifier=marker, remark=remark)


def _rank_by_ending(word: str) -> str:
    """The zoological code fixes these endings."""
    return next((rank for end, rank in _ENDINGS.items() if word.lower().endswith(end)), "")


def _without(pattern: re.Pattern[str], text: str) -> str:
    return visible(pattern.sub(" ", text)).strip(" ,;<-")


def _without_stage(text: str) -> tuple[str, str]:
    for stage, pattern in _STAGES.items():
        if pattern.search(text) and (rest := _without(pattern, text)):
            return rest, stage
    return text, ""


def _without_qualifier(text: str) -> tuple[str, str, int | None]:
    """The rest, the qualifier's word, and its place if it stood before the part that it doubts."""
    if found := _DOUBT.search(text):
        word = (found[1] or "nr").lower()
        return text[: found.start()] + text[found.end() :], f"{word}.", found.start()
    closed = _OPEN_END.sub("", text, 1)
    if (found := _LOOSELY.search(closed)) and (rest := _without(_LOOSELY, closed)):
        word = (found["word"] or "?").lower()
        return rest, "group" if word.startswith("gr") else found[0].strip(" -()").lower(), None
    return text, "", None


def _either(text: str) -> Taxon | None:
    """Two genera, or two species of one, between which a person did not decide."""
    first, *others = _EITHER.split(_OPEN_END.sub("", text, 1))
    if not others or not (one := _scientific(first)):
        return None
    genus = f"{one.parent.name} " if one.parent else ""
    rest = [_scientific(genus + own if own[:1].islower() else own) for own in others]
    if not all(own and own.is_formal for own in (one, *rest)):
        return None
    members = one, *filter(None, rest)
    name = "/".join([one.name, *(own.name.removeprefix(genus) for own in members[1:])])
    parent = one.parent if all(own.parent == one.parent for own in members) else None
    return Taxon(name, "", parent, is_formal=False, members=members)


def _scientific(text: str) -> Taxon | None:
    """None unless it starts with a word that could be a genus or a higher taxon.

    Short words are codes, as in cal and Elm_aen, unless they are written as Ips typographus is.
    """
    word, second, *_ = [*text.split(), "", ""]
    is_short = len(word := word.rstrip(".,")) < _SHORTEST_WORD
    is_code = is_short and (not word.istitle() or bool(re.fullmatch("(?!spp)[a-z]{3}", second)))
    if not _WORD.fullmatch(word) or "-" in word or is_code:
        return None
    rest = _OPEN_END.sub("", text.lower() if text.isupper() else text, 1).partition(" ")[2]
    taxon = Taxon(word.capitalize(), _rank_by_ending(word))
    genus = None if taxon.rank else replace(taxon, rank="genus")
    if genus and (subgenus := _SUBGENUS.match(rest)):
        name = taxon.name if subgenus[1].endswith(".") else subgenus[1]
        genus = taxon = Taxon(f"{taxon.name} ({name})", "subgenus", genus)
        rest = rest[subgenus.end() :]
    if tagged := _MORPHOSPECIES.fullmatch(rest):
        if not tagged[1] or ("," in tagged[1] and _YEAR.fullmatch(tagged[1])):
            return taxon
        return Taxon(f"{taxon.name} sp. {tagged[1]}", "", taxon, is_formal=False)
    epithets, rest = _epithets(rest) if genus else ([], rest)
    if epithets:
        taxon = Taxon(f"{word.capitalize()} {epithets[0]}", "species", genus)
    if epithets[1:]:
        taxon = Taxon(f"{taxon.name} {epithets[1]}", "subspecies", taxon)
    # After one word, a capital without a year may start a lower taxon, as in Baetidae Baetis.
    is_author = _YEAR.fullmatch(rest) or ((epithets or rest.islower()) and _AUTHOR.fullmatch(rest))
    if not rest or (is_author and not _KIND.match(rest)):
        return replace(taxon, author=rest)
    return Taxon(f"{taxon.name} {rest}", "", taxon, is_formal=False)


def _epithets(text: str) -> tuple[list[str], str]:
    """Up to two, and the text after them. One with a capital has no bare author after it."""
    found: list[str] = []
    while len(found) < 2:
        word, _, rest = re.sub(r"^(subsp|ssp)\.? ", "", text).partition(" ")
        word = word.rstrip(".,;") if word.islower() and not rest else word
        is_last = not found and rest[:1] in ("", "(") and not word.endswith(("idae", "inae"))
        if not _WORD.fullmatch(word) or not (word.islower() or is_last):
            break
        if _KIND.match(word) or re.fullmatch(_PARTICLE, word):
            break
        found, text = [*found, word.lower()], rest
    return found, text
