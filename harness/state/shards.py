"""Many small cache entries in few files.

A shard is two files. NAME.shard holds entries end to end, and NAME.keys says where each one is.
Only the writer that started a shard appends to it, so shards are safe on a network disk too.
A key is written after its entry, so a writer that is killed leaves no half entry in view.
"""

# ruff: noqa: PTH116, PTH123, PTH208
# Paths are plain text here: making a Path would take as long as reading an entry.

import os
import secrets
import struct
import threading
import time
from contextlib import suppress
from pathlib import Path

SHARD_BYTES = 1 << 28
DATA, KEYS = ".shard", ".keys"

_RECORD = struct.Struct("<16sQQ")  # the key, the entry's offset and its length
_TOUCH_SECONDS = 1.0
_SCAN_SHARE = 0.05
"""At most this share of the time goes to looking for what other writers have added."""


class Shards:
    """The shards in one folder. A key is 32 hex digits, and always stands for the same bytes."""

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


def entry_count(shard: Path) -> int:
    with suppress(OSError):
        return shard.with_suffix(KEYS).stat().st_size // _RECORD.size
    return 0


def _whole_records(content: bytes) -> bytes:
    return content[: len(content) - len(content) % _RECORD.size]
