"""Downloading or copying a dataset into the data folder: whole, or not at all."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import locations
from harness.data.archives import is_archive, refuse_web_page, unpack, unpack_nested
from harness.data.finding import list_checked, make_adapter
from harness.data.folders import scan_folder
from harness.digests import file_sha256
from harness.errors import HarnessError, Problem
from harness.methods.dataset import Dataset, Download, Reading
from harness.methods.registry import Registry
from harness.methods.timing import Progress
from harness.output import atomic_folder, is_occupied

_RETRIES = 3
_REMEDY = "Set HARNESS_DATA to a writable folder."
_OTHER_WAYS = "Try again, give --mirror, or download it yourself and run `harness data import`."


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
    progress: Progress | None = None,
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
    cls = (registry or Registry()).dataset(name).cls
    if generated := cls().generate():
        return _counted(cls(), generated, generated)
    target = locations.data_folder() / cls.name
    if is_occupied(target):
        return _counted(cls(), target, target)
    if not cls.downloads:
        raise HarnessError(
            f"No download address is known for {cls.name}. {cls.source} "
            f"Then run `harness data import {cls.name} PATH`.\n{cls.alternative}".rstrip()
        )
    downloads = locations.make_folder(target.parent / ".downloads" / cls.name, _REMEDY)
    files = {_download(item, downloads, mirror, progress): item for item in cls.downloads}
    try:
        installed = _install(cls(), files, target)
    except HarnessError as error:
        if not any(map(Path.exists, files)):
            raise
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
    if adapter.reading.bit_depth:
        raise HarnessError("Importing reads no pixels. Give --bit-depth to `harness run` instead.")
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
    return _install(adapter, dict.fromkeys(paths), target)


def _install(adapter: Dataset, sources: Mapping[Path, Download | None], target: Path) -> Installed:
    """`sources` has each file or folder, with its `Download` if it was fetched."""
    locations.make_folder(target.parent, _REMEDY)
    try:
        with atomic_folder(target) as staged:
            for source, item in sources.items():
                if source.is_dir():
                    _copy_folder(source, staged)
                elif item and (item.keep or item.content):
                    _unpack_verified(source, item, staged)
                elif is_archive(source) or len(sources) == 1:
                    unpack(source, staged)
                else:
                    shutil.copyfile(source, staged / source.name)
            unpack_nested(staged)
            try:
                installed = _counted(adapter, staged, target)
            except HarnessError as error:
                message = str(error).replace(str(staged), str(next(iter(sources))))
                raise HarnessError(f"Nothing was imported. {message}") from error
    except OSError as error:
        raise HarnessError(f"Cannot import into {target}: {error}. {_REMEDY}") from error
    return installed


def _unpack_verified(archive: Path, item: Download, folder: Path) -> None:
    """Take the files to keep. An archive that fails is deleted, or the next fetch would use it."""
    try:
        names = sorted(unpack(archive, folder, item.keep))
        listed = "".join(f"{file_sha256(folder / name)}  {name}\n" for name in names)
        found = f"sha256:{hashlib.sha256(os.fsencode(listed)).hexdigest()}"
        if item.content and found != item.content.lower():
            raise HarnessError(
                f"{archive.name} has wrong or incomplete content: the {len(names)} files to keep "
                f"have the checksum {found}, and should have {item.content}."
            )
    except HarnessError as error:
        archive.unlink()
        raise HarnessError(
            f"{error} Nothing was installed, and the download was discarded. {_OTHER_WAYS}"
        ) from error


def _copy_folder(source: Path, target: Path) -> None:
    tree = scan_folder(source)
    for alias, kept in tree.aliases.items():
        message = f"{alias} is the same folder as {kept}, so it is copied under that name only."
        Problem("linked folder", message).report()
    for folder, names in tree.folders.items():
        destination = target / folder.relative_to(source)
        destination.mkdir(exist_ok=True)
        for name in names:
            shutil.copyfile(folder / name, destination / name)


def _counted(adapter: Dataset, folder: Path, target: Path) -> Installed:
    samples = list_checked(adapter, folder).samples
    return Installed(adapter.name, target, len(samples), len({sample.label for sample in samples}))


def _download(item: Download, folder: Path, mirror: str | None, progress: Progress | None) -> Path:
    """The file in `folder`. One that is already there is used, unless its checksum is wrong."""
    import pooch  # slow to import

    url = f"{mirror.rstrip('/')}/{item.filename}" if mirror else item.url

    def attempt(address: str, partial: str, owner: object) -> None:
        bar = _ProgressBar(item.filename, progress) if progress else False
        pooch.HTTPDownloader(bar, chunk_size=1 << 16, timeout=60)(address, partial, owner)
        refuse_web_page(Path(partial), address)

    pooch.get_logger().setLevel("WARNING")
    name = item.filename
    files = pooch.Pooch(folder, "", {name: item.checksum}, {name: url}, retry_if_failed=_RETRIES)
    try:
        path = Path(files.fetch(name, downloader=attempt))
    except OSError as error:  # the errors of `requests` are OSErrors too
        raise HarnessError(f"Cannot download {url}: {_cause(error)}. {_OTHER_WAYS}") from error
    except ValueError as error:
        raise HarnessError(f"{url} has the wrong checksum. {error} {_OTHER_WAYS}") from error
    if not (item.checksum or item.content):
        message = (
            f"No checksum is known for {name}, so it is unverified. "
            f"This copy's sha256 is {file_sha256(path)}."
        )
        Problem("unverified", message).report()
    return path


def _cause(error: OSError) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code}"
    return error.strerror if isinstance(error.strerror, str) else type(error).__name__


@dataclass
class _ProgressBar:
    """The part of tqdm's interface that pooch calls. `total` is 0 if the server gives none."""

    name: str
    progress: Progress
    total: int = 0
    done: int = 0

    def update(self, count: int) -> None:
        self.done += count
        self.progress(self.name, min(self.done, self.total or self.done), self.total or None)

    def reset(self) -> None:
        pass

    close = reset
