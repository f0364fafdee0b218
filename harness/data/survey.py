"""The photographs in a folder with their masks, and an account of every other file."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.data.folders import Contents, Exclusion, exclude_option, scan_folder
from harness.data.imaging.reading import (
    HEIC_SUFFIXES,
    IMAGE_SUFFIXES,
    RAW_SUFFIXES,
    READABLE_FORMATS,
    image_format,
)
from harness.data.mask_files import (
    DEFAULT_PATTERN,
    MaskFile,
    drawn_doubts,
    find_lookalikes,
    given_masks,
    lookalike_doubts,
    match_masks,
    pair_masks,
    unpaired_doubts,
)
from harness.errors import HarnessError, Problem
from harness.methods.dataset import Listing, PassedOver, Reading
from harness.text import relative_path, some

_EXCLUDED = "left out by --exclude"
_NOT_IMAGES = "in no image format"
_OUR_FILES = ("taxonomy.csv", "SYNTHETIC.json")
# Pictures whose first bytes `image_format` does not know.
_OTHER_PICTURES = {".ico", ".lif", ".oib", ".oir", ".pcx", ".svg", ".tga", ".xcf", ".zvi"}


@dataclass(frozen=True)
class Survey:
    """`masks` has each photograph's, if any. A specimen may be lost with an `unusable` file."""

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
    inventory = _take_inventory(root, exclusion)
    _refuse_idle_globs(exclusion, inventory.excluded)
    images, given = inventory.images, list[MaskFile]()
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
        *lookalike_doubts(lookalikes, photos, root),
        *drawn_doubts(photos, root),
        *unpaired_doubts(reading.masks, given, by_pattern, photos, root),
    ]
    used = {*masks.values(), *(path for doubt in doubts for path in doubt.files)}
    spare = [mask.path for mask in given + default if mask.path not in used]
    passed_over = [*inventory.passed_over, PassedOver("masks of no photograph in use", spare)]
    return Survey(photos, masks, passed_over, doubts, inventory.unusable)


