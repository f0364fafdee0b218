"""What the folders above each photograph stand for: a fold, a split, a class or a specimen."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median, mode
from typing import NamedTuple

from harness.data.folders.globs import exclude_option
from harness.data.folders.names import fold_number, folder_names, split_role
from harness.errors import HarnessError
from harness.methods.samples import Role
from harness.text import relative_path, some

_DATE = re.compile(r"(19|20)\d\d([-_. ]?)[01]\d\2[0-3]\d|\d\d?([-_.])\d\d?\3(19|20)\d\d")
_SERIAL = re.compile(r"(s|sp|spec|specimen|ind|individual|id)?[-_ ]?\d+", re.IGNORECASE)
_HIGHER_TAXON = re.compile(r"[a-z]+(idae|inae|oidea|ptera|aceae)", re.IGNORECASE)
_NUMBERED_SPLIT = re.compile(r"split[-_ ]?\d*", re.IGNORECASE)
_MANY_IMAGES = 5


class Placed(NamedTuple):
    """A photograph. `folders` lead to it from the root, less those of its fold or its split."""

    path: Path
    folders: tuple[str, ...]
    fold: int | None
    role: Role | None


@dataclass(frozen=True)
class FolderTree:
    """`splits` has the role of each folder that holds one side of a given split."""

    root: Path
    photos: list[Placed]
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

    def name(self, photo: Placed) -> str:
        return relative_path(photo.path, self.root)

    def leaving_out(self, unwanted: Sequence[Placed]) -> str:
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
            Placed(path, rest, folds[-1] if folds else None, roles[-1] if roles else None)
        )
    tree = FolderTree(root, photos, splits)
    if splits:
        _check_split(tree)
    return tree


def are_specimen_folders(photos: Sequence[Placed]) -> bool:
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


def are_taxon_folders(photos: Sequence[Placed]) -> bool:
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
