"""Applying `--exclude` and `--masks` to samples that an adapter or a manifest has listed."""

from dataclasses import replace
from pathlib import Path

from harness.data.folders.globs import Exclusion, exclude_option
from harness.data.folders.inventory import (
    EXCLUDED,
    NOT_IMAGES,
    idle_glob_doubts,
    take_inventory,
    unusable_doubts,
)
from harness.data.folders.masks import DEFAULT_PATTERN, match_masks, pair_masks
from harness.data.folders.survey import given_masks, unpaired_doubts
from harness.data.folders.walking import scan
from harness.data.imaging.formats import IMAGE_SUFFIXES
from harness.errors import HarnessError, Problem
from harness.methods.dataset import Listing, PassedOver, Reading


def narrowed(listing: Listing, root: Path, reading: Reading) -> Listing:
    """The listing without its excluded samples, and with the masks that the pattern gives."""
    exclusion, samples, doubts = Exclusion(root, reading.exclude), listing.samples, []
    if reading.masks:
        files = scan(root, exclusion).files
        images = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
        masks = given_masks(reading.masks, images, root)
        taken = {mask.path for mask in masks}
        samples = [sample for sample in samples if sample.path not in taken]
        photos = [sample.path for sample in samples]
        mask_of = pair_masks(masks, photos, root)
        samples = [replace(s, mask=mask_of.get(s.path, s.mask)) for s in samples]
        doubts += unpaired_doubts(reading.masks, masks, mask_of, photos, root)
    excluded = [sample.path for sample in samples if exclusion(sample.path)]
    excluded += [sample.mask for sample in samples if sample.mask and exclusion(sample.mask)]
    if gone := set(excluded):
        samples = [
            replace(sample, mask=None) if sample.mask in gone else sample
            for sample in samples
            if sample.path not in gone
        ]
    if exclusion.idle(excluded):  # it may match files that were never listed
        doubts += idle_glob_doubts(exclusion, excluded + scan(root, exclusion).excluded)
    return replace(
        listing,
        samples=samples,
        doubts=[*listing.doubts, *doubts],
        passed_over=[PassedOver(EXCLUDED, excluded), *listing.passed_over],
    )


def with_other_files(
    listing: Listing, root: Path, reading: Reading, manifest: Path | None = None
) -> Listing:
    """The listing with an account of the files under `root` that it does not mention.

    Without a `manifest` the layout is a publisher's, and its adapter may have read any file that
    is not an image, so those are not said to be passed over.
    """
    known = {path for s in listing.samples for path in (s.path, s.mask) if path}
    known.update(path for sample in listing.samples for path in sample.descriptor_files.values())
    known.update(path for group in listing.passed_over for path in group.files)
    known.update(path for doubt in listing.doubts for path in doubt.files)
    known.add(manifest or root)
    try:
        inventory = take_inventory(root, Exclusion(root, reading.exclude), known)
    except HarnessError as error:  # the samples are listed, so this need not stop a run
        doubt = Problem("not looked through", f"Some files may be left out. {error}", "", [])
        return replace(listing, doubts=[*listing.doubts, doubt])
    doubts = list(unusable_doubts(inventory.unusable, known, root))
    others, groups = inventory.images, inventory.passed_over
    if others:  # a listing may spell a path in another way
        names = {path.name for path in others}
        real = {path.resolve() for path in known if manifest or path.name in names}
        others = [path for path in others if path.resolve() not in real]
    if manifest is None:
        groups = [group for group in groups if group.reason != NOT_IMAGES]
        groups = [PassedOver("outside the dataset's layout", others), *groups]
    else:
        masks = [mask.path for mask in match_masks(DEFAULT_PATTERN, others, root)]
        groups = [PassedOver("masks that the manifest does not name", masks), *groups]
        doubts += _unlisted(sorted(set(others) - set(masks)), known, manifest, root)
    return replace(
        listing, doubts=[*listing.doubts, *doubts], passed_over=[*listing.passed_over, *groups]
    )


def _unlisted(others: list[Path], known: set[Path], manifest: Path, root: Path) -> list[Problem]:
    if not others:
        return []
    message = f"{manifest} is used, and it leaves out {len(others)} of the images in {root}."
    remedy = (
        f"Add them to it, or give {exclude_option(others, known, root)}. To go by the folders, "
        f"give {exclude_option([manifest], [*others, *known - {manifest}], root)}."
    )
    return [Problem("not in the manifest", message, remedy, others)]
