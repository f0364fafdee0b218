"""Which images in a folder are masks, and of which photographs."""

import glob
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from harness.data.folders import (
    check_glob,
    exclude_option,
    fold_number,
    folder_names,
    glob_regex,
    place_in,
    scan_folder,
    speaks_of_masks,
)
from harness.data.imaging.reading import IMAGE_SUFFIXES, read_image
from harness.errors import HarnessError, Problem, UnreadableError
from harness.text import readable_name, relative_path, some

DEFAULT_PATTERN = "*.[sS][eE][gG].[pP][nN][gG]"
"""`<stem>.seg.png`, which is a mask whatever else is."""
_PATTERN_HELP = (
    "Give a pattern such as '*_mask.png' or 'masks/*.png', in which * stands for the photograph's "
    "name without its suffix."
)
_STEM = "{stem}"
_LOOKED_AT = 5
_MOST_COLOURS = 8
_LOSSY = (".jpg", ".jpeg")


class MaskFile(NamedTuple):
    """`stem` names its photograph. `folders` lead to it, less those that the pattern gives."""

    path: Path
    stem: str
    folders: tuple[str, ...]


def match_masks(pattern: str, images: Iterable[Path], root: Path) -> list[MaskFile]:
    """Those of the images under `root` that the pattern matches, at any depth."""
    check_glob("--masks", pattern)
    folder, name = _split(pattern)
    place = "".join(f"{part}/" for part in folder.parts if part not in ("/", ".."))
    first, *others = glob_regex(f"**/{place}**/{name}").split(re.escape(_STEM))
    stem = "(?P<stem>[^/]+)" + "(?P=stem)".join(others)
    # A * before the stem takes all that it can, so `*_{stem}` finds what follows the last _.
    # An atomic group would settle on the first folder for a stem, and try no other.
    regex = re.compile(first.replace("[^/]*?", "[^/]*").replace("(?>", "(?:") + stem)
    masks = []
    for path in images:
        if match := regex.fullmatch(relative_path(path, root)):
            given = (*folder.parts, match["stem"]) if _STEM in place else folder.parts
            own = tuple(each for each in folder_names(path, root) if each not in given)
            masks.append(MaskFile(path, match["stem"], own))
    return masks


def _masks_elsewhere(pattern: str, root: Path) -> list[MaskFile]:
    """The masks in a folder that the pattern names from `root`, or else from the current folder."""
    folder, name = _split(pattern)
    fixed = next((n for n, part in enumerate(folder.parts) if re.search(r"[*?{]", part)), None)
    start = Path(os.path.expanduser(Path(*folder.parts[:fixed])))  # noqa: PTH111
    rest = PurePosixPath(*folder.parts[fixed:], name) if fixed is not None else name
    for base in (root / start, start):
        if start.name in ("", "..") or not base.is_dir():
            continue
        base = root / inside if (inside := place_in(root, base)) else base.resolve()
        images = [path for path in scan_folder(base).files if path.suffix.lower() in IMAGE_SUFFIXES]
        if masks := match_masks(str(rest), images, base):
            return masks
    return []


def pair_masks(masks: Sequence[MaskFile], photos: Iterable[Path], root: Path) -> dict[Path, Path]:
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

    def owners(mask: MaskFile) -> list[Path]:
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


def given_masks(pattern: str, images: Sequence[Path], root: Path) -> list[MaskFile]:
    """The files that `--masks` names, among the images under `root` or else outside it."""
    if masks := match_masks(pattern, images, root) or _masks_elsewhere(pattern, root):
        return masks
    raise HarnessError(
        f"--masks {shlex.quote(pattern)} matches no image in {root}. {_PATTERN_HELP} "
        "If there are no masks, leave the option out."
    )


def unpaired_doubts(
    pattern: str | None,
    masks: Sequence[MaskFile],
    mask_of: dict[Path, Path],
    photos: Collection[Path],
    root: Path,
) -> list[Problem]:
    """A doubt about the masks that no photograph has. It is an error if that is all of them."""
    paired = set(mask_of.values())
    unpaired = [mask.path for mask in masks if mask.path not in paired]
    if not pattern or not unpaired:
        return []
    names = some([relative_path(path, root) for path in unpaired], 3)
    message = (
        f"Files that --masks {shlex.quote(pattern)} matches, but that are not the one mask of one "
        f"photograph: {len(unpaired)} ({names})."
    )
    place = "Put each beside its photograph, or in folders that are named like the photograph's"
    if not paired:
        raise HarnessError(f"{message} {_PATTERN_HELP} {place}.")
    inside = all(path.is_relative_to(root) for path in unpaired)
    other_way = f", or give {exclude_option(unpaired, [*photos, *paired], root)}" if inside else ""
    # The pattern may have caught photographs, which would be lost.
    stops = inside and not all(_is_flat(path, True) for path in unpaired)
    return [Problem("unpaired masks", message, f"{place}{other_way}.", unpaired, stops)]


def _in_order(names: Iterable[str], among: Iterable[str]) -> bool:
    remaining = iter(among)
    return all(name in remaining for name in names)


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
                f"--masks {shlex.quote(pattern)} names one file. {_PATTERN_HELP} If every mask has "
                "this name, list the images in a table with the columns path and mask."
            )
    if _STEM not in text:
        name = name.replace("*", _STEM, 1)
    return folder, name if "." in name else f"{name}.*"


