"""Names, paths and sizes as people type and read them."""

import difflib
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

# Control codes, text-direction overrides, the surrogates of file names that are not UTF-8, and
# the two codes that XML forbids.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# Soft hyphens, zero-width characters, direction marks, variation selectors and byte-order marks.
_INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
)
_HYPHENS = str.maketrans("\u2010\u2011", "--")


def plain_name(name: str) -> str:
    """A name without its case, hyphens and underscores, which look-ups ignore."""
    return name.strip().casefold().replace("-", "").replace("_", "")


def visible(name: str) -> str:
    """The name as it is seen. Two names with the same result cannot be told apart on a screen."""
    if name.isascii():
        return " ".join(name.split())
    shown = " ".join(_INVISIBLE.sub("", name).translate(_HYPHENS).split())
    return unicodedata.normalize("NFC", shown)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_plain = {plain_name(candidate): candidate for candidate in known}
    near = difflib.get_close_matches(plain_name(name), by_plain, n=1, cutoff=0.6)
    return f" Did you mean {by_plain[near[0]]}?" if near else ""


def printable(text: str) -> str:
    """One line, with what would steer a terminal or break a file spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def readable_name(name: str) -> str:
    """A file's or a folder's name as the same text on every system and in every locale."""
    if name.isascii():
        return name
    if any("\udc80" <= letter <= "\udcff" for letter in name):
        name = os.fsencode(name).decode("utf-8", "backslashreplace")
    return unicodedata.normalize("NFC", name)


def relative_path(path: Path, root: Path) -> str:
    """The path from `root` with forward slashes, or all of the path if it lies elsewhere."""
    if path == root:
        return "."
    # As text, because `Path.relative_to` is too slow for half a million files.
    return readable_name(path.as_posix().removeprefix(f"{root.as_posix().rstrip('/')}/"))


def format_bytes(count: float) -> str:
    """Such as "350 MB" or "1.2 GB"."""
    return f"{count / 1e9:.1f} GB" if count >= 9.995e8 else f"{count / 1e6:.0f} MB"


def some(names: list[str], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def format_seconds(seconds: float) -> str:
    """Such as "4.2 s", "3.5 min" or "2.0 h"."""
    if seconds < 100:
        return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
