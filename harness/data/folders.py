"""Finding files in folders: walking through links, globs, and what names suggest."""

import glob
import heapq
import os
import re
import shlex
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from harness.errors import HarnessError
from harness.methods.dataset import PassedOver
from harness.text import readable_name, relative_path, some

_CLUTTER = ("__MACOSX", "Thumbs.db", "@eaDir", "$RECYCLE.BIN", "System Volume Information")
_MOST_SUGGESTED = 3
_FOLD = re.compile(r"(?:set|fold[-_ ]?)(\d+)", re.IGNORECASE)
_MASK_WORD = re.compile(
    r"(?<![a-z])(seg|segs|labels?|gt|annotations?|trimaps?|matte|alpha|binary)(?![a-z])"
    r"|mask|segment(ed|ation)|silhouette|ground.?truth",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Contents:
    """What `scan_folder` found.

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


def scan_folder(root: Path, is_excluded: Callable[[Path], bool] | None = None) -> Contents:
    """Everything under `root`.

    A folder is read under the path with the fewest links, and of those the shortest. So a link
    to a class can neither give it another name nor move it into another class.
    """
    tree, read_as, real_root = Contents(), dict[Path, Path](), root.resolve()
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
    folder: Path, tree: Contents, is_excluded: Callable[[Path], bool] | None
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


def glob_regex(pattern: str) -> str:
    """The regular expression for a glob of a whole path, in which `**` is any folders."""
    from wcmatch import glob as wildcards  # slow to import

    flags = wildcards.GLOBSTAR | wildcards.DOTGLOB | wildcards.FORCEUNIX
    # A backslash may be part of a name, so it escapes nothing.
    regexes, _ = wildcards.translate(pattern.replace("\\", "\\\\"), flags=flags)
    return regexes[0]


def check_glob(option: str, pattern: str) -> None:
    """Refuse a range such as [z-a], which would silently match nothing."""
    for letters in re.findall(r"\[([^\]/]+)\]", pattern):
        if any(first > last for first, last in re.findall(r"(.)-(.)", letters)):
            raise HarnessError(
                f"{option} {shlex.quote(pattern)} is not a valid pattern: a range in [{letters}] "
                "runs backwards. Write [[] for a bracket that is part of a name."
            )


def place_in(root: Path, typed: str | Path) -> str | None:
    """Where a path that was typed in the current folder lies in `root`, if it does."""
    path, real_root = Path(os.path.realpath(os.path.expanduser(typed))), root.resolve()  # noqa: PTH111
    return relative_path(path, real_root) if path.is_relative_to(real_root) else None


class Exclusion:
    """Matches a file, or a folder with all in it, at any depth under `root`.

    A glob that starts with `./` matches from `root` only.
    """

    def __init__(self, root: Path, globs: Iterable[str] = ()) -> None:
        self.root = root
        self._patterns = {text: self._compile(text) for text in globs}

    def __call__(self, path: Path) -> bool:
        if not self._patterns:
            return False
        name = relative_path(path, self.root)
        return any(pattern.match(name) for pattern in self._patterns.values())

    def idle(self, paths: Iterable[Path]) -> list[str]:
        """The globs that match none of these paths."""
        names = [relative_path(path, self.root) for path in paths]
        return [text for text, own in self._patterns.items() if not any(map(own.match, names))]

    def _compile(self, text: str) -> re.Pattern[str]:
        check_glob("--exclude", text)
        typed = readable_name(text).replace(os.sep, "/").rstrip("/")
        start = "" if typed.startswith(("./", "/")) else "**/"
        typed = typed.removeprefix("./") or "."
        # A name may hold brackets of its own, and ** crosses folders even inside a name.
        readings = {typed, glob.escape(typed), typed.replace("**", "*/**/*")}
        globs = [start + reading for reading in readings]
        if "/" in typed and (inside := place_in(self.root, typed)):  # as a shell completes it
            globs.append(inside)
        globs += [f"{each}/**" for each in globs]  # all that is in a folder
        return re.compile("|".join(map(glob_regex, globs)))


def exclude_option(unwanted: Collection[Path], wanted: Iterable[Path], root: Path) -> str:
    """The `--exclude` options that leave out all of `unwanted` and none of `wanted`."""
    wanted = list(wanted)
    needed = {folder for path in wanted for folder in path.parents}
    tops = set()
    for path in unwanted:
        lineage = [each for each in (path, *path.parents) if root in each.parents] or [path]
        top = [each for each in lineage if each not in needed][-1]
        tops.add(PurePosixPath(glob.escape(relative_path(top, root))))
    for globs in (
        {str(top) for top in tops},
        {f"./{top}" for top in tops},
        {top.name for top in tops},
        {f"./{top.with_name('*' + top.suffix)}" for top in tops},
        {f"*{top.suffix}" for top in tops},
    ):
        if len(globs) <= _MOST_SUGGESTED and not any(map(Exclusion(root, globs), wanted)):
            return " ".join(f"--exclude {shlex.quote(text)}" for text in sorted(globs))
    return "--exclude GLOB"


def folder_names(path: Path, root: Path) -> tuple[str, ...]:
    """The folders that lead from `root` to a file."""
    return tuple(relative_path(path, root).split("/")[:-1])


def fold_number(folder: str) -> int | None:
    """The fold that a folder such as set0 or fold_2 holds."""
    match = _FOLD.fullmatch(folder)
    return int(match[1]) if match else None


def speaks_of_masks(name: str) -> bool:
    return bool(_MASK_WORD.search(name))


def by_reason(groups: Iterable[PassedOver], root: Path) -> dict[str, list[str]]:
    """The files' paths from `root`, under each reason that has any."""
    names: dict[str, list[str]] = {}
    for reason, files in groups:
        for path in files:
            names.setdefault(reason, []).append(relative_path(path, root))
    return names


def summary(groups: Iterable[PassedOver], root: Path, named: int = 5) -> str:
    """A sentence, without its full stop, that counts the files and names some for each reason."""
    parts = [
        f"{len(names)} {reason} ({some(names, named)})"
        for reason, names in by_reason(groups, root).items()
    ]
    return f"Files passed over: {'; '.join(parts)}" if parts else ""