def find_lookalikes(images: Sequence[Path], root: Path) -> dict[str, list[Path]]:
    """The images that are named like masks and have next to no shades, by the pattern of the names.

    Only a few images of each pattern are opened, unless one of those is like a mask.
    """
    stems: dict[str, list[Path]] = defaultdict(list)
    for path in images:
        stems[readable_name(path.stem)].append(path)
    named = defaultdict(list)
    for path in images:
        if pattern := _pattern_of(path, stems, root):
            named[pattern].append(path)
    found, is_flat = {}, cache(_is_flat)
    for pattern, paths in named.items():
        loosely = speaks_of_masks(pattern)
        if any(is_flat(path, loosely) for path in _spread(paths)):
            found[pattern] = [path for path in paths if is_flat(path, loosely)]
    flat = {path for paths in found.values() for path in paths}
    if flat and all(is_flat(path, False) for path in _spread([p for p in images if p not in flat])):
        return {}  # a collection of silhouettes
    return found


def lookalike_doubts(
    found: dict[str, list[Path]], photos: Collection[Path], root: Path
) -> Iterator[Problem]:
    """`--masks` is suggested where it would pair those images, and take no photograph with them."""
    for pattern, paths in found.items():
        ways = [f"{exclude_option(paths, photos, root)} to leave them out without this warning"]
        if not match_masks(pattern, photos, root):
            name = pattern.rpartition("/")[2]
            if name == pattern:
                ways = [f"--exclude {shlex.quote(name)} to leave them out without this warning"]
            if pair_masks(match_masks(pattern, paths, root), photos, root):
                ways.insert(0, f"--masks {shlex.quote(pattern)} to use them as masks")
        names = some([relative_path(path, root) for path in paths], 3)
        yield Problem(
            "like masks",
            f"Images that look like masks are not taken for photographs: {len(paths)} ({names}).",
            f"Give {', or '.join(ways)}.",
            paths,
        )


def drawn_doubts(photos: Sequence[Path], root: Path) -> Iterator[Problem]:
    """Images of black and a few colours among photographs, with nothing in their names."""

    def is_drawn(path: Path) -> bool:
        colours = _colour_counts(path, 0)
        return 0 in colours and 1 < len(colours) <= _MOST_COLOURS

    lossless = [path for path in photos if path.suffix.lower() not in _LOSSY]
    if not any(map(is_drawn, _spread(lossless))):
        return
    drawn = dict.fromkeys(filter(is_drawn, lossless))
    if others := [path for path in photos if path not in drawn]:
        names = some([relative_path(path, root) for path in drawn], 3)
        yield Problem(
            "like masks",
            f"These images have as few colours as masks, unlike the rest: {len(drawn)} ({names}).",
            f"If they are not photographs, give {exclude_option(drawn, others, root)}. If they "
            "are, list all the images in a table.",
            list(drawn),
            stops=True,
        )


def _pattern_of(path: Path, stems: dict[str, list[Path]], root: Path) -> str | None:
    """A `--masks` pattern for an image that is named after another, or that says it is a mask."""
    stem, suffix = readable_name(path.stem), path.suffix
    folder = next(filter(speaks_of_masks, folder_names(path, root)), None)
    place = f"{glob.escape(folder)}/" if folder else ""
    says_so = bool(folder) or speaks_of_masks(stem)
    if not says_so and suffix.lower() in _LOSSY:
        return None
    if len(stems[stem]) > 1 and not speaks_of_masks(stem):
        is_beside = sum(other.parent == path.parent for other in stems[stem][:_LOOKED_AT]) > 1
        if folder or is_beside or any(other.suffix != suffix for other in stems[stem][:_LOOKED_AT]):
            return f"{place}*{suffix}"
    cuts = [match.start() for match in re.finditer(r"[-_. ]|(?<=\d)[A-Za-z]", stem)]
    for cut in cuts:
        if stem[:cut] in stems:
            return f"{place}*{glob.escape(stem[cut:])}{suffix}"
    for cut in cuts:
        if stem[cut + 1 :] in stems:
            return f"{place}{glob.escape(stem[: cut + 1])}*{suffix}"
    if folder:
        return f"{place}*{suffix}"
    word = next(filter(speaks_of_masks, re.findall(r"[A-Za-z]+", stem)), None)
    return f"*{word}*{suffix}" if word else None


def _spread(paths: Sequence[Path]) -> Sequence[Path]:
    return paths[:: max(1, len(paths) // _LOOKED_AT)][:_LOOKED_AT]


def _is_flat(path: Path, loosely: bool) -> bool:
    """`loosely` allows for soft edges and for JPEG's ripples, in black and white."""
    if 0 < len(_colour_counts(path, 0)) <= _MOST_COLOURS:
        return True
    if not loosely or not (coarse := _colour_counts(path, 5)):
        return False
    black, white = coarse.get(0, 0), coarse.get(0x070707, 0)
    return 3 * (sum(coarse.values()) - black - white) < min(black, white)


def _colour_counts(path: Path, dropped_bits: int) -> dict[int, int]:
    """How often each 0xRRGGBB occurs on a grid of pixels. Resizing would blend new colours."""
    try:
        image = read_image(path)
    except UnreadableError:  # it is named as such when the photographs are read
        return {}
    step = max(1, max(image.shape) // 256)
    colours = (image[::step, ::step] >> dropped_bits) @ np.array([1 << 16, 1 << 8, 1])
    values, counts = np.unique(colours, return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))
