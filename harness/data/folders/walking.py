"""Walking a tree of folders that may hold links, so that each folder is read once."""

import heapq
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import HarnessError

_CLUTTER = ("__MACOSX", "Thumbs.db", "@eaDir", "$RECYCLE.BIN", "System Volume Information")


@dataclass(frozen=True)
class Tree:
    """What `scan` found.

    Attributes:
        folders: the names of the files in each folder. Both are in the order of their names.
        hidden: hidden and system files and folders, which are not looked into.
        excluded: the files that were left out on request.
        aliases: for each further path to a folder, the path under which that folder is read.
        loops: links to a folder that holds them.
        broken: links that lead nowhere. They are among the files too.
    """

    folders: dict[Path, list[str]] = field(default_factory=dict)
    hidden: list[Path] = field(default_factory=list)
    excluded: list[Path] = field(default_factory=list)
    aliases: dict[Path, Path] = field(default_factory=dict)
    loops: list[Path] = field(default_factory=list)
    broken: list[Path] = field(default_factory=list)

    @property
    def files(self) -> list[Path]:
        return [folder / name for folder, names in self.folders.items() for name in names]


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in _CLUTTER


def scan(root: Path, is_excluded: Callable[[Path], bool] | None = None) -> Tree:
    """Everything under `root`.

    A folder is read under the path with the fewest links, and of those the shortest. So a link
    to a class can neither give it another name nor move it into another class.
    """
    tree, read_as, real_root = Tree(), dict[Path, Path](), root.resolve()
    waiting = [(0, 0, root)]
    while waiting:
        links, depth, folder = heapq.heappop(waiting)
        real = folder.resolve()
        if depth and (real_root.is_relative_to(real) or _holds(real, folder)):
            tree.loops.append(folder)
        elif read_as.setdefault(real, folder) != folder:
            tree.aliases[folder] = read_as[real]
        else:
            for subfolder in _read_folder(folder, tree, is_excluded):
                heapq.heappush(waiting, (links + subfolder.is_symlink(), depth + 1, subfolder))
    for folder in sorted(tree.folders):
        tree.folders[folder] = tree.folders.pop(folder)
    return tree


def _holds(real: Path, link: Path) -> bool:
    return link.is_symlink() and link.parent.resolve().is_relative_to(real)


def _read_folder(
    folder: Path, tree: Tree, is_excluded: Callable[[Path], bool] | None
) -> list[Path]:
    """Add the folder's files to the tree, and return its subfolders."""
    try:
        with os.scandir(folder) as listed:
            entries = sorted(listed, key=lambda entry: entry.name)
    except OSError as error:
        raise HarnessError(
            f"Cannot read the folder {folder}: {error.strerror}. Make it readable, or move it away."
        ) from error
    names, subfolders = tree.folders.setdefault(folder, []), []
    for entry in entries:
        # Unlike the entry's own test, this one does not raise for a link that leads to itself.
        is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
        if is_clutter(entry.name):
            tree.hidden.append(Path(entry))
        elif is_excluded and is_excluded(Path(entry)):
            inside = [Path(up, name) for up, _, files in os.walk(entry) for name in files]
            tree.excluded.extend(sorted(inside) or [Path(entry)])
        elif is_folder:
            subfolders.append(Path(entry))
        else:
            names.append(entry.name)
            if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110
                tree.broken.append(Path(entry))
    return subfolders
