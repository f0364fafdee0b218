"""Accounting for the files in a folder that are not used."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from harness._utils.errors import some
from harness.contracts.dataset import Listing, PassedOver
from harness.data.listing import image_files, relative_path


def unused_images(root: Path, listing: Listing) -> PassedOver:
    """The images under `root` that an adapter neither listed nor accounted for."""
    known = {path for sample in listing.samples for path in (sample.path, sample.mask)}
    known.update(path for group in listing.passed_over for path in group.files)
    known.update(path for doubt in listing.doubts for path in doubt.files)
    others = [path for path in image_files(root) if path not in known]
    return PassedOver("outside the dataset's layout", others)


def by_reason(groups: Iterable[PassedOver], root: Path) -> dict[str, list[str]]:
    """The files' paths from `root`, under each reason that has any."""
    names: dict[str, list[str]] = {}
    for reason, files in groups:
        for path in files:
            names.setdefault(reason, []).append(relative_path(path, root))
    return names


def summary(groups: Sequence[PassedOver], root: Path) -> str:
    """A sentence, without its full stop, that counts the files and names the first few."""
    parts = [
        f"{len(names)} {reason} ({some(names, 3)})"
        for reason, names in by_reason(groups, root).items()
    ]
    return f"Files passed over: {'; '.join(parts)}" if parts else ""
