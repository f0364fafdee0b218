"""Labels and ids: those that are one name, those that may be, and those a spreadsheet changed."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from harness.data.tables import Table
from harness.errors import HarnessError, Problem
from harness.methods.samples import Sample
from harness.text import some, visible

NO_VALUE = frozenset(
    {"na", "n/a", "n.a.", "<na>", "nan", "null", "\\n", "none", "missing", "not recorded", "n.d."}
    | {"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "-999", "-9999"}
)
"""What programs and people write for a missing value, in lower case."""

_LOOK_ALIKES = str.maketrans(
    "\u0430\u0432\u0435\u043a\u043c\u043d\u043e\u0440\u0441\u0442\u0443\u0445\u0456\u0458\u0455"
    "\u03b1\u03b2\u03b5\u03b6\u03b7\u03b9\u03ba\u03bc\u03bd\u03bf\u03c1\u03c4\u03c5\u03c7"
    "\u2012\u2013\u2014\u2212\u2018\u2019\u02bc\xd7",
    "abekmhopctyxijs"  # from Cyrillic
    "abezhikmnoptyx"  # from Greek
    "----'''x",
)

_AS_TEXT = "Format the column as Text, and enter the original names again."
_EXPONENT = re.compile(r"\d([.,]\d+)?E\+\d\d+", re.IGNORECASE)
_DECIMAL = re.compile(r"(\d+)[.,](\d+)")
_PART = re.compile(r"\d+|[^\s_.,;:#/\\-]|^[-.]|[-#]$")  # -1 is not 1, and A- is not A
_MONTH = "(jan|feb|m[aä]r|mrz|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
_DATE = re.compile(
    rf"\d\d?[-. ]+{_MONTH}(-\d\d)?|\d\d?[/.]\d\d?[/.](19|20)\d\d|(19|20)\d\d-[01]\d-[0-3]\d",
    re.IGNORECASE,
)
_PRECISION = 15  # the digits of a number that a spreadsheet keeps


def given(cell: str) -> str:
    """A cell as it is seen, or nothing if it only says that the value is missing."""
    text = visible(cell)
    return "" if text.casefold() in NO_VALUE else text


def loose(name: str) -> str:
    """The same for names that differ only by case, spacing, a final stop or look-alike letters."""
    return "".join(_folded(name).split()).rstrip(".,;")


def id_key(name: str, *, padded: bool = False) -> tuple[str, ...]:
    """The same however an id is typed: Cal_7 and cal 007, or 7 and 7.0, but not 1-12 and 11-2.

    Leading zeros count if the ids are `padded` to one width, in which 00a1 is not 0a01.
    """
    text = re.sub(r"(?<=\d)[.,]0+$", "", _folded(name))
    if decimal := _DECIMAL.fullmatch(text):  # 1.01 is not 1.1
        return decimal[1].lstrip("0"), decimal[2]
    return tuple(part if padded else part.lstrip("0") for part in _PART.findall(text))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", visible(name)).casefold().translate(_LOOK_ALIKES)


def alike(names: Iterable[str], key: Callable[[str], Hashable] = loose) -> list[list[str]]:
    """The groups of different names that share a key, in the order given."""
    groups = defaultdict(list)
    for name in dict.fromkeys(names):
        groups[key(name)].append(name)
    return [group for group in groups.values() if len(group) > 1]


def contrasted(names: Sequence[str]) -> str:
    """The names in quotes. A character that is not ASCII, and not in all, is given by its code."""
    shared = set.intersection(*map(set, names))

    def spelled(name: str) -> str:
        return "".join(c if c.isascii() or c in shared else f"<U+{ord(c):04X}>" for c in name)

    only_case_differs = len({name.casefold() for name in names}) == 1
    return " and ".join(repr(name if only_case_differs else spelled(name)) for name in names)


def similar_labels(samples: Iterable[Sample]) -> Iterator[Problem]:
    """Labels that may be one class. They are not merged, since `a` and `A` can be two."""
    files = defaultdict(list)
    for sample in samples:
        files[sample.label].append(sample.path)
    commonest_first = sorted(files, key=lambda label: (-len(files[label]), label))
    for usual, *others in alike(commonest_first, id_key):
        yield Problem(
            "similar labels",
            f"The labels {contrasted([usual, *others])} differ only in how they are typed: see "
            f"{files[others[0]][0]}.",
            f"If they are one class, write {usual!r}. If not, give them names that differ more.",
            [path for label in others for path in files[label]],
            stops=True,
        )


def respelled(
    names: Sequence[str], scopes: Sequence[str] | None = None, *, padded: bool = False
) -> list[str]:
    """Each id in its commonest spelling. Ids in different `scopes` are never one."""
    pairs = list(zip(scopes or [""] * len(names), names, strict=True))
    counts, widths = Counter(pairs), defaultdict(set)
    for scope, name in counts:
        widths[scope].add(sum(map(len, id_key(name, padded=True))))
    usual, chosen = dict[Hashable, str](), {}
    for scope, name in sorted(counts, key=lambda pair: (-counts[pair], pair)):
        key = id_key(name, padded=padded or len(widths[scope]) == 1) or name
        chosen[scope, name] = usual.setdefault((scope, key), name)
    return [chosen[pair] for pair in pairs]


def read_names(table: Table, role: str) -> list[str]:
    """Each row's name in one column, if there is one. Spellings that look the same become one."""
    cells = [table.cell(row, role) for row in table.rows]
    if role in table.places:
        _refuse_lost_digits(table, role)
        for doubt in _changed_names(role, Counter(cells)):
            raise HarnessError(f"In {table.path}, {doubt}")
    merged = {cell: "" for cell in cells if not visible(cell)}
    merged |= {cell: visible(cell) for spellings in alike(cells, visible) for cell in spellings}
    return [merged.get(cell, cell) for cell in cells]


