"""The on-disk stage cache: one file per (stage, key), shared by all methods and commands."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import quote, unquote

from filelock import FileLock, Timeout

from harness import locations
from harness._utils.errors import FileError
from harness._utils.files import PARTIAL_SUFFIX, atomic_write
from harness.state.container import StateError
from harness.state.saving import read_state, write_state

Value = TypeVar("Value")
DEFAULT_CAP_GB = 40.0
_CLOCK_SLACK = 2.0  # some file systems keep times to two seconds


@dataclass(frozen=True)
class Entry(Generic[Value]):
    value: Value
    seconds: float
    """What it cost when it was computed."""
    reused: bool


@dataclass(frozen=True)
class StageUsage:
    stage: str
    entries: int
    bytes: int


class Cache:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or locations.cache_folder()

    def get(self, stage: str, key: str, compute: Callable[[], Value]) -> Entry[Value]:
        """The stored value, or `compute()`, stored. A second asker waits for the first."""
        path = self._path(stage, key)
        if found := self._read(path):
            return found
        locations.make_folder(path.parent)
        with FileLock(path.with_suffix(".lock")):
            if found := self._read(path):
                return found
            start = time.perf_counter()
            made = Entry(compute(), time.perf_counter() - start, reused=False)
            self.put(stage, key, made.value, made.seconds)
        _remove(path.with_suffix(".lock"))  # safe now: whoever comes next finds the entry
        return made

    def peek(self, stage: str, key: str) -> Entry[Any] | None:
        return self._read(self._path(stage, key))

    def holds(self, stage: str, key: str) -> bool:
        return self._path(stage, key).is_file()

    def put(self, stage: str, key: str, value: object, seconds: float = 0.0) -> None:
        path = self._path(stage, key)
        locations.make_folder(path.parent)
        try:
            with atomic_write(path) as file:
                write_state((key, seconds, value), file)
        except OSError as error:
            raise FileError(
                f"Cannot write to the cache in {self.folder}: {error.strerror}. "
                "Free some space (`harness cache prune`), or set HARNESS_HOME to another folder."
            ) from error

    def remove(self, stage: str, key: str) -> None:
        _remove(self._path(stage, key))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """While this is held, nothing that is read or written from now on is evicted."""
        lease = locations.make_folder(self.folder / "leases") / f"{secrets.token_hex(8)}.since"
        with FileLock(lease.with_suffix(".lock")):
            lease.touch()
            try:
                yield
            finally:
                lease.unlink(missing_ok=True)
        _remove(lease.with_suffix(".lock"))

    def usage(self) -> list[StageUsage]:
        sizes: dict[str, list[int]] = {}
        for path, status in self._files("*.entry"):
            sizes.setdefault(unquote(path.parent.parent.name), []).append(status.st_size)
        return [StageUsage(stage, len(s), sum(s)) for stage, s in sorted(sizes.items())]

    def prune(self, max_bytes: float | None = None) -> int:
        """Evict the least recently used entries down to the cap. Returns the bytes freed."""
        entries = sorted(self._files("*.entry"), key=lambda entry: entry[1].st_mtime)
        cap = size_cap() if max_bytes is None else max_bytes
        excess = sum(status.st_size for _, status in entries) - cap
        protected_from = self._oldest_lease() - _CLOCK_SLACK
        freed = 0
        for path, _ in entries:
            if freed >= excess:
                break
            with suppress(OSError):
                status = path.stat()  # again: a task may have read it since the listing
                if status.st_mtime < protected_from:
                    path.unlink()
                    _remove(path.with_suffix(".lock"))
                    freed += status.st_size
        abandoned_before = min(protected_from, time.time() - 3600)
        for path, status in self._files(f".*{PARTIAL_SUFFIX}"):
            if status.st_mtime < abandoned_before:
                _remove(path)
        return freed

    def _path(self, stage: str, key: str) -> Path:
        return self.folder / "stages" / quote(stage, safe="") / key[:2] / f"{key}.entry"

    def _read(self, path: Path) -> Entry[Any] | None:
        try:
            with path.open("rb") as file:
                key, seconds, value = read_state(file)
        except (OSError, StateError):
            return None
        with suppress(OSError):
            os.utime(path)
        return Entry(value, seconds, reused=True) if key == path.stem else None

    def _files(self, pattern: str) -> Iterator[tuple[Path, os.stat_result]]:
        for path in self.folder.glob(f"stages/*/*/{pattern}"):
            with suppress(FileNotFoundError):
                yield path, path.stat()

    def _oldest_lease(self) -> float:
        oldest = float("inf")
        for lease in self.folder.glob("leases/*.since"):
            try:
                with FileLock(lease.with_suffix(".lock"), timeout=0):
                    _remove(lease)  # its holder died
                _remove(lease.with_suffix(".lock"))
            except Timeout:
                with suppress(FileNotFoundError):
                    oldest = min(oldest, lease.stat().st_mtime)
        return oldest


def size_cap() -> float:
    """The cache's size limit in bytes."""
    return locations.gigabytes("HARNESS_CACHE_GB", DEFAULT_CAP_GB)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
