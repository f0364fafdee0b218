"""Matching the names that people type."""

import difflib
from collections.abc import Iterable


def plain_name(name: str) -> str:
    """Names ignore case, hyphens and underscores."""
    return name.strip().casefold().replace("-", "").replace("_", "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_plain = {plain_name(candidate): candidate for candidate in known}
    near = difflib.get_close_matches(plain_name(name), by_plain, n=1, cutoff=0.6)
    return f" Did you mean {by_plain[near[0]]}?" if near else ""
