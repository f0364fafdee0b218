"""The ways in which a tree of folders can be read, and whether one of them is evident."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from harness.data.specimen_rules import NAMED, fitting_rules, is_called, specimen_by_rule
from harness.errors import HarnessError
from harness.text import some
from harness_datasets._folder_tree import (
    FolderTree,
    Placed,
    are_specimen_folders,
    are_taxon_folders,
    named_like_splits,
)


def evident_rule(tree: FolderTree, level: int | None) -> str | None:
    """The `--specimen` rule that the layout leaves no doubt about, if there is one."""
    if any(re.search(NAMED, photo.path.name) for photo in tree.photos):
        return NAMED
    if misplaced(tree, level or tree.usual_depth() - 1, "folder"):
        return None
    return "folder" if are_specimen_folders(tree.photos) else None


def evident_level(tree: FolderTree, rule: str) -> int | None:
    """The level of the class folders, from 1, if the layout leaves no doubt under this rule."""
    photos, fork = tree.photos, tree.first_fork()
    depths = {len(photo.folders) for photo in photos}
    deepest, is_even = max(depths), len(depths) == 1
    if rule == "folder":
        return deepest - 1 if is_even and fork >= deepest - 1 > 0 else None
    if deepest == fork:
        is_one_class = _are_named_after_specimens(photos, rule) and _hold_one_each(photos, rule)
        return fork - 1 if is_one_class and fork > 1 else fork
    if are_taxon_folders(photos):
        return deepest
    if deepest > fork + 1:
        return None
    if _are_named_after_specimens([photo for photo in photos if len(photo.folders) > fork], rule):
        return fork
    if is_even and are_specimen_folders(photos) and _hold_one_each(photos, rule):
        return fork
    return None


def misplaced(tree: FolderTree, level: int, rule: str) -> list[Placed]:
    """The photographs that have no class at this level, or no specimen's folder right below it."""
    if rule == "folder":
        return [photo for photo in tree.photos if len(photo.folders) != level + 1]
    return [photo for photo in tree.photos if len(photo.folders) < level]


def choices(
    tree: FolderTree, rule: str | None, level: int | None, *, only_level: int | None = None
) -> str:
    """Lines with the options for each way of reading the tree, and what each would find.

    Args:
        tree: the photographs, each of which is in a folder.
        rule: a `--specimen` rule that is settled.
        level: a `--label-level` that the user has given.
        only_level: show only the ways that take the classes from this level.
    """
    lines, shallowest = [], min(len(photo.folders) for photo in tree.photos)
    only = level or only_level
    for each in [only] if only else range(tree.first_fork(), shallowest + 1):
        classes = sorted({photo.folders[each - 1] for photo in tree.photos})
        if len(classes) < 2 or len(named_like_splits(classes)) > 1:
            continue
        if ways := list(_ways(tree, each, rule, level)):
            lines += [f"For the {len(classes)} classes {some(classes, 3)}:", *ways]
    return "".join(f"\n{line}" for line in lines)


def _ways(tree: FolderTree, level: int, rule: str | None, given_level: int | None) -> Iterator[str]:
    rules = {rule: ""} if rule else {}
    if not rule:
        labelled = [(photo.path, photo.folders[level - 1]) for photo in tree.photos]
        rules = fitting_rules(labelled)
        rules.setdefault("folder", "only if each image's folder is its specimen")
        rules["image"] = "only if no specimen has two images"
    for each, finds in rules.items():
        if misplaced(tree, level, each):
            continue
        options = [] if rule else ["--specimen", each]
        if level != given_level and (rule or evident_level(tree, each) != level):
            options = ["--label-level", str(level), *options]
        yield f"  {shlex.join(options)}: {finds}" if finds else f"  {shlex.join(options)}"


def _specimens_by_folder(photos: list[Placed], rule: str) -> dict[tuple[str, ...], set[str]]:
    names = defaultdict(set)
    for photo in photos:
        specimen = None
        with suppress(HarnessError):  # a name that the rule does not fit is reported later
            specimen = specimen_by_rule(rule, photo.path, "")
        names[photo.folders].add(specimen or photo.path.stem)
    return names


def _are_named_after_specimens(photos: list[Placed], rule: str) -> bool:
    """Whether the folders are named after specimens, as in Cal_22/Cal_22-specimen-i002.jpg."""
    return rule != "image" and all(
        any(is_called(folders[-1], name) for name in names)
        for folders, names in _specimens_by_folder(photos, rule).items()
    )


def _hold_one_each(photos: list[Placed], rule: str) -> bool:
    return all(len(names) == 1 for names in _specimens_by_folder(photos, rule).values())
