"""Finding the files that a table names, also when it was written on another system."""

import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from harness._utils.errors import HarnessError, HarnessWarning, some
from harness._utils.paths import readable_name
from harness.data.spellings import visible
from harness.data.tables.table import Row, Table

Parts = tuple[str, ...]


def path_parts(cell: str) -> Parts:
    """Of a path in any system's spelling. An absolute one starts with a drive or an empty part."""
    text = cell.strip('"')  # as Windows copies a path
    if text.lower().startswith("file:/"):
        text = re.sub(r"^/+(?=[A-Za-z]:)", "", unquote(text[len("file:") :]))
    first, *others = re.split(r"[/\\]+", text)
    return tuple(part for part in (first, *filter(None, others)) if part != ".")


def name_key(name: str) -> str:
    """The same for names that Windows or macOS takes for one, or that look the same."""
    return visible(readable_name(name)).casefold()


def listed_files(table: Table, role: str, *, missing_ok: bool) -> dict[int, Path]:
    """The file in one column, by line, for each row that names one.

    A path is relative to the table. With `missing_ok`, one that is not found is given as written.
    """
    rows = [row for row in table.rows if table.cell(row, role)]
    finder = _Finder(table, [path_parts(table.cell(row, role)) for row in rows])
    files, elsewhere, foreign = {}, [], []
    for row in rows:
        cell = table.cell(row, role)
        written = table.path.parent / os.fsdecode(cell.replace("\\", "/").encode())
        if os.path.isfile(written):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
            files[row.line] = written
        elif found := finder.find(row, path_parts(cell)):
            files[row.line] = found
            if readable_name(str(found)) != readable_name(str(written)):
                elsewhere.append(f"{cell} is read as {found}")
        else:
            message = f"{table.where(row)} names {cell}, {finder.why_missing(path_parts(cell))}"
            if not missing_ok:
                raise HarnessError(message)
            files[row.line] = written
            if _is_absolute(path_parts(cell)):
                foreign.append(message)
    messages = foreign[:1]
    if elsewhere:
        messages.append(
            f"In {table.path}, {len(elsewhere)} of the {role}s do not exist as they are written, "
            f"and were matched to files. For example, {elsewhere[0]}."
        )
    for message in messages:
        warnings.warn(message, HarnessWarning, stacklevel=2)
    return files


class _Finder:
    """Looks for files whatever their case and Unicode form. Each folder is listed once."""

    def __init__(self, table: Table, paths: Sequence[Parts]) -> None:
        self._table, self._root, self._paths = table, table.path.parent, paths
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._origins: Counter[Parts] | None = None

    def find(self, row: Row, parts: Parts) -> Path | None:
        found = self._files(self._root / "/", parts[1:]) if parts[:1] == ("",) else []
        if not found and _is_absolute(parts):
            found = self._moved(parts)
        elif not found:
            found = self._files(self._root, parts) or self._in_own_folder(row, parts)
        if len(found) > 1:
            raise HarnessError(
                f"{self._table.where(row)} names {'/'.join(parts)}, which could be "
                f"{' or '.join(map(str, found[:3]))}. Write the path as it is on this disk."
            )
        return found[0] if found else None

    def why_missing(self, parts: Parts) -> str:
        if _is_absolute(parts):
            return (
                f"which does not exist on this computer, nor under {self._root}. Put the table "
                "in a folder above the images, or write their paths from the table's folder."
            )
        cause = ""
        if not (folders := self._matches(self._root, parts[:-1])):
            cause = f" There is no folder {self._root.joinpath(*parts[:-1])}."
        elif parts:
            stems = {name_key(parts[-1]), name_key(Path(parts[-1]).stem)}
            beside = self._listing(folders[0])
            if near := [beside[key][0] for key in beside if key.rpartition(".")[0] in stems]:
                cause = f" Its folder has {some(near, 3)}."
        return f"which does not exist.{cause} Correct or delete the row."

    def _moved(self, parts: Parts) -> list[Path]:
        """Under the table's folder, which stands for the folder that fits most of the paths.

        One choice for them all keeps a missing image from being matched to another of its name.
        """
        if self._origins is None:
            self._origins = Counter(
                _keys(path[:cut])
                for path in filter(_is_absolute, self._paths)
                for cut in range(1, len(path))
                if self._files(self._root, path[cut:])
            )
        votes = {cut: self._origins[_keys(parts[:cut])] for cut in range(1, len(parts))}
        cut = max(votes, key=votes.__getitem__, default=0)
        return self._files(self._root, parts[cut:])

    def _in_own_folder(self, row: Row, parts: Parts) -> list[Path]:
        """A bare name, in a folder called after its specimen or label, as taxonomist has them."""
        specimen, label = (self._table.cell(row, role) for role in ("specimen", "label"))
        if len(parts) != 1:
            return []
        below = [self._root / n for names in self._listing(self._root).values() for n in names]
        for folders in ((label, specimen), (specimen,), (label,)):
            for starts in ([self._root], below) if all(folders) else ():
                if found := [f for start in starts for f in self._files(start, folders + parts)]:
                    return found
        return []

    def _files(self, start: Path, parts: Parts) -> list[Path]:
        return [path for path in self._matches(start, parts) if path.is_file()]

    def _matches(self, start: Path, parts: Parts) -> list[Path]:
        """A name in the same case wins over the others."""
        paths = [start]
        for part in parts:
            deeper = []
            for path in paths:
                names = [".."] if part == ".." else self._listing(path).get(name_key(part), [])
                same_case = [name for name in names if readable_name(name) == part]
                deeper += [path / name for name in same_case or names]
            paths = deeper
        return paths

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            self._listings[folder] = defaultdict(list)
            try:
                for path in sorted(folder.iterdir()):
                    self._listings[folder][name_key(path.name)].append(path.name)
            except OSError:  # a file, or a folder that we may not read
                pass
        return self._listings[folder]


def _is_absolute(parts: Parts) -> bool:
    return bool(parts) and bool(re.fullmatch("|~|[A-Za-z]:", parts[0]))


def _keys(parts: Parts) -> Parts:
    return tuple(map(name_key, parts))
