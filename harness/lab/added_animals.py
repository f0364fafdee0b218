"""Animals that the finder missed, and that a person has added to a dish.

Such a specimen's id is its dish and its box, as in `S1.jpg#50x80+120+340`: the width, the height,
and the x and y of the top left corner.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, groupby

from harness.data.decisions import Decision, picture_id
from harness.data.imaging.pixels import is_within
from harness.errors import HarnessError
from harness.lab.predictions import Predictions, as_read
from harness.models.identification import Identification

ADDED = "added"
"""Their status, which no model gives."""
_ID = re.compile(r"(.+)#(\d{1,6})x(\d{1,6})\+(\d{1,6})\+(\d{1,6})")
_SAME_ANIMAL = 0.5  # the overlap of two boxes, over their union


def added_animal(decision: Decision, read: Predictions) -> Identification | None:
    """The specimen that a decision adds, if its id has that form. Its view is the whole dish."""
    if not (match := _ID.fullmatch(as_read(decision.specimen))):
        return None
    same = (
        name for name, own in read.dishes.items() if picture_id(own.content) == decision.picture
    )
    if (name := match[1] if match[1] in read.dishes else next(same, None)) is None:
        raise HarnessError(
            f"{decision.where} adds an animal to {match[1]}, and the .details file of "
            f"{read.path.name} has no such dish. Correct or delete the row."
        )
    dish, (width, height, x, y) = read.dishes[name], map(int, match.groups()[1:])
    if not is_within((x, y, width, height), *dish.size):
        raise HarnessError(f"{decision.where} adds an animal outside {name}. Correct its box.")
    row = Identification(name, f"{name}#{width}x{height}+{x}+{y}", "", None, ADDED, dish.lot)
    return replace(row, x=x, y=y, width=width, height=height, views=(dish,))


def added_twice(added: Sequence[Identification]) -> Iterator[str]:
    """Two people who each add a missed animal draw two boxes."""
    for _, own in groupby(sorted(added, key=lambda row: row.path), lambda row: row.path):
        for one, other in combinations(own, 2):
            if _overlap(one, other) > _SAME_ANIMAL:
                yield (
                    f"{one.specimen} and {other.specimen} were added in nearly the same place. "
                    "Call one of them debris. If they are two animals, draw smaller boxes."
                )


def _overlap(one: Identification, other: Identification) -> float:
    shared, areas = 1, [1, 1]
    for start, size in (("x", "width"), ("y", "height")):
        (a, a_size), (b, b_size) = ((getattr(r, start), getattr(r, size)) for r in (one, other))
        shared *= max(0, min(a + a_size, b + b_size) - max(a, b))
        areas = [areas[0] * a_size, areas[1] * b_size]
    return shared / (sum(areas) - shared)
