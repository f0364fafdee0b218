"""Folders of specimen photographs, as the Oregon State group lays them out.

<any>/<class>/set<k>/<specimen>-specimen-<view>.jpg   (class and set in either order; set optional)
<any>/<class>/<specimen>/<view>.jpg
<any>/<stem>.seg.png                                   (the mask of <stem>.jpg)
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness._utils.errors import HarnessError
from harness.contracts.dataset import Listing, Reading
from harness.contracts.samples import Sample
from harness.data.doubts import specimen_doubts, unlisted_images
from harness.data.listing import photos_and_masks, readable_name
from harness.data.manifest import find_manifest, load_manifest
from harness.data.specimen_rules import NAMED, SPECIMEN_HELP, specimen_by_rule, suggest_rules

_SET = re.compile(r"set(\d+)", re.IGNORECASE)
_SPLIT = re.compile(r"(train(ing)?|test(ing)?|val(id(ation)?)?|fold|split)[-_ ]?\d*", re.IGNORECASE)
_DATE = re.compile(r"(19|20)\d\d([-_. ]?)[01]\d\2[0-3]\d|\d\d?([-_.])\d\d?\3(19|20)\d\d")
_SERIAL = re.compile(r"(s|sp|spec|specimen|ind|individual|id)?[-_ ]?\d+", re.IGNORECASE)


def stonefly_listing(root: Path) -> Listing:
    """STONEFLY9's own layout, and no other."""
    photos, masks = photos_and_masks(root)
    for photo in photos:
        if not re.search(NAMED, photo.name):
            raise HarnessError(
                f"{photo} is not named <specimen>-specimen-<view>, so its specimen is unknown. "
                "Move it out of the dataset, or point --data at the right folder."
            )
    if _each_folder_is_a_named_specimen(root, photos):
        return _listing(root, photos, masks, NAMED, "class/specimen folders", depth=2)
    return _listing(root, photos, masks, NAMED, "STONEFLY9's layout")


def any_listing(root: Path, rule: str | None, missing_ok: bool, reading: Reading) -> Listing:
    """By a manifest if there is one, and else by the folders."""
    if not (manifest := find_manifest(root)):
        listing = specimen_listing(root, rule)
        return replace(
            listing, doubts=list(specimen_doubts(listing.samples, listing.specimen_rule))
        )
    table = load_manifest(manifest, rule, reading, missing_ok=missing_ok)
    samples = table.samples
    doubts = [*table.doubts, *specimen_doubts(samples, rule)]
    doubts += unlisted_images(root, manifest, samples) if root.is_dir() else ()
    return replace(listing_of(samples, table.description), doubts=doubts)


def specimen_listing(root: Path, rule: str | None) -> Listing:
    """Whichever layout says who the specimens are. Without one, `rule` has to."""
    photos, masks = photos_and_masks(root)
    if rule is not None:
        return _listing(root, photos, masks, rule, f"class folders with --specimen {rule}")
    if any(re.search(NAMED, photo.name) for photo in photos):
        return stonefly_listing(root)
    if not photos or _are_specimen_folders(root, photos):
        return _listing(root, photos, masks, "folder", "class/specimen folders")
    labelled = [(photo, "".join(_folders(root, photo)[:1])) for photo in photos]
    raise HarnessError(
        f"Nothing in {root} says for certain which images show the same specimen (for example "
        f"{photos[0].relative_to(root)}), and a guess could put one on both sides of a fold.\n"
        f"{SPECIMEN_HELP}{suggest_rules(labelled)}"
    )


def listing_of(samples: Sequence[Sample], layout: str) -> Listing:
    sets = len({sample.fold for sample in samples} - {None})
    masked = sum(sample.mask is not None for sample in samples)
    details = f"{sets or 'no'} given folds, masks for {masked} of {len(samples)} images"
    example = next((f"; specimens such as {s.specimen}" for s in samples if s.specimen), "")
    return Listing(samples, f"{layout}; {details}{example}")


def _are_specimen_folders(root: Path, photos: list[Path]) -> bool:
    """<split>/<class>/, <class>/<view>/ and <class>/<date>/ have the same shape."""
    folders = {_folders(root, photo) for photo in photos}
    if min(map(len, folders)) < 2:
        return False
    classes, names = {parts[-2] for parts in folders}, [parts[-1] for parts in folders]
    if len(classes) < 2 or any(map(_SPLIT.fullmatch, classes)) or all(map(_DATE.fullmatch, names)):
        return False
    if len(set(names)) == len(names):
        return True
    # Numbered folders are views if the files' names recur within a class, and not between classes.
    files = {(_folders(root, photo)[-2], photo.stem) for photo in photos}
    named_by_file = len({stem for _, stem in files}) == len(files) < len(photos)
    return all(map(_SERIAL.fullmatch, names)) and not named_by_file


def _each_folder_is_a_named_specimen(root: Path, photos: list[Path]) -> bool:
    pairs = {(_folders(root, photo), photo.name.partition("-specimen")[0]) for photo in photos}
    folders = {own for own, _ in pairs}
    return len(pairs) == len(folders) and len({own[:-1] for own in folders}) > 1


def _folders(root: Path, path: Path) -> tuple[str, ...]:
    """The folders from the root to the file, less any set<k>."""
    parts = path.relative_to(root).parts[:-1]
    return tuple(readable_name(part) for part in parts if not _SET.fullmatch(part))


def _listing(
    root: Path,
    photos: list[Path],
    masks: dict[str, list[Path]],
    rule: str,
    layout: str,
    depth: int = 1,
) -> Listing:
    depth = 2 if rule == "folder" else depth
    samples, trees = [], {}
    mask_of = {(stem, _folders(root, m)[-depth:]): m for stem in masks for m in masks[stem][::-1]}
    for photo in photos:
        folders = _folders(root, photo)
        if len(folders) < depth:
            shape = "<class>/<specimen>/" if depth == 2 else "<class>/"
            raise HarnessError(f"{photo} is not in a {shape} folder. Move it into one.")
        trees[folders[:-depth]] = photo
        label = folders[-depth]
        sets = [m for part in photo.relative_to(root).parts if (m := _SET.fullmatch(part))]
        fold = int(sets[-1][1]) if sets else None
        mask = mask_of.get((photo.stem, folders[-depth:]))
        specimen = specimen_by_rule(rule, photo, label)
        samples.append(Sample(photo, label, specimen, mask, fold))
    if len(trees) > 1:
        first, second, *_ = trees.values()
        raise HarnessError(
            f"The class folders are not side by side: compare {first} and {second}. "
            "Keep one tree of images under --data."
        )
    return replace(listing_of(samples, layout), specimen_rule=rule)
