"""Labels and ids: those that are one name, those that may be, and those a spreadsheet changed."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from harness.data.tables import Table
from harness.errors import HarnessError, Problem
from harness.methods.samples import Sample
from harness.text import some, visible

NO_VALUE = frozenset({"na", "n/a", "nan", "null", "none", "-", "?"})
"""What programs and people write for a missing name, in lower case."""

NEARLY_EQUAL = "differ only by case, spacing, punctuation or letters that look alike"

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
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_MONTH = "(jan|feb|m[aä]r|mrz|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
_DATE = re.compile(
    rf"\d\d?[-. ]+{_MONTH}(-\d\d)?|{_MONTH}[- ]\d\d|\d\d?[/.]\d\d?[/.](19|20)\d\d"
    r"|(19|20)\d\d-[01]\d-[0-3]\d",
    re.IGNORECASE,
)
_PRECISION = 15  # the digits of a number that a spreadsheet keeps


def loose(name: str) -> str:
    """The same for names that differ only by case, spacing, a final stop or look-alike letters."""
    folded = unicodedata.normalize("NFKC", visible(name)).casefold()
    return "".join(folded.translate(_LOOK_ALIKES).split()).rstrip(".,;")


def alike(names: Iterable[str], key: Callable[[str], object] = loose) -> list[list[str]]:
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
    """Labels that count as different classes, and may be one."""
    files = defaultdict(list)
    for sample in samples:
        files[sample.label].append(sample.path)
    commonest_first = sorted(files, key=lambda label: (-len(files[label]), label))
    for usual, *others in alike(commonest_first, lambda label: re.sub("[_-]", "", loose(label))):
        yield Problem(
            "similar labels",
            f"{contrasted([usual, *others])} {NEARLY_EQUAL}, and count as different classes.",
            f"If they are one taxon, write {usual!r}.",
            [path for label in others for path in files[label]],
        )


def read_names(table: Table, role: str, files: Sequence[Path]) -> tuple[list[str], list[Problem]]:
    """Each row's name in one column, and what is doubtful about the names.

    Spellings that look the same become one name. `files` has each row's image, for the doubts.
    """
    _refuse_lost_digits(table, role)
    cells = [table.cell(row, role) for row in table.rows]
    counts = Counter(cells)
    merged = {cell: "" for cell in counts if not visible(cell)}
    unseen = alike([cell for cell in counts if cell not in merged], visible)
    merged |= {cell: visible(cell) for spellings in unseen for cell in spellings}
    doubts = []
    for doubt in (*_unseen(role, unseen), *_merges(role, counts), *_splits(table, role, counts)):
        suspects = set(doubt.files)  # so far it has the names, and not their images
        own = [file for file, cell in zip(files, cells, strict=True) if cell in suspects]
        doubts.append(replace(doubt, files=own))
    return [merged.get(cell, cell) for cell in cells], doubts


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


def _unseen(role: str, groups: list[list[str]]) -> Iterator[Problem]:
    if groups:
        yield Problem(
            "unseen differences",
            f"{role.capitalize()}s such as {contrasted(groups[0])} differ only in what cannot be "
            "seen, and are read as one.",
            "Spell them alike, or give them names that look different.",
            [name for group in groups for name in group],
        )


def _merges(role: str, names: Counter[str]) -> Iterator[Problem]:
    """Names that may each stand for several."""
    dates = [name for name in names if _DATE.fullmatch(name)]
    if dates and role not in ("sample", "site"):  # a sample is often named after its day
        cause = "A spreadsheet makes one date of names such as 1-2 and 01-02"
        yield _changed(f"These {role}s are dates: {some(dates, 3)}. {cause}.", dates)
    gaps = [
        name
        for name in names
        if re.fullmatch(r"\d+[.,][1-9]", name)
        and f"{name}0" not in names
        and {_before_round_ten(name), f"{name}1"} <= names.keys()
    ]
    if gaps:
        yield _changed(f"There is no {role} {gaps[0]}0, so {gaps[0]} may stand for both.", gaps)
    long = [name for name in names if name.isdigit() and len(name) > _PRECISION]
    if long and all(map(_ends_in_zeros, long)):
        cause = f"A spreadsheet keeps only {_PRECISION} digits, which merges some"
        yield _changed(f"These {role}s end in zeros: {some(long, 3)}. {cause}.", long)
    blanks = [name for name in names if name.casefold() in NO_VALUE and names[name] > 1]
    if blanks and role == "specimen":
        message = f"All the images of the specimen {blanks[0]!r} count as one animal."
        yield Problem("unnamed specimens", message, "If they are not, name each.", blanks)


def _splits(table: Table, role: str, names: Counter[str]) -> Iterator[Problem]:
    """One number in two spellings, such as 007 and 7, unless it numbers animals of two taxa."""
    spellings: dict[tuple[str, Decimal], dict[str, None]] = defaultdict(dict)
    for row in table.rows:
        if _NUMBER.fullmatch(name := table.cell(row, role)):
            label = table.cell(row, "label") if role == "specimen" else ""
            spellings[label, Decimal(name.replace(",", "."))][name] = None
    groups = [
        list(own)
        for (_, number), own in spellings.items()
        # 1.10 and 1.1 are two serial numbers if 1.9 is there too.
        if len(own) > 1 and names.keys().isdisjoint([f"{int(number)}.9", f"{int(number)},9"])
    ]
    if groups:
        yield _changed(
            f"{role.capitalize()}s such as {contrasted(groups[0])} are one number, and count as "
            "different.",
            [name for group in groups for name in group],
        )


def _changed(message: str, names: list[str]) -> Problem:
    return Problem("changed by a spreadsheet", message, f"Is that wrong? {_AS_TEXT}", names)


def _before_round_ten(name: str) -> str:
    """1.9 for 1.1, and 1.19 for 1.2: what would precede the name if it had lost a final zero."""
    return f"{name[:-1]}{int(name[-1]) * 10 - 1}"


def _ends_in_zeros(digits: str) -> bool:
    return len(digits.strip("0")) <= _PRECISION and digits.endswith("0")
