"""What is in each image file, remembered so that an unchanged file is not read again."""

import hashlib
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from harness.cache import Cache
from harness.data.decoding import image_size
from harness.errors import FileError
from harness.hashing import digest

_STAGE = "fingerprints"
_SETTLED_NS = 2_000_000_000


class Fingerprint(NamedTuple):
    digest: str
    width: int
    height: int


def content_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError as error:
        raise _unreadable(path, error) from error


def fingerprints(paths: Iterable[Path], root: Path, cache: Cache) -> dict[Path, Fingerprint]:
    key = digest(str(root.absolute()))
    entry = cache.peek(_STAGE, key)
    known: dict[str, str] = entry.value if entry else {}
    remembered, found = {}, {}
    for path in paths:
        try:
            status = path.stat()
        except OSError as error:
            raise _unreadable(path, error) from error
        # The change time gives away an edit even where the modification time was put back.
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {path}"
        if stamp in known:
            content, width, height = known[stamp].split()
            found[path] = Fingerprint(content, int(width), int(height))
        else:
            found[path] = Fingerprint(content_digest(path), *image_size(path))
        # A file written just now could change again within its clock's resolution.
        if time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) > _SETTLED_NS:
            remembered[stamp] = " ".join(map(str, found[path]))
    if remembered != known:
        cache.put(_STAGE, key, remembered)
    return found


def _unreadable(path: Path, error: OSError) -> FileError:
    return FileError(
        f"Cannot read {path}: {error.strerror}. Restore it, or take it out of the dataset."
    )
