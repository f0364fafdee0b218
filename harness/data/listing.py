"""What an adapter lists its samples with."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.data.class_folders import (
    FolderTree,
    named_like_splits,
    read_tree,
    samples_at,
    settled_level,
    settled_rule,
)
from harness.data.folders import Exclusion, scan_folder
from harness.data.imaging.reading import IMAGE_SUFFIXES
from harness.data.manifest import find_manifest, load_manifest, refuse_table_options
from harness.data.specimen_rules import NAMED, idle_rule_doubts
from harness.data.splits import described_split, split_role
from harness.data.survey import narrowed, survey_folder, unusable_doubts, with_other_files
from harness.errors import HarnessError
from harness.methods.dataset import Dataset, Listing, Reading
from harness.methods.samples import Sample
from harness.text import some


def image_files(root: Path) -> list[Path]:
    """List the files that have an image's suffix, but for hidden ones and the system's.

    Args:
        root: the folder. It is searched at any depth, and through links.

    Returns:
        The files, in the order of their folders and names.
    """
    return [path for path in scan_folder(root).files if path.suffix.lower() in IMAGE_SUFFIXES]


def paths_named(root: Path, name: str) -> list[Path]:
    """Find a publisher's file or folder, since archives unpack at any depth.

    Args:
        root: the folder to search, which may itself be a match.
        name: the whole name.

    Returns:
        The files and folders of that name, with the shallowest first.
    """
    folders = scan_folder(root).folders
    found = [folder for folder in folders if folder.name == name]
    found += [folder / name for folder, names in folders.items() if name in names]
    return sorted(found, key=lambda path: len(path.parts))


def class_folder_samples(root: Path, inside: str | None = None) -> list[Sample]:
    """List images in `<class>/` folders that are side by side, at any one depth.

    Args:
        root: the dataset's folder.
        inside: the publisher's name for the folder that holds the class folders. If there is one
            of that name, only it is searched.

    Returns:
        A sample for each image, labelled with its folder's name.
    """
    if inside:
        root = next(filter(Path.is_dir, paths_named(root, inside)), root)
    files = [path for path in image_files(root) if path.parent != root]
    parents = sorted({path.parent.parent for path in files})
    if len(parents) > 1:
        raise HarnessError(
            f"Expected one folder of class folders, but there are images under both {parents[0]} "
            f"and {parents[1]}. Give the folder that holds the class folders."
        )
    return [Sample(path, path.parent.name) for path in files]


def list_specimens(root: Path, adapter: Dataset, *, named_only: bool = False) -> Listing:
    """List photographs of specimens by their manifest if there is one, or else by their folders.

    A folder of a fold (set0) or of a split (train, val, test) may stand anywhere in these paths:

        <class>/<specimen>-specimen-<view>.jpg
        <class>/<specimen>/<view>.jpg
        <class>/<image>.jpg                      (with a --specimen rule)

    Args:
        root: a folder or a manifest.
        adapter: holds the user's options. It should set `takes_folder_options`.
        named_only: accept only the first of those layouts, and no manifest.

    Returns:
        The samples with their masks, and an account of every other file.
    """
    rule, reading = adapter.specimen_rule, adapter.reading
    manifest = None if named_only else find_manifest(root)
    if not manifest or (root.is_dir() and Exclusion(root, reading.exclude)(manifest)):
        refuse_table_options(root, reading)
        return _folder_listing(root, NAMED if named_only else rule, reading)
    if reading.label_level:
        raise HarnessError(f"{manifest} gives the classes. Leave out --label-level.")
    refuse_table_options(manifest, reading)
    # A row that is excluded need not have a file. Any other is reported as unreadable.
    missing_ok = adapter.missing_ok or bool(reading.exclude)
    table = load_manifest(manifest, rule, reading, missing_ok=missing_ok)
    listing = narrowed(table, root if root.is_dir() else root.parent, reading)
    if root.is_dir():
        listing = with_other_files(listing, root, reading, manifest)
    return replace(
        listing,
        layout=_described(listing.samples, table.layout),
        doubts=[*listing.doubts, *idle_rule_doubts(listing.samples, rule)],
    )


def _folder_listing(root: Path, given_rule: str | None, reading: Reading) -> Listing:
    survey = survey_folder(root, reading)
    doubts = [*survey.doubts, *unusable_doubts(survey.unusable, survey.photos, root, stops=True)]
    listing = Listing([], doubts=doubts, passed_over=survey.passed_over)
    if not survey.photos:
        return listing
    tree = read_tree(root, survey.photos)
    rule = settled_rule(tree, given_rule, reading.label_level)
    level = settled_level(tree, rule, reading.label_level)
    samples = [replace(s, mask=survey.masks.get(s.path)) for s in samples_at(tree, level, rule)]
    _refuse_unread_splits(tree, level, rule, reading)
    doubts += idle_rule_doubts(samples, rule)
    if given_rule not in (None, NAMED):
        layout = f"class folders with --specimen {rule}"
    elif rule == NAMED and all(len(photo.folders) == level for photo in tree.photos):
        layout = "STONEFLY9's layout"
    else:
        layout = "class/specimen folders"
    layout = _described(samples, layout + _above_the_classes(tree, level))
    return replace(listing, samples=samples, layout=layout, specimen_rule=rule, doubts=doubts)


def _described(samples: Sequence[Sample], layout: str) -> str:
    sets = len({sample.fold for sample in samples} - {None})
    masked = sum(sample.mask is not None for sample in samples)
    folds = described_split(samples) or f"{sets or 'no'} given folds"
    example = next((f"; specimens such as {s.specimen}" for s in samples if s.specimen), "")
    return f"{layout}; {folds}, masks for {masked} of {len(samples)} images{example}"


def _above_the_classes(tree: FolderTree, level: int) -> str:
    """A remark if the class folders are not side by side, since some may have been merged."""
    places = {photo.folders[:level] for photo in tree.photos}
    parents = sorted({"/".join(place[:-1]) for place in places})
    if len(parents) < 2:
        return ""
    repeated = sorted(name for name, n in Counter(place[-1] for place in places).items() if n > 1)
    merged = f", and the folders called {some(repeated, 3)} are one class each" if repeated else ""
    return f" (the classes are the folders inside {some(parents, 3)}{merged})"


def _refuse_unread_splits(tree: FolderTree, level: int, rule: str, reading: Reading) -> None:
    """Folders that are named like a split, and were not read as one. One alone may be a class."""
    classes = named_like_splits({photo.folders[level - 1] for photo in tree.photos})
    deepest = level if rule == "folder" else None  # train1 may be a specimen
    others = {name for photo in tree.photos for name in photo.folders[:deepest]}
    if len(classes) > 1 or len(set(map(split_role, others)) - {None}) > 1:
        raise HarnessError(
            f"The folders {some(named_like_splits(others))} in {tree.root} are named like parts "
            "of a split, and do not make one. Keep one folder each for train, val and test, with "
            "the class folders inside."
        )
    if classes and split_role(classes[0]) != "train" and not reading.label_level:
        own = [photo for photo in tree.photos if photo.folders[level - 1] == classes[0]]
        raise HarnessError(
            f"The folder {classes[0]} in {tree.root} may be a class, or part of a split. If it is "
            f"a class, give --label-level {level}. If not, give {tree.leaving_out(own)}."
        )
