"""Training on all of one dataset and testing on another, whose taxa are matched by name."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.data.copies import copy_problem, find_copies, specimen_name
from harness.data.dishes import dish_of
from harness.data.taxonomy import Taxonomy
from harness.errors import HarnessError, Problem
from harness.methods.samples import Fold, Samples
from harness.methods.workspace import Workspace
from harness.text import some


class Side(NamedTuple):
    name: str
    root: Path
    samples: Samples


class Crossed(NamedTuple):
    """`remarks` say which taxa only one side has, and which were matched under other spellings."""

    samples: Samples
    fold: Fold
    remarks: list[str]


def crossed(trained: Side, tested: Side, workspace: Workspace, *, keeps_untrained: bool) -> Crossed:
    """No method could name a taxon that only the test side has, so by default none is tested."""
    _refuse_shared_pictures(trained, tested, workspace)
    matches = _matches(trained.samples.classes, tested.samples.classes)
    if not matches:
        ours, theirs = (some([*side.samples.classes]) for side in (trained, tested))
        raise HarnessError(
            f"{trained.name} and {tested.name} have no taxon in common. The first has {ours}, and "
            f"the second {theirs}. Give the same taxa the same names."
        )
    test = [
        replace(sample, label=matches.get(sample.label, sample.label))
        for sample in tested.samples.items
        if keeps_untrained or sample.label in matches
    ]
    _check_shared_ids(trained, tested._replace(samples=Samples(test)))
    _report_lacking_masks(trained, tested)
    train = [replace(s, fold=None, roles=("train",)) for s in trained.samples.items]
    names = (f"{tested.name} (tested): {specimen_name(sample, tested.root)}" for sample in test)
    test = [
        replace(sample, specimen=name, fold=None, roles=("test",))
        for sample, name in zip(test, names, strict=True)
    ]
    samples = Samples([*train, *test])
    is_tested = np.array([sample.roles == ("test",) for sample in samples.items])
    fold = Fold(np.flatnonzero(~is_tested), np.flatnonzero(is_tested))
    return Crossed(samples, fold, list(_remarks(trained, tested, matches, keeps_untrained)))


def _matches(classes: tuple[str, ...], others: tuple[str, ...]) -> dict[str, str]:
    """For each of `others` that has one, the class that names the same taxon."""
    taxonomy = Taxonomy({}, classes)

    def match(name: str) -> str | None:
        if name in classes:
            return name
        # `Other worms` and `Other mites` both name no taxon, and are not the same.
        return taxonomy.class_of(taxonomy[name]) if taxonomy[name].is_named else None

    return {name: found for name in others if (found := match(name))}


def _refuse_shared_pictures(trained: Side, tested: Side, workspace: Workspace) -> None:
    # A dish is compared whole, since its animals' outlines would differ in a copy.
    sides = [
        list({(s.path, s.region): s for s in map(dish_of, side.samples.items)}.values())
        if side.samples.items[0].outline
        else side.samples.items
        for side in (trained, tested)
    ]
    known, new = ({sample.digest for sample in side} for side in sides)
    shared = [
        group
        for group in find_copies([*sides[0], *sides[1]], workspace)
        if all(any(sample.digest in side for sample in group) for side in (known, new))
    ]
    if shared:
        others = f" {len(shared) - 1} more pictures are in both." * (len(shared) > 1)
        fault = f"are in both {trained.name} and {tested.name}"
        remedy = f"A method would be tested on what it has learned.{others} Remove them from one."
        copy_problem(shared[0], fault, remedy.lstrip(), stops=True).report(trained.root)


def _check_shared_ids(trained: Side, tested: Side) -> None:
    """Another year may number its specimens from 1 again, but not in the same folder."""

    def folders_by_id(side: Side) -> dict[tuple[str, str], set[Path]]:
        folders: dict[tuple[str, str], set[Path]] = defaultdict(set)
        for sample in (sample for sample in side.samples.items if sample.specimen):
            folders[sample.label, str(sample.specimen)] |= {side.root, sample.path.parent}
        return folders

    ours, theirs = folders_by_id(trained), folders_by_id(tested)
    shared = sorted(ours.keys() & theirs.keys())
    for key in (key for key in shared if ours[key] & theirs[key]):
        raise HarnessError(
            f"The specimen {key[1]} is in both {trained.name} and {tested.name}, under "
            f"{max(ours[key] & theirs[key])}. Put all its images on one side or, if these are two "
            "specimens, give them different names."
        )
    if shared:
        message = (
            f"{trained.name} and {tested.name} both have specimens called "
            f"{some([name for _, name in shared], 3)}, in other folders and with other "
            "pictures. They are taken for different animals."
        )
        Problem("shared ids", message).report()


def _report_lacking_masks(trained: Side, tested: Side) -> None:
    ours, theirs = (any(s.mask for s in side.samples.items) for side in (trained, tested))
    if ours != theirs:
        given, lacking = (trained, tested) if ours else (tested, trained)
        message = f"{given.name} has masks and {lacking.name} has none, so that one is segmented."
        Problem("no masks", message, "To cut both out alike, add --set masks=segment.").report()


def _remarks(
    trained: Side, tested: Side, matches: Mapping[str, str], keeps_untrained: bool
) -> Iterator[str]:
    if untested := sorted({*trained.samples.classes} - {*matches.values()}):
        yield f"Only {trained.name} has these taxa, which are trained on: {', '.join(untested)}."
    if untrained := [name for name in tested.samples.classes if name not in matches]:
        fate = "count as untrained" if keeps_untrained else "are left out of the test"
        yield f"Only {tested.name} has these taxa, which {fate}: {', '.join(untrained)}."
    if respelled := [f"{name} as {own}" for name, own in matches.items() if name != own]:
        yield f"These names of {tested.name} were matched: {', '.join(respelled)}."
