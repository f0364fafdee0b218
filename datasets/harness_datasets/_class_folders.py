"""Settling which folder is a photograph's class and what tells its specimen, or saying why not."""

import re
from collections import Counter

from harness.data.specimen_rules import NAMED, specimen_by_rule
from harness.errors import HarnessError
from harness.methods.samples import Sample
from harness.text import some
from harness_datasets._folder_choices import choices, evident_level, evident_rule, misplaced
from harness_datasets._folder_tree import FolderTree


def specimen_rule(tree: FolderTree, given: str | None, level: int | None) -> str:
    """The `--specimen` rule that was given, or else the one that the layout shows."""
    rule = given or evident_rule(tree, level)
    if rule is None:
        _refuse_images_without_a_class(tree, level or 1)
        ways = choices(tree, None, level)
        raise HarnessError(
            f"Nothing in {tree.root} says for certain which images show the same specimen (for "
            f"example {tree.name(tree.photos[0])}), and a guess could put one on both sides of a "
            f"fold.{_split(tree)}{_uneven(tree)}\nGive --specimen REGEX, whose first group is the "
            f"specimen in the file name{', or one of these.' if ways else '.'}{ways}"
        )
    if rule == NAMED and (others := [p for p in tree.photos if not re.search(NAMED, p.path.name)]):
        remedy = "Check that this is the dataset's folder."
        if len(others) < len(tree.photos):
            remedy = f"Rename it, or give {tree.leaving_out(others)}."
        raise HarnessError(
            f"{others[0].path} is not named <specimen>-specimen-<view>, so its specimen is "
            f"unknown. {remedy}"
        )
    return rule


def class_level(tree: FolderTree, rule: str, given: int | None) -> int:
    """The `--label-level` that was given, or else the one that the layout shows."""
    _refuse_images_without_a_class(tree, given or 1)
    level = given or evident_level(tree, rule)
    if level and not misplaced(tree, level, rule):
        return level
    if rule == "folder" and not (given is None and choices(tree, rule, None)):
        odd = misplaced(tree, level or max(2, tree.usual_depth()) - 1, rule) or tree.photos
        ways = choices(tree, None, given)
        raise HarnessError(
            f"{odd[0].path} is not in a <class>/<specimen>/ folder, as --specimen folder needs."
            f"{_split(tree)}{_uneven(tree)}{_offered(ways)}"
        )
    ways, unruled = choices(tree, rule, None), evident_rule(tree, None)
    if unruled and unruled != rule and evident_level(tree, unruled):
        ways += "\nOr leave out --specimen, and the layout will tell the classes and the specimens."
    first = tree.photos[0]
    other = next((p for p in tree.photos if p.folders[:-1] != first.folders[:-1]), first)
    raise HarnessError(
        f"Nothing in {tree.root} says for certain which folders are the classes: compare "
        f"{tree.name(first)} and {tree.name(other)}.{_split(tree)}{_uneven(tree)}"
        f"{_offered(ways)}"
    )


def samples_at(tree: FolderTree, level: int, rule: str) -> list[Sample]:
    """The samples, without masks, if the folders at `level` are the classes."""
    samples, top = [], min(level, tree.first_fork())
    for photo in tree.photos:
        label, roles = photo.folders[level - 1], (photo.role,) if photo.role else ()
        # The folders above are part of the name, since two sites may each have a specimen 1.
        if rule == "folder":
            specimen: str | None = "/".join(photo.folders[top - 1 :])
        else:
            specimen = specimen_by_rule(rule, photo.path, label)
        samples.append(Sample(photo.path, label, specimen, fold=photo.fold, roles=roles))
    return samples


def _refuse_images_without_a_class(tree: FolderTree, level: int) -> None:
    shallow = [photo for photo in tree.photos if len(photo.folders) < level]
    if not shallow:
        return
    if len(shallow) < len(tree.photos):
        remedy = f"Move it into one, or give {tree.leaving_out(shallow)}."
    elif level > 1:
        remedy = f"No image is {level} folders deep: lower --label-level, or leave it out."
    else:
        remedy = "Put each image in a folder that is named after its class."
    raise HarnessError(f"{shallow[0].path} is not in a <class>/ folder.{_split(tree)} {remedy}")


def _offered(ways: str) -> str:
    return f" These options fit the folders.{ways}" if ways else ""


def _split(tree: FolderTree) -> str:
    if not tree.splits:
        return ""
    return f" The folders {some(list(tree.splits))} are a given split, and not classes."


def _uneven(tree: FolderTree) -> str:
    depths = Counter(len(photo.folders) for photo in tree.photos)
    if len(depths) == 1:
        return ""
    usual = tree.usual_depth()
    odd = [photo for photo in tree.photos if len(photo.folders) != usual]
    return (
        f" {tree.name(odd[0])} lies at another depth than most images do: move it, or give "
        f"{tree.leaving_out(odd)}."
    )
