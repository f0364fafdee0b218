"""The on-disk stage cache, which all methods and commands share.

An entry is a file, unless it is one of many that are made image by image: those share shards.
"""

# ruff: noqa: PTH116, PTH123, PTH208
# The paths of shards are plain text: making a Path would take as long as reading an entry.

import copy
import io
import os
import secrets
import shutil
import struct
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import quote, unquote

from filelock import FileLock, Timeout

from harness import locations
from harness.errors import FileError
from harness.output import PARTIAL_SUFFIX, atomic_write
from harness.state.saving import StateError, read_state, write_state

Value = TypeVar("Value")
DEFAULT_CAP_GB = 40.0
_CLOCK_SLACK = 2.0  # some file systems keep times to two seconds
_POLL_SECONDS = 0.005
_RESERVED_BYTES = 1e9
_ROOM_IN_MEMORY = 5e8
_ABSENT = (None, None)

SHARD_BYTES = 1 << 28
DATA, KEYS = ".shard", ".keys"

_RECORD = struct.Struct("<16sQQ")  # the key, the entry's offset and its length
_TOUCH_SECONDS = 1.0
_SCAN_SHARE = 0.05
"""At most this share of the time goes to looking for what other writers have added."""


@dataclass(frozen=True)
class Entry(Generic[Value]):
    value: Value
    reused: bool


@dataclass(frozen=True)
class StageUsage:
    stage: str
    entries: int
    bytes: int


class Cache:
    """Stored values, each under a stage's name and a key.

    An entry that is `sharded` must be asked for as such. Its key has 32 hex digits, and it cannot
    be replaced or removed.

    Args:
        folder: where the entries are. The default is the user's cache.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or locations.cache_folder()
        self._shards: dict[str, Shards] = {}

    def get(
        self, stage: str, key: str, compute: Callable[[], Value], *, sharded: bool = False
    ) -> Entry[Value]:
        """The stored value, or `compute()`, stored. A second asker waits for the first."""
        if found := self.peek(stage, key, sharded=sharded):
            return found
        path = self._shards_of(stage).folder / key if sharded else self._path(stage, key)
        lock = FileLock(path.with_suffix(".lock"))
        with self._writing():
            try:
                lock.acquire(timeout=0)
            except Timeout:
                lock.acquire(poll_interval=_POLL_SECONDS)
                if sharded:
                    self._shards_of(stage).scan()
        try:
            if not (found := self.peek(stage, key, sharded=sharded)):
                found = Entry(compute(), reused=False)
                self.put(stage, key, found.value, sharded=sharded)
        finally:
            lock.release()
        _remove(path.with_suffix(".lock"))  # safe now: whoever comes next finds the entry
        return found

    def peek(self, stage: str, key: str, *, sharded: bool = False) -> Entry[Any] | None:
        """The stored entry, or None if it is absent or damaged."""
        try:
            if sharded:
                content = self._shards_of(stage).read(key)
                own_key, value = read_state(io.BytesIO(content)) if content else _ABSENT
            else:
                own_key, value = _read_and_touch(self._path(stage, key))
        except (OSError, StateError, ValueError):  # the last is for another release's entry
            return None
        return Entry(value, reused=True) if own_key == key else None

    def holds(self, stage: str, key: str, *, sharded: bool = False) -> bool:
        """Whether there is an entry, which is not read and so may be damaged."""
        return self._shards_of(stage).holds(key) if sharded else self._path(stage, key).is_file()

    def put(self, stage: str, key: str, value: object, *, sharded: bool = False) -> None:
        """Store a value, in place of any earlier one."""
        with self._writing():
            if sharded:
                write_state((key, value), content := io.BytesIO())
                self._shards_of(stage).append(key, content.getvalue())
            else:
                path = self._path(stage, key)
                locations.make_folder(path.parent)
                # Windows cannot replace an entry that is being read, and that one is valid too.
                tolerated = [PermissionError] if path.is_file() else []
                with suppress(*tolerated), atomic_write(path) as file:
                    write_state((key, value), file)

    def remove(self, stage: str, key: str) -> None:
        """Delete an entry that has a file of its own."""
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
        """How many entries and bytes each stage has."""
        entries, sizes = Counter[str](), Counter[str]()
        for path, status in self._entry_files():
            stage = unquote(path.parent.parent.name)
            entries[stage] += _entry_count(path) if path.suffix == DATA else 1
            sizes[stage] += status.st_size
        return [StageUsage(stage, entries[stage], sizes[stage]) for stage in sorted(sizes)]

    def room_for(self, stage: str | None = None) -> float:
        """How many bytes may go to entries that are large, and that a run can do without.

        They may fill half of the cap, less what `stage` holds, and a tenth of the spare disk.
        """
        held = sum(each.bytes for each in self.usage() if each.stage == stage) if stage else 0
        free = shutil.disk_usage(locations.make_folder(self.folder)).free
        return min(size_cap() / 2 - held, (free - _RESERVED_BYTES) / 10)

    def prune(self, max_bytes: float | None = None) -> int:
        """Evict the least recently used files down to the cap. Returns the bytes freed."""
        entries = sorted(self._entry_files(), key=lambda entry: entry[1].st_mtime)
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
                    _remove(path.with_suffix(KEYS))
                    freed += status.st_size
        abandoned_before = min(protected_from, time.time() - 3600)
        for path, status in self._files(f".*{PARTIAL_SUFFIX}"):
            if status.st_mtime < abandoned_before:
                _remove(path)
        return freed

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FileError(
                f"Cannot write to the cache in {self.folder}: {error.strerror}. "
                "Free some space (`harness cache prune`), or set HARNESS_HOME to another folder."
            ) from error

    def _stage_folder(self, stage: str) -> Path:
        return self.folder / "stages" / quote(stage, safe="")

    def _path(self, stage: str, key: str) -> Path:
        return self._stage_folder(stage) / key[:2] / f"{key}.entry"

    def _shards_of(self, stage: str) -> "Shards":
        if stage not in self._shards:
            self._shards.setdefault(stage, Shards(self._stage_folder(stage) / "shards"))
        return self._shards[stage]

    def _entry_files(self) -> list[tuple[Path, os.stat_result]]:
        return [*self._files("*.entry"), *self._files(f"*{DATA}")]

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


class MemoryCache(Cache):
    """A cache that writes no file. Its entries last as long as it does."""

    def __init__(self) -> None:
        super().__init__()
        self._entries: dict[tuple[str, str], Entry[Any]] = {}

    def get(
        self, stage: str, key: str, compute: Callable[[], Value], *, sharded: bool = False
    ) -> Entry[Value]:
        if not (found := self.peek(stage, key)):
            found = Entry(compute(), reused=False)
            self.put(stage, key, found.value)
        return found

    def peek(self, stage: str, key: str, *, sharded: bool = False) -> Entry[Any] | None:
        # A copy, as from a file, so that a method which changes an array spoils no entry.
        return copy.deepcopy(self._entries.get((stage, key)))

    def holds(self, stage: str, key: str, *, sharded: bool = False) -> bool:
        return (stage, key) in self._entries

    def put(self, stage: str, key: str, value: object, *, sharded: bool = False) -> None:
        self._entries[stage, key] = Entry(copy.deepcopy(value), reused=True)

    def remove(self, stage: str, key: str) -> None:
        self._entries.pop((stage, key), None)

    def empty(self) -> None:
        self._entries.clear()

    def room_for(self, stage: str | None = None) -> float:
        return _ROOM_IN_MEMORY


def size_cap() -> float:
    """The cache's size limit in bytes."""
    return locations.gigabytes("HARNESS_CACHE_GB", DEFAULT_CAP_GB)


