"""Paths as text."""

import os
import unicodedata
from pathlib import Path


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
