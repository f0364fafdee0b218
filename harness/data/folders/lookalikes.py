"""Images that look like masks, although nobody has said that they are."""

import glob
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from harness.data.decoding import read_image
from harness.data.folders.globs import exclude_option
from harness.data.folders.masks import match_masks, pair_masks
from harness.data.folders.names import folder_names, speaks_of_masks
from harness.errors import Problem, UnreadableError
from harness.text import readable_name, relative_path, some

_LOOKED_AT = 5
_MOST_COLOURS = 8
_LOSSY = (".jpg", ".jpeg")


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
    """Images of a few colours among photographs. With nothing in their names, they are kept."""

    def is_drawn(path: Path) -> bool:
        return 1 < len(_colour_counts(path, 0)) <= _MOST_COLOURS

    lossless = [path for path in photos if path.suffix.lower() not in _LOSSY]
    if not any(map(is_drawn, _spread(lossless))):
        return
    drawn = dict.fromkeys(filter(is_drawn, lossless))
    if others := [path for path in photos if path not in drawn]:
        names = some([relative_path(path, root) for path in drawn], 3)
        yield Problem(
            "like masks",
            f"Images that have as few colours as masks are taken for photographs: {len(drawn)} "
            f"({names}).",
            f"If they are not photographs, give {exclude_option(drawn, others, root)}.",
            list(drawn),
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
