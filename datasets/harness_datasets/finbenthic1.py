"""FIN-Benthic 1, as others' loaders report it.

Cropped images/<taxon>/<n>_l.png and <n>_r.png   the views of the taxon's specimen n
dataset<k>_partitions.txt                        a heading, then a row for each specimen of subset k
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from harness import Counts, Dataset, HarnessError, Listing, PassedOver, Role, Sample, hookimpl
from harness.data import image_files
from harness_datasets._finbenthic import (
    RAITOHARJU,
    SPLITS,
    absent_images,
    find_file,
    read_roles,
    read_rows,
)
from harness_datasets._protocols import specimen_protocols

_IMAGES = "Cropped images"
_PROTOCOLS = specimen_protocols()
_SMALLER = {"29-taxa": 2, "9-taxa": 3}
"""The protocols that use one of the publisher's smaller subsets, with its number."""


class _Row(NamedTuple):
    specimen: str
    taxon: str
    views: int
    roles: tuple[Role, ...]


class FinBenthic1(Dataset):
    """Finnish stream invertebrates of 64 taxa, with up to two views of each animal."""

    name = "finbenthic1"
    citation = RAITOHARJU
    expected = Counts(images=15074, classes=64)
    source = (
        "Its page is reported to be "
        "https://etsin.fairdata.fi/dataset/b6faa81a-0d91-4fbd-b010-4ebf3f3da714."
    )
    protocols = (
        *_PROTOCOLS,
        *(
            replace(
                _PROTOCOLS[0],
                name=name,
                description=f"As aligned, on the publisher's subset {number} and its ten splits.",
            )
            for name, number in _SMALLER.items()
        ),
    )

    def list_samples(self, root: Path) -> Listing:
        subset = _SMALLER.get(self.protocol_name or "", 1)
        table = find_file(root, f"dataset{subset}_partitions.txt", beside=_IMAGES)
        rows, views = list(_read_partitions(table)), defaultdict(list)
        for path in image_files(table.parent / _IMAGES):
            views[f"{path.parent.name}/{path.stem.partition('_')[0]}"].append(path)
        samples, absent = [], []
        for row in rows:
            paths = views.pop(row.specimen, [])
            samples += [Sample(path, row.taxon, row.specimen, roles=row.roles) for path in paths]
            if not paths:
                absent.append(row.specimen)
        unlisted = [path for paths in views.values() for path in paths]
        sizes = {
            2: Counts(images=11832, classes=29, specimens=6038),
            3: Counts(images=sum(row.views for row in rows), classes=9),  # no total is reported
        }
        return Listing(
            samples,
            f"the cropped images, with the ten splits of {table.name}",
            doubts=absent_images(table, absent),
            passed_over=[PassedOver(f"not listed in {table.name}", unlisted)],
            expected=sizes.get(subset),
        )


def _read_partitions(table: Path) -> Iterator[_Row]:
    """A row has ten roles, a count of views, `<taxon>\\\\<n>_%s.png`, the taxon and its number."""
    seen = set()
    for line, cells in read_rows(table):
        if line == 1:
            continue
        if len(cells) != SPLITS + 4 or not cells[SPLITS].isdecimal():
            raise HarnessError(
                f"{table}, line {line} should hold ten roles, a number, a path, a taxon and a "
                "class number. Restore the publisher's file."
            )
        views, pattern, taxon, _ = cells[SPLITS:]
        specimen = f"{taxon}/{PureWindowsPath(pattern).name.partition('_')[0]}"
        if specimen in seen:
            raise HarnessError(
                f"{table}, line {line} repeats {specimen}. Restore the publisher's file."
            )
        seen.add(specimen)
        yield _Row(specimen, taxon, int(views), read_roles(cells[:SPLITS], table, line))


@hookimpl
def provide_datasets() -> list[type[Dataset]]:
    return [FinBenthic1]
