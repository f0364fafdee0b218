"""What is in each file, remembered so that an unchanged file is not read again."""

import hashlib
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from harness._utils.errors import UnreadableError
from harness._utils.hashing import digest
from harness._utils.parallel import thread_map
from harness.contracts.samples import Fingerprint
from harness.data.decoding import has_deep_colour, image_size, read_image
from harness.state.cache import Cache

_STAGE = "fingerprints"
_SETTLED_NS = 2_000_000_000


def content_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError as error:
        raise _unreadable(path, error) from error


def fingerprints(
    paths: Iterable[Path],
    root: Path,
    cache: Cache,
    *,
    not_images: Collection[Path] = (),
    decode: bool = False,
    threads: int = 1,
) -> tuple[dict[Path, Fingerprint], dict[Path, UnreadableError]]:
    """Those of the files that can be read, and what is wrong with the others."""
    key = digest(str(root.absolute()), 2)
    entry = cache.peek(_STAGE, key)
    known: dict[str, str] = entry.value if entry else {}
    remembered, found, errors, stamps = {}, {}, {}, {}
    for path in dict.fromkeys(paths):
        try:
            status = path.stat()
        except OSError as error:
            errors[path] = _unreadable(path, error)
            continue
        # The change time gives away an edit even where the modification time was put back.
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {path}"
        # A file written just now could change again within its clock's resolution.
        settled = time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) > _SETTLED_NS
        stamps[path] = stamp if settled else None
        if stamp in known:
            content, width, height, decoded = known[stamp].split()
            if decoded == "True" or not decode:
                found[path] = Fingerprint(content, int(width), int(height), decoded == "True")

    def read(path: Path) -> None:
        try:
            found[path] = fingerprint(path, is_image=path not in not_images, decode=decode)
        except UnreadableError as error:
            errors[path] = error

    list(thread_map(read, [path for path in stamps if path not in found], threads))
    for path, each in found.items():
        if kept := stamps[path]:
            remembered[kept] = " ".join(map(str, each))
    if remembered != known:
        cache.put(_STAGE, key, remembered)
    return found, dict(sorted(errors.items()))


def fingerprint(path: Path, *, is_image: bool = True, decode: bool = False) -> Fingerprint:
    content = content_digest(path)
    if not is_image:
        return Fingerprint(content, 0, 0, True)
    if decode:
        read_image(path, max_side=16)
    # Results from the high bytes of such a file alone must not pass for results from all of it.
    content += "-16" * has_deep_colour(path)
    return Fingerprint(content, *image_size(path), decode)


def _unreadable(path: Path, error: OSError) -> UnreadableError:
    return UnreadableError(
        f"Cannot read {path}", str(error.strerror), "Restore it, or take it out of the dataset."
    )
