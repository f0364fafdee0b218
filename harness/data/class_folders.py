"""Reading a lab's own folders: which are folds, splits, classes and specimens."""

import math
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from harness.data.folders import exclude_option, fold_number, folder_names
from harness.data.specimen_rules import (
    DISH_HELP,
    MOST_VIEWS,
    NAMED,
    are_in_own_folders,
    fitting_rules,
    is_one_animal,
    one_in_several,
    repeat_views,
    several_in_one,
    specimen_by_rule,
)
from harness.data.spellings import id_key, respelled
from harness.data.splits import split_folders, split_role
from harness.errors import HarnessError
from harness.methods.samples import Role, Sample
from harness.text import relative_path, some

_SERIAL = re.compile(r"(s|sp|id)?[-_ ]?\d+", re.IGNORECASE)
_HIGHER_TAXON = re.compile(r"[a-z]+(idae|inae|oidea|ptera|aceae)", re.IGNORECASE)
_NUMBERED_SPLIT = re.compile(r"split[-_ ]?\d*", re.IGNORECASE)
_BY_FOLDERS_NAME = "([^/]+)/[^/]+$"


class _Placed(NamedTuple):
    """A photograph. `folders` lead to it from the root, less those of its fold or its split."""

    path: Path
    folders: tuple[str, ...]
    fold: int | None
    role: Role | None


@dataclass(frozen=True)
class FolderTree:
    """`splits` has the role of each folder that holds one side of a given split."""

    root: Path
    photos: list[_Placed]
    splits: dict[str, Role]

    def first_fork(self) -> int:
        """The level, from 1, at which the folders first differ. Archives unpack at any depth."""
        depth = min(len(photo.folders) for photo in self.photos)
        for level in range(1, depth):
            if len({photo.folders[:level] for photo in self.photos}) > 1:
                return level
        return max(depth, 1)

    def usual_depth(self) -> int:
        return mode(len(photo.folders) for photo in self.photos)

    def name(self, photo: _Placed) -> str:
        return relative_path(photo.path, self.root)

    def leaving_out(self, unwanted: Sequence[_Placed]) -> str:
        """The `--exclude` options that leave out these photographs and no others."""
        paths = {photo.path for photo in unwanted}
        others = [photo.path for photo in self.photos if photo.path not in paths]
        return exclude_option(paths, others, self.root)


def read_tree(root: Path, paths: Sequence[Path]) -> FolderTree:
    """Take the folders of folds and of splits out of each path, wherever they stand in it."""
    folders_of = {path: folder_names(path, root) for path in paths}
    splits = split_folders({name for folders in folders_of.values() for name in folders})
    photos = []
    for path, folders in folders_of.items():
        folds = [number for number in map(fold_number, folders) if number is not None]
        roles = [splits[name] for name in folders if name in splits]
        rest = tuple(name for name in folders if name not in splits and fold_number(name) is None)
        photos.append(
            _Placed(path, rest, folds[-1] if folds else None, roles[-1] if roles else None)
        )
    tree = FolderTree(root, photos, splits)
    if splits:
        _check_split(tree)
    return tree


def _folder_doubts(photos: Sequence[_Placed]) -> Iterator[str]:
    """Why the last folders may not be specimens. Samples, taxa and views have the same shape."""
    groups, by_class = defaultdict(list), defaultdict(list)
    for photo in photos:
        groups["/".join(photo.folders)].append(photo.path)
    folders = sorted({photo.folders for photo in photos})
    places: dict[object, tuple[str, ...]] = {}
    for own in folders:
        by_class[own[-2]].append("/".join(own))
        first = places.setdefault((own[-2], id_key(own[-1])), own)
        if first[:-1] != own[:-1]:
            yield (
                f"{'/'.join(first)} and {'/'.join(own)} are one animal under --specimen "
                f"'{_BY_FOLDERS_NAME}', and two under --specimen folder"
            )
    yield from several_in_one(groups, MOST_VIEWS)
    for names in by_class.values():
        yield from one_in_several(respelled(names))
        if len(groups) == len(photos) and repeat_views(names):
            yield f"{some(names, 3)} hold one image each, and may be numbered by animal and view"
    unsure = Counter(own[-1] for own in folders if not _is_serial(own[-1], groups["/".join(own)]))
    if len(by_class) > 1 and (odd := [name for name, n in unsure.items() if n > 1]):
        yield f"several classes have a folder {odd[0]}, which may be a view or a sample"
    # The files name the animals if their numbers recur within a class, and not between classes.
    files = {(p.folders, re.sub(r"(?<=\d)\D+$", "", p.path.stem)) for p in photos}
    animals = {(own[-2], stem) for own, stem in files}
    if len({stem for _, stem in animals}) == len(animals) <= len(files) * 2 / 3:
        yield "the files' names recur from folder to folder of a class, so those may be views"


