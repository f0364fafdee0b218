"""Matching the names that people type, and showing them safely."""

import difflib
import re
from collections.abc import Iterable

# Control codes, text-direction overrides, the surrogates of file names that are not UTF-8, and
# the two codes that XML forbids.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def plain_name(name: str) -> str:
    """A name without its case, hyphens and underscores, which look-ups ignore."""
    return name.strip().casefold().replace("-", "").replace("_", "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_plain = {plain_name(candidate): candidate for candidate in known}
    near = difflib.get_close_matches(plain_name(name), by_plain, n=1, cutoff=0.6)
    return f" Did you mean {by_plain[near[0]]}?" if near else ""


def printable(text: str) -> str:
    """One line, with what would steer a terminal or break a file spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
