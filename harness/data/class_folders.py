"""Reading a lab's own folders: which are folds, splits, classes and specimens."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median, mode
from typing import NamedTuple

from harness.data.folders import exclude_option, fold_number, folder_names, split_role
from harness.data.specimen_rules import NAMED, fitting_rules, is_called, specimen_by_rule
from harness.errors import HarnessError
from harness.methods.samples import Role, Sample
from harness.text import relative_path, some

_DATE = re.compile(r"(19|20)\d\d([-_. ]?)[01]\d\2[0-3]\d|\d\d?([-_.])\d\d?\3(19|20)\d\d")
_SERIAL = re.compile(r"(s|sp|spec|specimen|ind|individual|id)?[-_ ]?\d+", re.IGNORECASE)
_HIGHER_TAXON = re.compile(r"[a-z]+(idae|inae|oidea|ptera|aceae)", re.IGNORECASE)
_NUMBERED_SPLIT = re.compile(r"split[-_ ]?\d*", re.IGNORECASE)
_MANY_IMAGES = 5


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
    splits = _split_folders({name for folders in folders_of.values() for name in folders})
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


def _are_specimen_folders(photos: Sequence[_Placed]) -> bool:
    """Whether the last folders are specimens. Folders of views or dates have the same shape."""
    folders = {photo.folders for photo in photos}
    if min(map(len, folders)) < 2:
        return False
    names = [own[-1] for own in folders]
    if len({own[-2] for own in folders}) < 2 or all(map(_DATE.fullmatch, names)):
        return False
    if len(set(names)) == len(names):
        return True
    # Numbered folders are views if the files' names recur within a class, and not between classes.
    files = {(photo.folders[-2], photo.path.stem) for photo in photos}
    named_by_file = len({stem for _, stem in files}) == len(files) < len(photos)
    return all(map(_SERIAL.fullmatch, names)) and not named_by_file


def are_taxon_folders(photos: Sequence[_Placed]) -> bool:
    """Whether the last folders look like taxa: names without numbers, with many images in each."""
    sizes = Counter(photo.folders for photo in photos)
    if len(set(map(len, sizes))) > 1 or len(photos[0].folders) < 2:
        return False
    names = [folders[-1] for folders in sizes]
    numbered = sum(bool(re.search(r"\d", name)) for name in names)
    # The same names under many specimens are views.
    if 3 * numbered > len(names) or 3 * len(set(names)) <= 2 * len(names):
        return False
    return median(sizes.values()) >= _MANY_IMAGES or any(map(_HIGHER_TAXON.fullmatch, names))


def named_like_splits(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if split_role(name) or _NUMBERED_SPLIT.fullmatch(name))


def _split_folders(names: set[str]) -> dict[str, Role]:
    """The folders of a split. A lone `train` may be a class, and train1 may be a specimen."""
    by_role = defaultdict(list)
    for name in sorted(names):
        if role := split_role(name):
            by_role[role].append(name)
    if len(by_role) < 2 or any(len(set(map(str.casefold, own))) > 1 for own in by_role.values()):
        return {}
    if "test" not in by_role:  # as in ImageNet, whose validation images serve as its test
        by_role["test"] = by_role.pop("validation")
    return {name: role for role, own in by_role.items() for name in own}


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


def _evident_rule(tree: FolderTree, level: int | None) -> str | None:
    """The `--specimen` rule that the layout leaves no doubt about, if there is one."""
    if any(re.search(NAMED, photo.path.name) for photo in tree.photos):
        return NAMED
    if _misplaced(tree, level or tree.usual_depth() - 1, "folder"):
        return None
    return "folder" if _are_specimen_folders(tree.photos) else None


def _evident_level(tree: FolderTree, rule: str) -> int | None:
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
    if is_even and _are_specimen_folders(photos) and _hold_one_each(photos, rule):
        return fork
    return None


def _misplaced(tree: FolderTree, level: int, rule: str) -> list[_Placed]:
    """The photographs that have no class at this level, or no specimen's folder right below it."""
    if rule == "folder":
        return [photo for photo in tree.photos if len(photo.folders) != level + 1]
    return [photo for photo in tree.photos if len(photo.folders) < level]


def offered_readings(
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
        if _misplaced(tree, level, each):
            continue
        options = [] if rule else ["--specimen", each]
        if level != given_level and (rule or _evident_level(tree, each) != level):
            options = ["--label-level", str(level), *options]
        yield f"  {shlex.join(options)}: {finds}" if finds else f"  {shlex.join(options)}"


def _specimens_by_folder(photos: list[_Placed], rule: str) -> dict[tuple[str, ...], set[str]]:
    names = defaultdict(set)
    for photo in photos:
        specimen = None
        with suppress(HarnessError):  # a name that the rule does not fit is reported later
            specimen = specimen_by_rule(rule, photo.path, "")
        names[photo.folders].add(specimen or photo.path.stem)
    return names


def _are_named_after_specimens(photos: list[_Placed], rule: str) -> bool:
    """Whether the folders are named after specimens, as in Cal_22/Cal_22-specimen-i002.jpg."""
    return rule != "image" and all(
        any(is_called(folders[-1], name) for name in names)
        for folders, names in _specimens_by_folder(photos, rule).items()
    )


def _hold_one_each(photos: list[_Placed], rule: str) -> bool:
    return all(len(names) == 1 for names in _specimens_by_folder(photos, rule).values())


def settled_rule(tree: FolderTree, given: str | None, level: int | None) -> str:
    """The `--specimen` rule that was given, or else the one that the layout shows."""
    rule = given or _evident_rule(tree, level)
    if rule is None:
        _refuse_images_without_a_class(tree, level or 1)
        ways = offered_readings(tree, None, level)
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


def settled_level(tree: FolderTree, rule: str, given: int | None) -> int:
    """The `--label-level` that was given, or else the one that the layout shows."""
    _refuse_images_without_a_class(tree, given or 1)
    level = given or _evident_level(tree, rule)
    if level and not _misplaced(tree, level, rule):
        return level
    if rule == "folder" and not (given is None and offered_readings(tree, rule, None)):
        odd = _misplaced(tree, level or max(2, tree.usual_depth()) - 1, rule) or tree.photos
        ways = offered_readings(tree, None, given)
        raise HarnessError(
            f"{odd[0].path} is not in a <class>/<specimen>/ folder, as --specimen folder needs."
            f"{_split(tree)}{_uneven(tree)}{_offered(ways)}"
        )
    ways, unruled = offered_readings(tree, rule, None), _evident_rule(tree, None)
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
