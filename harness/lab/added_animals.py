"""Animals that the finder missed, and that a person has added to a dish.

Such a specimen's id is its dish and its box, as in `S1.jpg#50x80+120+340`: the width, the height,
and the x and y of the top left corner.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np

from harness.data.decisions import Decision, picture_id
from harness.data.imaging.pixels import is_within
from harness.errors import HarnessError
from harness.lab.predictions import Predictions, as_read
from harness.models.identification import Identification
from harness.text import relative_path

ADDED = "added"
"""Their status, which no model gives."""
_ID = re.compile(r"(.+)#(\d{1,6})x(\d{1,6})\+(\d{1,6})\+(\d{1,6})")
_REMEDY = "Call one of them debris. If they are two animals, draw a smaller box."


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
    path, specimen = relative_path(dish.path, read.root), f"{name}#{width}x{height}+{x}+{y}"
    row = Identification(path, specimen, "", None, ADDED, dish.lot)
    return replace(row, x=x, y=y, width=width, height=height, views=(dish,))


def counted_twice(animals: Sequence[Identification]) -> Iterator[str]:
    """Two people who each add a missed animal draw two boxes, and one may overlook an outline."""
    added, found = defaultdict(list), defaultdict(list)
    for row in animals:
        if row.status == ADDED:
            added[row.views[0].path].append((row.specimen, (row.x, row.y, row.width, row.height)))
        elif row.views and row.views[0].region:
            found[row.views[0].path].append((row.specimen, row.views[0].region))
    for dish, own in added.items():
        for (one, box), (other, other_box) in combinations(own, 2):
            if _overlaps(box, other_box)[0] > 0.5:
                yield f"{one} and {other} were added in nearly the same place. {_REMEDY}"
        for (one, box), (other, other_box) in product(own, found[dish]):
            # An animal that lay against a found one shares much of its box. dishes.js agrees.
            of_both, of_found = _overlaps(box, other_box)
            if of_both > 0.65 or (of_found > 0.9 and of_both > 0.33):
                yield f"{one} was added where {other} had been found. {_REMEDY}"


def _overlaps(one: Sequence[Any], other: Sequence[Any]) -> tuple[float, float]:
    """What two boxes share, as a part of their union and of the second."""
    corners, sizes = np.array([one[:2], other[:2]]), np.array([one[2:], other[2:]])
    shared = ((corners + sizes).min(axis=0) - corners.max(axis=0)).clip(0).prod()
    return shared / (sizes.prod(axis=1).sum() - shared), shared / sizes[1].prod()
