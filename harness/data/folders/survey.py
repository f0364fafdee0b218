"""The photographs in a folder with their masks, and an account of every other file."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.data.folders.globs import Exclusion, exclude_option
from harness.data.folders.inventory import idle_glob_doubts, take_inventory
from harness.data.folders.lookalikes import drawn_doubts, find_lookalikes, lookalike_doubts
from harness.data.folders.masks import (
    DEFAULT_PATTERN,
    PATTERN_HELP,
    Mask,
    masks_elsewhere,
    match_masks,
    pair_masks,
)
from harness.data.imaging.formats import IMAGE_SUFFIXES
from harness.errors import HarnessError, Problem
from harness.methods.dataset import PassedOver, Reading
from harness.text import relative_path, some


@dataclass(frozen=True)
class Survey:
    """`masks` has each photograph's, if it has one. `unusable` is as in `Inventory`."""

    photos: list[Path]
    masks: dict[Path, Path]
    passed_over: list[PassedOver]
    doubts: list[Problem]
    unusable: dict[Path, Problem]


def survey_folder(root: Path, reading: Reading, usual_masks: str | None = None) -> Survey:
    """Sort the files under `root`, as `reading.exclude` and `reading.masks` say.

    Args:
        root: the folder.
        reading: what the user has said about it.
        usual_masks: a pattern that held for other photographs, and may not hold for these. It
            counts only inside `root`, and only for the files that it pairs with a photograph.
    """
    exclusion = Exclusion(root, reading.exclude)
    inventory = take_inventory(root, exclusion)
    images, given = inventory.images, list[Mask]()
    if reading.masks:
        given = [m for m in given_masks(reading.masks, images, root) if not exclusion(m.path)]
    elif usual_masks:
        usual = match_masks(usual_masks, images, root)
        paired = set(pair_masks(usual, _without(images, usual), root).values())
        given = [mask for mask in usual if mask.path in paired]
    default = match_masks(DEFAULT_PATTERN, _without(images, given), root)
    photos = _without(images, given + default)
    lookalikes = find_lookalikes(photos, root)
    flat = {path for paths in lookalikes.values() for path in paths}
    photos = [path for path in photos if path not in flat]

    # An excluded photograph keeps its mask, which must not go to another of the same name.
    gone = [path for path in inventory.excluded if path.suffix.lower() in IMAGE_SUFFIXES]
    by_default, by_pattern = (pair_masks(own, photos + gone, root) for own in (default, given))
    mask_of = by_default | by_pattern
    masks = {photo: mask_of[photo] for photo in photos if photo in mask_of}
    doubts = [
        *idle_glob_doubts(exclusion, inventory.excluded),
        *lookalike_doubts(lookalikes, photos, root),
        *drawn_doubts(photos, root),
        *unpaired_doubts(reading.masks, given, by_pattern, photos, root),
    ]
    used = {*masks.values(), *(path for doubt in doubts for path in doubt.files)}
    spare = [mask.path for mask in given + default if mask.path not in used]
    passed_over = [*inventory.passed_over, PassedOver("masks of no photograph in use", spare)]
    return Survey(photos, masks, passed_over, doubts, inventory.unusable)


def given_masks(pattern: str, images: Sequence[Path], root: Path) -> list[Mask]:
    """The files that `--masks` names, among the images under `root` or else outside it."""
    if masks := match_masks(pattern, images, root) or masks_elsewhere(pattern, root):
        return masks
    raise HarnessError(
        f"--masks {shlex.quote(pattern)} matches no image in {root}. {PATTERN_HELP} "
        "If there are no masks, leave the option out."
    )


def unpaired_doubts(
    pattern: str | None,
    masks: Sequence[Mask],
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
        raise HarnessError(f"{message} {PATTERN_HELP} {place}.")
    inside = all(path.is_relative_to(root) for path in unpaired)
    other_way = f", or give {exclude_option(unpaired, [*photos, *paired], root)}" if inside else ""
    return [Problem("unpaired masks", message, f"{place}{other_way}.", unpaired)]


def _without(images: Sequence[Path], masks: Sequence[Mask]) -> list[Path]:
    taken = {mask.path for mask in masks}
    return [path for path in images if path not in taken]
