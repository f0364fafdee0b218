"""Sorting every file under a folder: images, what is rightly passed over, and what is lost."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.data.folders.globs import Exclusion, exclude_option
from harness.data.folders.walking import Tree, scan
from harness.data.imaging.formats import (
    HEIC_SUFFIXES,
    IMAGE_SUFFIXES,
    RAW_SUFFIXES,
    READABLE_FORMATS,
    image_format,
)
from harness.errors import HarnessError, Problem
from harness.methods.dataset import PassedOver
from harness.text import relative_path, some

EXCLUDED = "left out by --exclude"
NOT_IMAGES = "in no image format"
_OUR_FILES = ("taxonomy.csv", "SYNTHETIC.json")
# Pictures whose first bytes `image_format` does not know.
_OTHER_PICTURES = {".ico", ".lif", ".oib", ".oir", ".pcx", ".svg", ".tga", ".xcf", ".zvi"}


@dataclass(frozen=True)
class Inventory:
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


def take_inventory(root: Path, exclusion: Exclusion, known: Collection[Path] = ()) -> Inventory:
    """Sort the files under `root`, but for the `known` ones, which are in use already."""
    tree = scan(root, exclusion)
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
        EXCLUDED: tree.excluded,
        NOT_IMAGES: others,
        "beside an image of the same name": twins,
        "linked to a folder that is read under its own name": [*tree.aliases, *tree.loops],
        "hidden or the system's": tree.hidden,
    }
    passed_over = [
        PassedOver(reason, [path for path in paths if path not in known])
        for reason, paths in groups.items()
    ]
    return Inventory([p for p in images if p not in known], tree.excluded, passed_over, unusable)


def unusable_doubts(
    unusable: dict[Path, Problem], wanted: Collection[Path], root: Path
) -> Iterator[Problem]:
    """A doubt for each cause. Its remedy leaves the `wanted` files in."""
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
        )


def idle_glob_doubts(exclusion: Exclusion, excluded: Iterable[Path]) -> Iterator[Problem]:
    for text in exclusion.idle(excluded):
        yield Problem(
            "nothing excluded",
            f"--exclude {shlex.quote(text)} matches nothing in {exclusion.root}.",
            "Give a file's or a folder's name, in which * stands for any text, or leave it out.",
            [],
        )


def _not_read(cause: str, remedy: str) -> Problem:
    return Problem("not read", f"It is {cause}.", f"{remedy}.")


def _picture_kind(path: Path) -> str | None:
    suffix = path.suffix.lower()
    return image_format(path) or (suffix[1:].upper() if suffix in _OTHER_PICTURES else None)


def _refuse_rival_links(tree: Tree, root: Path) -> None:
    """Refuse a folder that only links lead to, if there are several: its name is unclear."""
    for alias, kept in tree.aliases.items():
        if kept.is_symlink() and alias.is_symlink() and alias.readlink().name != kept.name:
            one, other = (exclude_option([a], [b], root) for a, b in ((kept, alias), (alias, kept)))
            raise HarnessError(
                f"{kept} and {alias} are links to one folder, so its images have two names. "
                f"Give {one} or {other}."
            )
