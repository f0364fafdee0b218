"""Putting a dataset into the data folder: whole, or not at all."""

import shutil
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pooch

from harness import locations
from harness.data.archives import is_archive, refuse_web_page, unpack, unpack_nested
from harness.data.finding import list_checked, make_adapter
from harness.data.folders import scan
from harness.errors import HarnessError, HarnessWarning
from harness.methods.dataset import Dataset, Download, Reading
from harness.methods.registry import Registry
from harness.methods.workspace import Progress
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


_PAUSES = (2, 10, 30)  # seconds before each further try
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class _ProgressBar:
    """The part of tqdm's interface that pooch calls."""

    def __init__(self, name: str, progress: Progress) -> None:
        self.total, self._done, self._name, self._progress = 0, 0, name, progress
        self.has_begun = False

    def update(self, count: int) -> None:
        self._done += count
        self.has_begun = True
        self._progress(self._name, min(self._done, self.total or self._done), self.total or None)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        pass


def download(item: Download, folder: Path, mirror: str | None, progress: Progress | None) -> Path:
    """The file in `folder`. A good copy that is already there is kept; a bad one never is."""
    url = f"{mirror.rstrip('/')}/{item.filename}" if mirror else item.url
    remedy = "Try again, give --mirror, or download it yourself and run `harness data import`."
    bar = _ProgressBar(item.filename, progress or (lambda *_: None))
    http = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16, timeout=60)

    def fetch(address: str, partial: str, owner: object) -> None:
        for pause in (*_PAUSES, None):
            bar.reset()
            try:
                http(address, partial, owner)
                break
            except OSError as error:
                if pause is None or not _may_pass(error, bar.has_begun):
                    raise
                message = f"{address} broke off ({_cause(error)}). Trying again in {pause} s."
                warnings.warn(message, HarnessWarning, stacklevel=2)
                time.sleep(pause)
        refuse_web_page(Path(partial), address)
        if item.checksum:
            algorithm, expected = item.checksum.split(":")
            if (actual := pooch.file_hash(partial, algorithm)) != expected.lower():
                raise HarnessError(
                    f"{address} has the wrong checksum ({algorithm} {actual}, expected "
                    f"{expected}), so it was discarded. {remedy}"
                )

    pooch.get_logger().setLevel("WARNING")
    try:
        path = Path(pooch.retrieve(url, item.checksum, item.filename, folder, downloader=fetch))
    except OSError as error:  # the errors of `requests` are OSErrors too
        raise HarnessError(f"Cannot download {url}: {_cause(error)}. {remedy}") from error
    if item.checksum is None:
        warnings.warn(
            f"No checksum is known for {item.filename}, so it is unverified. "
            f"This copy's sha256 is {pooch.file_hash(path)}.",
            HarnessWarning,
            stacklevel=2,
        )
    return path


def _may_pass(error: OSError, has_begun: bool) -> bool:
    """Whether to try again: after a busy server or a broken connection, but not if offline."""
    if (response := getattr(error, "response", None)) is not None:
        return response.status_code in _PASSING_STATUSES
    is_of_the_network = hasattr(error, "request")  # and not of a full disk
    return is_of_the_network and has_begun


def _cause(error: OSError) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code}"
    return error.strerror if isinstance(error.strerror, str) else type(error).__name__