def _refuse_lost_digits(table: Table, role: str) -> None:
    place, first_shown = table.places[role], dict[str, str]()
    for row in table.rows:
        cell, stored = row.cells[place], row.stored.get(place, "")
        is_too_long = stored.isdigit() and len(stored) > _PRECISION
        if _EXPONENT.fullmatch(cell) or (is_too_long and _ends_in_zeros(stored)):
            raise HarnessError(
                f"{table.where(row)} has the {role} {cell}, which a spreadsheet has rounded as a "
                f"number, so different ones may now be the same. {_AS_TEXT}"
            )
        if stored and first_shown.setdefault(cell, stored) != stored:
            raise HarnessError(
                f"{table.where(row)} shows the {role} {cell} and holds {stored}, while a row above "
                f"shows the same and holds {first_shown[cell]}. Make them equal if they are one "
                f"{role}, and otherwise give the column a format that shows the difference."
            )


def _changed_names(role: str, names: Counter[str]) -> Iterator[str]:
    """Why a name may stand for several, or several for one."""
    remedy = f"{_AS_TEXT} If they are right, put a letter before each."
    dates = [name for name in names if _DATE.fullmatch(name)]
    if dates and role not in ("sample", "site"):  # a sample is often named after its day
        cause = "A spreadsheet makes one date of names such as 1-13 and 13-1"
        yield f"these {role}s are dates: {some(dates, 3)}. {cause}. {remedy}"
    for name in filter(_DECIMAL.fullmatch, names):
        # 1.1 is the first of a series or its tenth, which comes between 1.9 and 1.11.
        before, tenth, after = f"{name[:-1]}{int(name[-1]) * 10 - 1}", f"{name}0", f"{name}1"
        if tenth in names and before not in names and not name.endswith("0"):
            yield f"the {role}s {name} and {tenth} are one number, and may be one {role}. {remedy}"
        if tenth not in names and names[name] > min(names[before], names[after]) > 0:
            yield f"there is no {role} {tenth}, so {name} may stand for both. {remedy}"
    long = [name for name in names if name.isdigit() and len(name) > _PRECISION]
    if long and all(map(_ends_in_zeros, long)):
        cause = f"A spreadsheet keeps only {_PRECISION} digits, which merges some"
        yield f"these {role}s end in zeros: {some(long, 3)}. {cause}. {remedy}"
    blanks = [name for name in names if name.casefold() in NO_VALUE]
    if role == "specimen" and sum(names[name] for name in blanks) > 1:
        yield f"several images have the specimen {blanks[0]!r}. Give each animal a name."


def _ends_in_zeros(digits: str) -> bool:
    return len(digits.strip("0")) <= _PRECISION and digits.endswith("0")
