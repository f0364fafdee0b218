"""Names that look alike: those that are one name, and those that may be."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from harness.errors import Problem
from harness.methods.samples import Sample

NO_VALUE = frozenset({"na", "n/a", "nan", "null", "none", "-", "?"})
"""What programs and people write for a missing name, in lower case."""

NEARLY_EQUAL = "differ only by case, spacing, punctuation or letters that look alike"

# Soft hyphens, zero-width characters, direction marks, variation selectors and byte-order marks.
_INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
)
_HYPHENS = str.maketrans("\u2010\u2011", "--")
_LOOK_ALIKES = str.maketrans(
    "\u0430\u0432\u0435\u043a\u043c\u043d\u043e\u0440\u0441\u0442\u0443\u0445\u0456\u0458\u0455"
    "\u03b1\u03b2\u03b5\u03b6\u03b7\u03b9\u03ba\u03bc\u03bd\u03bf\u03c1\u03c4\u03c5\u03c7"
    "\u2012\u2013\u2014\u2212\u2018\u2019\u02bc\xd7",
    "abekmhopctyxijs"  # from Cyrillic
    "abezhikmnoptyx"  # from Greek
    "----'''x",
)


def visible(name: str) -> str:
    """The name as it is seen. Two names with the same result cannot be told apart on a screen."""
    if name.isascii():
        return " ".join(name.split())
    shown = " ".join(_INVISIBLE.sub("", name).translate(_HYPHENS).split())
    return unicodedata.normalize("NFC", shown)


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
