"""`--exclude GLOB`: which paths a glob matches, and which glob would leave some paths out."""

import glob
import os
import re
import shlex
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from harness.errors import HarnessError
from harness.text import readable_name, relative_path

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_TOKEN = re.compile(r"\*\*/|\*\*|\[!?[^\]/]+\]|.", re.DOTALL)
_MOST_SUGGESTED = 3


def as_regex(pattern: str) -> str:
    """The regular expression for a glob in which only `**` crosses folders."""
    parts = []
    for token in _TOKEN.findall(pattern):
        if token.startswith("[") and len(token) > 1:
            letters = re.escape(token[1:-1].removeprefix("!")).replace(r"\-", "-")
            parts.append(f"[^/{letters}]" if token[1] == "!" else f"[{letters}]")
        else:
            parts.append(_WILDCARDS.get(token) or re.escape(token))
    return "".join(parts)


def compiled(regex: str, option: str, pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(regex, re.DOTALL)
    except re.error as error:
        raise HarnessError(
            f"{option} {shlex.quote(pattern)} is not a valid pattern: {error.msg}. "
            "Write [[] for a bracket that is part of a name."
        ) from error


def within(root: Path, typed: str | Path) -> str | None:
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
        return any(pattern.search(name) for pattern in self._patterns.values())

    def idle(self, paths: Iterable[Path]) -> list[str]:
        """The globs that match none of these paths."""
        names = [relative_path(path, self.root) for path in paths]
        return [text for text, own in self._patterns.items() if not any(map(own.search, names))]

    def _compile(self, text: str) -> re.Pattern[str]:
        typed = readable_name(text).replace(os.sep, "/").rstrip("/")
        start = "^" if typed.startswith("./") else "(?:^|/)"
        typed = typed.removeprefix("./")
        readings = [start + as_regex(typed), start + re.escape(typed)]
        if "/" in typed and (inside := within(self.root, typed)):  # as a shell completes it
            readings.append("^" + as_regex(inside))
        return compiled(f"(?:{'|'.join(readings)})(?:/|$)", "--exclude", text)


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
