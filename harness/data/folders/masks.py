"""`--masks PATTERN`: which files are masks, and of which photographs."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.data.folders.globs import as_regex, compiled, within
from harness.data.folders.names import fold_number, folder_names, speaks_of_masks
from harness.data.folders.walking import scan
from harness.data.imaging.formats import IMAGE_SUFFIXES
from harness.errors import HarnessError
from harness.text import readable_name, relative_path

DEFAULT_PATTERN = "*.[sS][eE][gG].[pP][nN][gG]"
"""`<stem>.seg.png`, which is a mask whatever else is."""
PATTERN_HELP = (
    "Give a pattern such as '*_mask.png' or 'masks/*.png', in which * stands for the photograph's "
    "name without its suffix."
)
_STEM = "{stem}"


class Mask(NamedTuple):
    """`stem` names its photograph. `folders` lead to it, less those that the pattern gives."""

    path: Path
    stem: str
    folders: tuple[str, ...]


def match_masks(pattern: str, images: Iterable[Path], root: Path) -> list[Mask]:
    """Those of the images under `root` that the pattern matches, at any depth."""
    folder, name = _split(pattern)
    place = "".join(f"{part}/" for part in folder.parts if part not in ("/", ".."))
    first, *others = map(as_regex, f"{place}**/{name}".split(_STEM))
    stem = "(?P<stem>[^/]+)" + "(?P=stem)".join(others)
    regex = compiled(f"(?:^|/){first}{stem}$", "--masks", pattern)
    masks = []
    for path in images:
        if match := regex.search(relative_path(path, root)):
            given = (*folder.parts, match["stem"]) if _STEM in place else folder.parts
            own = tuple(each for each in folder_names(path, root) if each not in given)
            masks.append(Mask(path, match["stem"], own))
    return masks


def masks_elsewhere(pattern: str, root: Path) -> list[Mask]:
    """The masks in a folder that the pattern names from `root`, or else from the current folder."""
    folder, name = _split(pattern)
    fixed = next((n for n, part in enumerate(folder.parts) if re.search(r"[*?{]", part)), None)
    start = Path(os.path.expanduser(Path(*folder.parts[:fixed])))  # noqa: PTH111
    rest = PurePosixPath(*folder.parts[fixed:], name) if fixed is not None else name
    for base in (root / start, start):
        if start.name in ("", "..") or not base.is_dir():
            continue
        base = root / inside if (inside := within(root, base)) else base.resolve()
        images = [path for path in scan(base).files if path.suffix.lower() in IMAGE_SUFFIXES]
        if masks := match_masks(str(rest), images, base):
            return masks
    return []


def pair_masks(masks: Sequence[Mask], photos: Iterable[Path], root: Path) -> dict[Path, Path]:
    """Each photograph's mask. A mask that could be either of two photographs' is neither's.

    A mask is beside its photograph, or else in folders that repeat some of the photograph's.
    """
    stems = {mask.stem for mask in masks}
    folders_of = {photo: folder_names(photo, root) for photo in photos} if masks else {}
    having: dict[tuple[str, str | Path | None], set[Path]] = defaultdict(set)
    for photo, folders in folders_of.items():
        for stem in stems.intersection(map(readable_name, (photo.stem, photo.name))):
            for place in (None, photo.parent, *folders):
                having[stem, place].add(photo)
    shared = {name for folders in folders_of.values() for name in folders}
    around_all = set.intersection(*(set(mask.folders) for mask in masks)) if masks else set()

    def owners(mask: Mask) -> list[Path]:
        telling = [
            name
            for name in mask.folders
            if fold_number(name) is None
            and (name in shared or not (name in around_all or speaks_of_masks(name)))
        ]
        groups = sorted((having[mask.stem, place] for place in (None, *telling)), key=len)
        fitting = [p for p in set.intersection(*groups) if _in_order(telling, folders_of[p])]
        if len(fitting) > 1:
            folds = {name for name in mask.folders if fold_number(name) is not None}
            return [photo for photo in fitting if folds <= set(folders_of[photo])]
        return fitting

    beside, elsewhere = dict[Path, Path](), dict[Path, Path]()
    for mask in masks:
        if neighbours := having[mask.stem, mask.path.parent]:
            for photo in neighbours:  # a.jpg and a.tif are one picture
                beside.setdefault(photo, mask.path)
        elif len(fitting := owners(mask)) == 1:
            elsewhere.setdefault(fitting[0], mask.path)
    return elsewhere | beside


def _in_order(some: Iterable[str], among: Iterable[str]) -> bool:
    remaining = iter(among)
    return all(name in remaining for name in some)


def _split(pattern: str) -> tuple[PurePosixPath, str]:
    """The pattern's folder and its file name. One of them holds `{stem}`."""
    text = readable_name(pattern).replace(os.sep, "/").replace("{name}", _STEM)
    path = PurePosixPath(text)
    folder, name = path.parent, path.name.replace("**", "*")
    if _STEM not in text and "*" not in name:
        # The pattern names only a folder.
        if PurePosixPath(f"a{name}").suffix.lower() not in IMAGE_SUFFIXES:
            folder, name = path, "*"
        elif not name[0].isalnum():  # an ending alone, such as _mask.png
            name = f"*{name}"
        else:
            raise HarnessError(
                f"--masks {shlex.quote(pattern)} names one file. {PATTERN_HELP} If every mask has "
                "this name, list the images in a table with the columns path and mask."
            )
    if _STEM not in text:
        name = name.replace("*", _STEM, 1)
    return folder, name if "." in name else f"{name}.*"
