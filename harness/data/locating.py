"""From what the user calls a dataset to its adapter and its place on disk."""

import os
import shlex
from pathlib import Path

from harness import locations
from harness.data.tables import OTHER_TABLE_SUFFIXES, TABLE_SUFFIXES
from harness.errors import HarnessError
from harness.methods.dataset import Dataset
from harness.methods.registry import Registry
from harness.text import plain_name, readable_name


class MissingDataError(HarnessError):
    """A named dataset is not in its usual place."""


def own_location(dataset: str | Path, registry: Registry) -> Path | None:
    """The folder or manifest, if one is named. A dataset's name wins over a folder's."""
    text, path = str(dataset), Path(dataset).expanduser()
    if isinstance(dataset, str) and any(
        plain_name(d.name) == plain_name(text) for d in registry.datasets
    ):
        return None
    if text and path.exists():
        if path.is_dir():
            return path.resolve()
        if path.suffix.lower() not in (*TABLE_SUFFIXES, *OTHER_TABLE_SUFFIXES):
            raise HarnessError(f"{path} is not a folder or a manifest (.csv, .tsv or .xlsx).")
        return path.parent.resolve() / path.name
    if (
        isinstance(dataset, Path)
        or {"/", os.sep} & set(text)
        or path.suffix.lower() in TABLE_SUFFIXES
    ):
        raise HarnessError(
            f"{path.absolute()} does not exist. Give a folder, a manifest or a name."
        )
    return None


def own_name(location: Path, registry: Registry) -> str:
    """What the board calls a user's own photos. They never pass for a published dataset."""
    named = location.parent if plain_name(location.stem) == "manifest" else location
    name = readable_name(named.name if named.is_dir() else named.stem)
    taken = any(plain_name(name) == plain_name(each.name) for each in registry.datasets)
    return f"own-{name}" if taken or not name else name


def locate(adapter: Dataset, data: Path | str | None) -> Path:
    name = adapter.name
    if data is not None:
        given = Path(data).expanduser().absolute()
        if not given.exists():
            raise HarnessError(f"{given} does not exist. Give --data the folder that holds {name}.")
        is_manifest = adapter.takes_manifest and given.suffix.lower() in TABLE_SUFFIXES
        if not given.is_dir() and not is_manifest:
            raise HarnessError(
                f"{given} is a file, and --data takes a folder. If it is an archive, unpack it "
                f"with `harness data import {name} {shlex.quote(str(given))}`."
            )
        return given.resolve() if given.is_dir() else given.parent.resolve() / given.name
    if generated := adapter.generate():
        return generated
    folder = locations.data_folder() / name
    if folder.is_dir():
        return folder.resolve()
    lines = [
        f"The {name} images are not in {folder}.",
        f"Put them there, name their folder with --data, or run `harness data import {name} PATH`.",
        f"To download them, run `harness data fetch {name}`."
        if adapter.downloads
        else adapter.source,
    ]
    if similar := sorted(str(path) for path in folder.parent.glob(f"{name}*") if path.is_dir()):
        lines.append(f"Similar folders, for --data: {', '.join(similar)}")
    raise MissingDataError("\n".join(filter(None, lines)))