def _is_serial(name: str, paths: Sequence[Path]) -> bool:
    """Whether a folder's name is a specimen's number, which every class may start anew."""
    return bool(_SERIAL.fullmatch(name) or (re.search(r"\d", name) and is_one_animal(name, paths)))


def _are_taxon_folders(photos: Sequence[_Placed]) -> bool:
    """Whether the last folders are taxa inside higher ones, as in Plecoptera/Perlidae."""
    folders = {photo.folders for photo in photos}
    if len(set(map(len, folders))) > 1 or len({own[-1] for own in folders}) < len(folders):
        return False
    if any(one_in_several(own[-1] for own in folders)):
        return False
    numbered = sum(bool(re.search(r"\d", own[-1])) for own in folders)
    ranked = any(_HIGHER_TAXON.fullmatch(name) for own in folders for name in own[-2:])
    return ranked and 3 * numbered <= len(folders)


def named_like_splits(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if split_role(name) or _NUMBERED_SPLIT.fullmatch(name))


def _check_split(tree: FolderTree) -> None:
    folders = f"The folders {some(list(tree.splits))} are read as a given split"
    if outside := [photo for photo in tree.photos if photo.role is None]:
        raise HarnessError(
            f"{folders}, but {outside[0].path} is in none of them. Move it into one, or give "
            f"{tree.leaving_out(outside)}."
        )
    if not any(photo.folders for photo in tree.photos):
        raise HarnessError(
            f"{folders}, and they hold no class folders. Put each image in a folder that is named "
            "after its class, or list the images in a manifest."
        )
    if len({photo.fold for photo in tree.photos}) > 1:
        raise HarnessError(
            f"{folders}, and there are folders of folds in {tree.root} too. Give the folder of one "
            "fold, or list the images in a manifest with a fold column."
        )


def _evident_rule(tree: FolderTree, level: int | None) -> tuple[str | None, str]:
    """The `--specimen` rule that the layout leaves no doubt about, or else None and the doubt."""
    named = defaultdict(list)
    for photo in tree.photos:
        if match := re.search(NAMED, photo.path.name):
            named["/".join([*photo.folders, match[1]])].append(photo.path)
    level = level or tree.usual_depth() - 1
    if named:
        rule, doubts = NAMED, several_in_one(named, math.inf)
    elif level < tree.first_fork() or _misplaced(tree, level, "folder"):
        return None, f"see {tree.name(tree.photos[0])}"
    else:
        rule, doubts = "folder", _folder_doubts(tree.photos)
    doubt = next(doubts, "")
    return None if doubt else rule, doubt


def _evident_level(tree: FolderTree, rule: str) -> int | None:
    """The level of the class folders, from 1, if the layout leaves no doubt under this rule."""
    photos, fork = tree.photos, tree.first_fork()
    depths = {len(photo.folders) for photo in photos}
    deepest, is_even = max(depths), len(depths) == 1
    if rule == "folder":
        return deepest - 1 if is_even and fork >= deepest - 1 > 0 else None
    own = [photo.path for photo in photos if len(photo.folders) > fork or deepest == fork]
    if deepest == fork:  # the specimens' folders differ first if there is one class
        return fork - 1 if fork > 1 and are_in_own_folders(own, rule) else fork
    if _are_taxon_folders(photos):
        return deepest
    if deepest > fork + 1:
        return None
    if are_in_own_folders(own, rule):
        return fork
    found = {(p.folders, specimen_by_rule(rule, p.path, "") or p.path) for p in photos}
    hold_one_each = len(found) == len({photo.folders for photo in photos})
    return fork if is_even and hold_one_each and not any(_folder_doubts(photos)) else None


