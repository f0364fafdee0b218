"""Putting a dataset into the data folder: whole, or not at all."""

import shutil
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness import locations
from harness.data.archives import is_archive, unpack, unpack_nested
from harness.data.finding import list_checked, make_adapter
from harness.data.folders.walking import scan
from harness.errors import HarnessError, HarnessWarning
from harness.methods.dataset import Dataset, Reading
from harness.methods.registry import Registry
from harness.output import atomic_folder, is_occupied

if TYPE_CHECKING:
    from harness.methods.workspace import Progress

_REMEDY = "Set HARNESS_DATA to a writable folder."


@dataclass(frozen=True)
class Installed:
    dataset: str
    folder: Path
    n_images: int
    n_classes: int


def fetch_dataset(
    name: str,
    *,
    mirror: str | None = None,
    progress: "Progress | None" = None,
    registry: Registry | None = None,
) -> Installed:
    """Download a dataset into the data folder, whole or not at all.

    Args:
        name: the dataset's name.
        mirror: the address of a folder with the same file names. The default is the publisher's.
        progress: is told how much has been downloaded.
        registry: the plugins to look in. The default is the installed ones.

    Returns:
        Where it was put, and what it holds.
    """
    from harness.data.downloading import download  # pooch is slow to import

    cls = (registry or Registry()).dataset(name).cls
    if generated := cls().generate():
        return _counted(cls(), generated, generated)
    target = locations.data_folder() / cls.name
    if is_occupied(target):
        return _counted(cls(), target, target)
    if not cls.downloads:
        raise HarnessError(
            f"No download address is known for {cls.name}. {cls.source} "
            f"Then run `harness data import {cls.name} PATH`."
        )
    downloads = locations.make_folder(target.parent / ".downloads" / cls.name, _REMEDY)
    files = [download(item, downloads, mirror, progress) for item in cls.downloads]
    try:
        installed = _install(cls(), files, target)
    except HarnessError as error:
        raise HarnessError(f"{error}\nThe download is kept in {downloads}.") from error
    shutil.rmtree(downloads)
    return installed


def import_dataset(
    name: str,
    *sources: Path | str,
    specimen: str | None = None,
    registry: Registry | None = None,
    **reading: Any,
) -> Installed:
    """Copy a dataset into the data folder, unpacking nested archives.

    Args:
        name: the dataset's name.
        sources: folders, archives and loose files. Every file in them is copied.
        specimen, registry, reading: as for `load_benchmark`. They only serve to check that the copy
            can be read.

    Returns:
        Where it was put, and what it holds.
    """
    cls = (registry or Registry()).dataset(name).cls
    adapter = make_adapter(cls, specimen, Reading(**reading))
    target = locations.data_folder() / cls.name
    if cls.makes_own_images():
        raise HarnessError(
            f"{cls.name} makes its own images. To use others, give --data to `harness run`."
        )
    paths = [Path(source).expanduser().resolve() for source in sources]
    for path in paths:
        if not path.exists():
            raise HarnessError(f"{path} does not exist. Give an archive or a folder.")
    if is_occupied(target):
        raise HarnessError(f"{target} already holds files. Move or delete it, then import again.")
    # An archive's companions, such as a file of splits, are published beside it.
    companions = [item.filename for item in cls.downloads if not is_archive(Path(item.filename))]
    for filename in set(companions) - {path.name for path in paths}:
        beside = (path.with_name(filename) for path in paths if path.is_file())
        if companion := next(filter(Path.is_file, beside), None):
            paths.append(companion)
    return _install(adapter, paths, target)


def _install(adapter: Dataset, sources: Sequence[Path], target: Path) -> Installed:
    locations.make_folder(target.parent, _REMEDY)
    try:
        with atomic_folder(target) as staged:
            for source in sources:
                if source.is_dir():
                    _copy_folder(source, staged)
                elif is_archive(source) or len(sources) == 1:
                    unpack(source, staged)
                else:
                    shutil.copyfile(source, staged / source.name)
            unpack_nested(staged)
            try:
                installed = _counted(adapter, staged, target)
            except HarnessError as error:
                message = str(error).replace(str(staged), str(sources[0]))
                raise HarnessError(f"Nothing was imported. {message}") from error
    except OSError as error:
        raise HarnessError(f"Cannot import into {target}: {error}. {_REMEDY}") from error
    return installed


def _copy_folder(source: Path, target: Path) -> None:
    tree = scan(source)
    for alias, kept in tree.aliases.items():
        message = f"{alias} is the same folder as {kept}, so it is copied under that name only."
        warnings.warn(message, HarnessWarning, stacklevel=4)
    for folder, names in tree.folders.items():
        destination = target / folder.relative_to(source)
        destination.mkdir(exist_ok=True)
        for name in names:
            shutil.copyfile(folder / name, destination / name)


def _counted(adapter: Dataset, folder: Path, target: Path) -> Installed:
    samples = list_checked(adapter, folder).samples
    return Installed(adapter.name, target, len(samples), len({sample.label for sample in samples}))