def _read_and_touch(path: Path) -> Any:
    with path.open("rb") as file:
        content = read_state(file)
    with suppress(OSError):
        os.utime(path)
    return content


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


class Shards:
    """The shards in one folder. A key is 32 hex digits, and always stands for the same bytes.

    A shard is two files. NAME.shard holds entries end to end, and NAME.keys says where each one is.
    Only the writer that started a shard appends to it, so shards are safe on a network disk too.
    A key is written after its entry, so a writer that is killed leaves no half entry in view.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._places: dict[bytes, tuple[str, int, int]] = {}
        self._scanned: dict[str, int] = {}
        self._touched: dict[str, float] = {}
        self._next_scan = 0.0
        self._own, self._own_bytes = "", 0
        self._lock = threading.Lock()

    def holds(self, key: str) -> bool:
        return self._place(key) is not None

    def read(self, key: str) -> bytes | None:
        if (place := self._place(key)) is None:
            return None
        shard, offset, length = place
        try:
            with open(shard, "rb", buffering=0) as file:
                file.seek(offset)
                content = file.read(length)
        except OSError:
            return None
        if (now := time.monotonic()) > self._touched.get(shard, 0):
            self._touched[shard] = now + _TOUCH_SECONDS
            with suppress(OSError):
                os.utime(shard)  # it has been used, which keeps it from eviction
        return content

    def append(self, key: str, content: bytes) -> None:
        with self._lock:
            try:
                self._append(bytes.fromhex(key), content)
            except OSError:
                self._own = ""  # it may end in half a record
                raise

    def scan(self) -> None:
        """Learn of the entries that other writers have added."""
        with self._lock:
            start = time.monotonic()
            with suppress(OSError):
                # Names start with their time, so an entry that was made again takes precedence.
                for name in sorted(os.listdir(self.folder)):
                    if name.endswith(KEYS):
                        self._scan_shard(f"{self.folder}{os.sep}{name.removesuffix(KEYS)}")
            self._next_scan = start + min(1.0, (time.monotonic() - start) / _SCAN_SHARE)

    def _place(self, key: str) -> tuple[str, int, int] | None:
        packed = bytes.fromhex(key)
        if packed not in self._places and time.monotonic() >= self._next_scan:
            self.scan()
        return self._places.get(packed)

    def _scan_shard(self, stem: str) -> None:
        shard, known = stem + DATA, self._scanned.get(stem, 0)
        with suppress(OSError):
            if os.stat(stem + KEYS).st_size < known + _RECORD.size:
                return
            size = os.stat(shard).st_size
            with open(stem + KEYS, "rb") as file:
                file.seek(known)
                added = file.read()
            for key, offset, length in _RECORD.iter_unpack(_whole_records(added)):
                # The entry is still being written, or the shard was cut short.
                if offset + length > size:
                    break
                self._places[key] = shard, offset, length
                known += _RECORD.size
            self._scanned[stem] = known

    def _append(self, key: bytes, content: bytes) -> None:
        if not self._own or self._own_bytes >= SHARD_BYTES:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._own = str(self.folder / f"{time.time_ns():016x}{secrets.token_hex(4)}")
        shard = self._own + DATA
        # Nothing stays open, so that a shard can be evicted on any system.
        with open(shard, "ab") as file:
            offset = file.tell()
            file.write(content)
        with open(self._own + KEYS, "ab") as file:
            file.write(_RECORD.pack(key, offset, len(content)))
            self._scanned[self._own] = file.tell()
        self._own_bytes = offset + len(content)
        self._places[key] = shard, offset, len(content)


def _entry_count(shard: Path) -> int:
    with suppress(OSError):
        return shard.with_suffix(KEYS).stat().st_size // _RECORD.size
    return 0


def _whole_records(content: bytes) -> bytes:
    return content[: len(content) - len(content) % _RECORD.size]
