"""A user's own split into training and test images, by folders or in a manifest's columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path

from harness.data.spellings import loose
from harness.data.tables import Table, find_column, heading_key
from harness.errors import HarnessError
from harness.methods.samples import Role, Sample
from harness.text import some

_SIDE = (
    r"(?:(?P<train>train(?:ing|val)?|trn)|(?P<validation>val(?:id(?:ation|ate)?)?|dev)"
    r"|(?P<test>test(?:ing)?|tst|eval(?:uation)?|h[eo]ld[-_ ]?out))"
)
_USES: dict[Role, str] = {"train": "to train on", "validation": "for --tune", "test": "to test on"}
# Under these headings, a value that is not understood may still hold test images back.
_SURE_HEADING = re.compile(
    r"(data(set)?|train\w*test)?split\d*|(is|in)?(train(ing)?(image)?|test|holdout)|partition|isvalid"
)
_LIKELY_HEADINGS = ("set", "subset", "dataset", "fold", "role", "use", "usage", "phase")


def split_role(name: str) -> Role | None:
    """The side of a split that a name such as train, Valid or test_set stands for."""
    match = re.fullmatch(rf"{_SIDE}[-_ ]?(?:set|data|images|\d*)", loose(name))
    return next((role for role in _USES if match and match[role]), None)


def split_folders(names: Collection[str]) -> dict[str, Role]:
    """The folders of a split. A lone `train` may be a class, and train1 may be a specimen."""
    alike: dict[str, dict[str, Role]] = defaultdict(dict)
    for name in sorted(names):
        word = re.search(rf"(?<![a-z]){_SIDE}(?![a-z])", name.casefold())
        if role := split_role(name) or (word and split_role(word[0])):
            # seg_train goes with seg_test, but bullet_train does not go with test_tube.
            rest = name.casefold().replace(word[0], "") if word and not split_role(name) else ""
            alike[rest][name] = role
    whole = [own for own in alike.values() if len(set(own.values())) > 1]
    found = {name: role for own in whole for name, role in own.items()}
    if len(set(map(str.casefold, found))) > len(set(found.values())):
        return {}
    return dict(zip(found, _with_a_test(list(found.values())), strict=True))


def split_columns(table: Table) -> dict[int, list[Role]]:
    """Each row's side, for each column that holds a split. Numbered columns are a split each."""
    taken = {place for role, place in table.places.items() if role != "fold"}
    found = {
        place: _sides(table, place)
        for place, heading in enumerate(table.headings)
        if place not in taken and _is_split(heading, {row.cells[place] for row in table.rows})
    }
    headings = [table.headings[place] for place in found]
    if len({table.cell(row, "fold") for row in table.rows}) > 1 and found:
        headings = list(dict.fromkeys([*headings, table.heading("fold")]))
    elif len(set(map(tuple, found.values()))) == 1:
        return dict([next(iter(found.items()))])
    is_one_series = len({re.sub(r"\d+", "0", heading_key(each)) for each in headings}) < 2
    if not is_one_series:
        raise HarnessError(
            f"The columns {' and '.join(headings)} of {table.path} each say which images to test "
            "on, and they differ. Keep the one to follow, and delete the rest."
        )
    return found


def split_of_paths(table: Table, paths: Sequence[Path]) -> list[Role]:
    """Each row's side if the files lie in the folders of a split, and no column overrules those."""
    if find_column(table.headings, ["split"]) is not None or "fold" in table.places:
        return []
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    top = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    folders = [path.parent.parts[top:] for path in paths]
    taken = {table.cell(row, role) for row in table.rows for role in ("label", "specimen")}
    roles = split_folders({name for own in folders for name in own} - taken)
    sides = [[roles[name] for name in own if name in roles] for own in folders]
    if roles and [] in sides:
        raise HarnessError(
            f"{table.where(table.rows[sides.index([])])} names a file in none of the folders "
            f"{some(list(roles))}, which hold a split. Add a column split, of train, val and test."
        )
    return [own[-1] for own in sides if own]


def described_split(samples: Sequence[Sample]) -> str:
    """Such as "a given split (12 images to train on, 6 to test on)". It must have those two."""
    splits = [Counter(sides) for sides in zip(*(s.roles for s in samples), strict=True)]
    for sizes in splits:
        for role in sorted({"train", "test"} - sizes.keys()):
            raise HarnessError(
                f"The given split has no {role} images: {samples[0].path} and the rest are "
                f"{some(sorted(sizes))} images. Add some, or remove the split."
            )
    if len(splits) != 1:
        return f"{len(splits)} given splits" if splits else ""
    sides = (f"{splits[0][role]} {use}" for role, use in _USES.items() if role in splits[0])
    return f"a given split ({', '.join(sides)})"


def _is_split(heading: str, values: set[str]) -> bool:
    sides, key = set(map(split_role, values)), heading_key(heading)
    if sides == {"train"} or (len(values) == 1 and sides == {None}):  # nothing is held back
        return False
    if key in _LIKELY_HEADINGS:
        return not sides.isdisjoint({"train", "test"})
    are_sides = "train" in sides and 2 * len(list(filter(split_role, values))) > len(values)
    return are_sides or bool(_SURE_HEADING.fullmatch(key))


def _sides(table: Table, place: int) -> list[Role]:
    sides = []
    for row in table.rows:
        if not (side := split_role(row.cells[place])):
            raise HarnessError(
                f"{table.where(row)} has {row.cells[place]!r} in the column "
                f"{table.headings[place]}, which seems to hold a split. Write train, val or test "
                "in every row. If it numbers folds, call it fold. If it is neither, rename it."
            )
        sides.append(side)
    return _with_a_test(sides)


def _with_a_test(sides: list[Role]) -> list[Role]:
    """As in ImageNet, the validation images serve as the test if there is no other."""
    return sides if "test" in sides else ["test" if s == "validation" else s for s in sides]
