"""Telling the user which files were passed over."""

from collections.abc import Iterable
from pathlib import Path

from harness.methods.dataset import PassedOver
from harness.text import relative_path, some


def by_reason(groups: Iterable[PassedOver], root: Path) -> dict[str, list[str]]:
    """The files' paths from `root`, under each reason that has any."""
    names: dict[str, list[str]] = {}
    for reason, files in groups:
        for path in files:
            names.setdefault(reason, []).append(relative_path(path, root))
    return names


def summary(groups: Iterable[PassedOver], root: Path, named: int = 5) -> str:
    """A sentence, without its full stop, that counts the files and names some for each reason."""
    parts = [
        f"{len(names)} {reason} ({some(names, named)})"
        for reason, names in by_reason(groups, root).items()
    ]
    return f"Files passed over: {'; '.join(parts)}" if parts else ""
