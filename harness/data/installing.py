"""Putting a dataset into the data folder: whole, or not at all."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from harness import locations
from harness._utils.errors import HarnessError
from harness._utils.files import atomic_folder, is_occupied
from harness.contracts.dataset import Dataset
from harness.data.archives import is_archive, unpack, unpack_nested
from harness.data.listing import walk
from harness.data.loading import list_checked
from harness.discovery.registry import Registry

if TYPE_CHECKING:
    from harness.data.downloading import Progress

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
    """Download a dataset from its publisher, or from a `mirror` that holds the same file names."""
    from harness.data.downloading import download  # pooch is slow to import

    cls = (registry or Registry()).dataset(name).cls
    if generated := cls().generate():
        return _counted(cls, generated, generated)
    target = locations.data_folder() / cls.name
    if is_occupied(target):
        return _counted(cls, target, target)
    if not cls.downloads:
        raise HarnessError(
            f"No download address is known for {cls.name}. {cls.source} "
            f"Then run `harness data import {cls.name} PATH`."
        )
    downloads = locations.make_folder(target.parent / ".downloads" / cls.name, _REMEDY)
    files = [download(item, downloads, mirror, progress) for item in cls.downloads]
    try:
        installed = _install(cls, files, target)
    except HarnessError as error:
        raise HarnessError(f"{error}\nThe download is kept in {downloads}.") from error
    shutil.rmtree(downloads)
    return installed


def import_dataset(
    name: str, *sources: Path | str, specimen: str | None = None, registry: Registry | None = None
) -> Installed:
    """Copy folders, archives and loose files into the data folder, unpacking nested archives."""
    cls = (registry or Registry()).dataset(name).cls
    target = locations.data_folder() / cls.name
    if cls.makes_own_images():
        raise HarnessError(f"{cls.name} makes its own images. To use others, give --data.")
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
    return _install(cls, paths, target, specimen)


def _install(
    cls: type[Dataset], sources: Sequence[Path], target: Path, specimen: str | None = None
) -> Installed:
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
                installed = _counted(cls, staged, target, specimen)
            except HarnessError as error:
                message = str(error).replace(str(staged), str(sources[0]))
                raise HarnessError(f"Nothing was imported. {message}") from error
    except OSError as error:
        raise HarnessError(f"Cannot import into {target}: {error}. {_REMEDY}") from error
    return installed


def _copy_folder(source: Path, target: Path) -> None:
    for folder, names in walk(source):
        destination = target / folder.relative_to(source)
        destination.mkdir(exist_ok=True)
        for name in names:
            shutil.copyfile(folder / name, destination / name)


def _counted(
    cls: type[Dataset], folder: Path, target: Path, specimen: str | None = None
) -> Installed:
    samples = list_checked(cls(specimen), folder).samples
    return Installed(cls.name, target, len(samples), len({sample.label for sample in samples}))
