"""What the FIN-Benthic adapters share: the publishers' space-separated lists."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness import HarnessError, Problem, Role
from harness.data import paths_named
from harness.text import some

RAITOHARJU = "Raitoharju et al. (2018), doi:10.1016/j.imavis.2018.06.005"
SPLITS = 10
_ROLES: dict[str, Role] = {"train": "train", "val": "validation", "test": "test"}


def find_file(root: Path, name: str, *, beside: str) -> Path:
    """The one file called `name` under `root`. The folder `beside` must lie next to it."""
    found = paths_named(root, name)
    if len(found) > 1:
        raise HarnessError(
            f"There are several copies of the dataset in {root}: see {found[0]} and {found[1]}. "
            "Give the folder of one."
        )
    if not found or not (found[0].parent / beside).is_dir():
        raise HarnessError(
            f"{root} does not hold {name} beside a folder called {beside}. "
            "Give a folder that has both, at any depth."
        )
    return found[0]


def read_rows(table: Path) -> Iterator[tuple[int, list[str]]]:
    """Each line that is not empty, as its number and its cells."""
    try:
        with table.open(encoding="utf-8-sig") as file:
            rows = csv.reader(map(str.strip, file), delimiter=" ", skipinitialspace=True)
            for cells in rows:
                if cells:
                    yield rows.line_num, cells
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise HarnessError(f"Cannot read {table}: {error}. Restore the original.") from error


def read_roles(cells: Iterable[str], table: Path, line: int) -> tuple[Role, ...]:
    """A specimen's role in each of the publisher's splits."""
    try:
        return tuple(_ROLES[cell.strip().lower()] for cell in cells)
    except KeyError as error:
        raise HarnessError(
            f"{table}, line {line} has {error} where train, val or test should be. "
            "Restore the publisher's file."
        ) from error


def absent_images(table: Path, names: list[str]) -> list[Problem]:
    """A doubt about what the publisher lists and this copy lacks, if it lacks anything."""
    if not names:
        return []
    message = f"This copy lacks the images for {len(names)} rows of {table.name}: {some(names, 3)}."
    return [Problem("missing images", message, "Unpack the whole dataset again.", [table])]