def narrowed(listing: Listing, root: Path, reading: Reading) -> Listing:
    """The listing without its excluded samples, and with the masks that the pattern gives."""
    exclusion, samples, doubts = Exclusion(root, reading.exclude), listing.samples, []
    if reading.masks:
        files = scan_folder(root, exclusion).files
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
        _refuse_idle_globs(exclusion, excluded + scan_folder(root, exclusion).excluded)
    return replace(
        listing,
        samples=samples,
        doubts=[*listing.doubts, *doubts],
        passed_over=[PassedOver(_EXCLUDED, excluded), *listing.passed_over],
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
    known.update(Path(path) for doubt in listing.doubts for path in doubt.files)
    known.add(manifest or root)
    try:
        inventory = _take_inventory(root, Exclusion(root, reading.exclude), known)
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
        groups = [group for group in groups if group.reason != _NOT_IMAGES]
        groups = [PassedOver("outside the dataset's layout", others), *groups]
    else:
        masks = [mask.path for mask in match_masks(DEFAULT_PATTERN, others, root)]
        groups = [PassedOver("masks that the manifest does not name", masks), *groups]
        doubts += _unlisted(sorted(set(others) - set(masks)), known, manifest, root)
    return replace(
        listing, doubts=[*listing.doubts, *doubts], passed_over=[*listing.passed_over, *groups]
    )


def _without(images: Sequence[Path], masks: Sequence[MaskFile]) -> list[Path]:
    taken = {mask.path for mask in masks}
    return [path for path in images if path not in taken]


def _unlisted(others: list[Path], known: set[Path], manifest: Path, root: Path) -> list[Problem]:
    if not others:
        return []
    message = f"{manifest} is used, and it leaves out {len(others)} of the images in {root}."
    remedy = (
        f"Add them to it, or give {exclude_option(others, known, root)}. To go by the folders, "
        f"give {exclude_option([manifest], [*others, *known - {manifest}], root)}."
    )
    return [Problem("not in the manifest", message, remedy, others)]


@dataclass(frozen=True)
class _Inventory:
    """The files under a folder, sorted by what becomes of them.

    Attributes:
        images: photographs and masks alike. A RAW or HEIC file counts unless it has a twin of
            another kind, as cameras write both.
        excluded: the files that `--exclude` matches.
        passed_over: the files that no specimen is lost with, the excluded ones among them.
        unusable: the files that one may be lost with.
    """

    images: list[Path]
    excluded: list[Path]
    passed_over: list[PassedOver]
    unusable: dict[Path, Problem]


def _take_inventory(root: Path, exclusion: Exclusion, known: Collection[Path] = ()) -> _Inventory:
    """Sort the files under `root`, but for the `known` ones, which are in use already."""
    tree = scan_folder(root, exclusion)
    _refuse_rival_links(tree, root)
    images, twins, others, unusable = [], [], [], {}
    for folder, names in tree.folders.items():
        paths, taken = [folder / name for name in names], set[str]()
        for suffixes in (IMAGE_SUFFIXES, HEIC_SUFFIXES, RAW_SUFFIXES):
            own = [path for path in paths if path.suffix.lower() in suffixes]
            twins += [path for path in own if path.stem in taken]
            images += [path for path in own if path.stem not in taken]
            taken.update(path.stem for path in own)
            paths = [path for path in paths if path.suffix.lower() not in suffixes]
        for path in paths:
            if path in known or (folder == root and path.name in _OUR_FILES):
                continue
            kind = _picture_kind(path)
            if path in tree.broken:
                unusable[path] = _not_read("a link that leads nowhere", "Restore what it led to")
            elif kind is None:
                others.append(path)
            elif path.stem in taken or (path.suffix and path.stem in names):
                twins.append(path)
            elif kind not in READABLE_FORMATS:
                unusable[path] = _not_read(
                    f"in a format that is not read ({kind})", "Save it as TIFF"
                )
            elif path.suffix[1:2].isalpha():  # such as .bak or .part
                cause = f"a {kind} image under the suffix {path.suffix}"
                unusable[path] = _not_read(cause, "Give it an image's suffix")
            else:
                images.append(path)
    groups = {
        _EXCLUDED: tree.excluded,
        _NOT_IMAGES: others,
        "beside an image of the same name": twins,
        "linked to a folder that is read under its own name": [*tree.aliases, *tree.loops],
        "hidden or the system's": tree.hidden,
    }
    passed_over = [
        PassedOver(reason, [path for path in paths if path not in known])
        for reason, paths in groups.items()
    ]
    return _Inventory([p for p in images if p not in known], tree.excluded, passed_over, unusable)


def unusable_doubts(
    unusable: dict[Path, Problem], wanted: Collection[Path], root: Path, *, stops: bool = False
) -> Iterator[Problem]:
    """A doubt for each cause. It `stops` unless the files lie beside the classes, as a logo may."""
    alike = defaultdict(list)
    for path, problem in unusable.items():
        alike[problem].append(path)
    for problem, paths in alike.items():
        cause, remedy = problem.message.removeprefix("It is ")[:-1], problem.remedy[:-1]
        names = some([relative_path(path, root) for path in paths])
        yield Problem(
            "not read",
            f"Files not read, because each is {cause}: {len(paths)} ({names}).",
            f"{remedy}, or give {exclude_option(paths, wanted, root)}.",
            paths,
            stops=stops and any(path.parent != root or not path.exists() for path in paths),
        )


def _refuse_idle_globs(exclusion: Exclusion, excluded: Sequence[Path]) -> None:
    for text in exclusion.idle(excluded):
        raise HarnessError(
            f"--exclude {shlex.quote(text)} matches nothing in {exclusion.root}. Give a file's or "
            "a folder's name, in which * stands for any text and case counts, or leave it out."
        )


def _not_read(cause: str, remedy: str) -> Problem:
    return Problem("not read", f"It is {cause}.", f"{remedy}.")


def _picture_kind(path: Path) -> str | None:
    suffix = path.suffix.lower()
    return image_format(path) or (suffix[1:].upper() if suffix in _OTHER_PICTURES else None)


def _refuse_rival_links(tree: Contents, root: Path) -> None:
    """Refuse a folder that only links lead to, if there are several: its name is unclear."""
    for alias, kept in tree.aliases.items():
        if kept.is_symlink() and alias.is_symlink() and alias.readlink().name != kept.name:
            one, other = (exclude_option([a], [b], root) for a, b in ((kept, alias), (alias, kept)))
            raise HarnessError(
                f"{kept} and {alias} are links to one folder, so its images have two names. "
                f"Give {one} or {other}."
            )