def _misplaced(tree: FolderTree, level: int, rule: str) -> list[_Placed]:
    """The photographs that have no class at this level, or no specimen's folder right below it."""
    if rule == "folder":
        return [photo for photo in tree.photos if len(photo.folders) != level + 1]
    return [photo for photo in tree.photos if len(photo.folders) < level]


def _offered_readings(tree: FolderTree, rule: str | None, level: int | None) -> str:
    """Lines with the options for each way of reading the tree, and what each would find.

    Args:
        tree: the photographs, each of which is in a folder.
        rule: a `--specimen` rule that is settled.
        level: a `--label-level` that the user has given.
    """
    lines, shallowest = [], min(len(photo.folders) for photo in tree.photos)
    for each in [level] if level else range(tree.first_fork(), shallowest + 1):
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
        if all(re.search(NAMED, photo.path.name) for photo in tree.photos):
            rules[NAMED] = "only if the text before -specimen names one animal"
        rules.setdefault("folder", "only if each image's folder is its specimen")
        rules["image"] = "only if no specimen has two images"
    for each, finds in rules.items():
        if _misplaced(tree, level, each):
            continue
        options = [] if rule else ["--specimen", each]
        if level != given_level and (rule or _evident_level(tree, each) != level):
            options = ["--label-level", str(level), *options]
        yield f"  {shlex.join(options)}: {finds}" if finds else f"  {shlex.join(options)}"


def settled_rule(tree: FolderTree, given: str | None, level: int | None) -> str:
    """The `--specimen` rule that was given, or else the one that the layout shows."""
    rule, doubt = (given, "") if given else _evident_rule(tree, level)
    if rule is None:
        _refuse_images_without_a_class(tree, level or 1)
        ways = _offered_readings(tree, None, level)
        raise HarnessError(
            f"Nothing in {tree.root} says for certain which images show the same specimen: {doubt}."
            f"{_split(tree)}{_uneven(tree)}\nGive --specimen REGEX, whose first group is the "
            f"specimen in the file name{', or one of these.' if ways else '.'}{ways}\n{DISH_HELP}"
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


def settled_level(tree: FolderTree, rule: str, given: int | None) -> int:
    """The `--label-level` that was given, or else the one that the layout shows."""
    _refuse_images_without_a_class(tree, given or 1)
    level = given or _evident_level(tree, rule)
    if level and not _misplaced(tree, level, rule):
        return level
    if rule == "folder" and not (given is None and _offered_readings(tree, rule, None)):
        odd = _misplaced(tree, level or max(2, tree.usual_depth()) - 1, rule) or tree.photos
        ways = _offered_readings(tree, None, given)
        raise HarnessError(
            f"{odd[0].path} is not in a <class>/<specimen>/ folder, as --specimen folder needs."
            f"{_split(tree)}{_uneven(tree)}{_offered(ways)}"
        )
    ways, unruled = _offered_readings(tree, rule, None), _evident_rule(tree, None)[0]
    if unruled and unruled != rule and _evident_level(tree, unruled):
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
    top, labels = min(level, tree.first_fork()), [p.folders[level - 1] for p in tree.photos]
    # The folders above are part of the name, since two sites may each have a specimen 1.
    names = [
        "/".join(p.folders[top - 1 :]) if rule == "folder" else specimen_by_rule(rule, p.path, own)
        for p, own in zip(tree.photos, labels, strict=True)
    ]
    specimens = respelled([name or "" for name in names], labels)
    return [
        Sample(p.path, label, specimen or None, fold=p.fold, roles=(p.role,) if p.role else ())
        for p, label, specimen in zip(tree.photos, labels, specimens, strict=True)
    ]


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
