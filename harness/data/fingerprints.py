"""What is in each file, remembered so that an unchanged file is not read again."""

import hashlib
import json
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from harness.data.imaging.masks import inspect_mask, with_fits
from harness.data.imaging.reading import inspect_image
from harness.data.imaging.scales import with_scales
from harness.digests import digest
from harness.errors import UnreadableError
from harness.methods.samples import Fingerprint, Levels, Spread
from harness.parallel import thread_map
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
    masks: Sequence[tuple[Path, Path]] = (),
    scales: Mapping[str, Levels] | None = None,
    bit_depth: int | None = None,
    decode: bool = False,
    decode_masks: bool = False,
    threads: int = 1,
) -> tuple[dict[Path, Fingerprint], dict[Path, UnreadableError]]:
    """Fingerprint a dataset's files, and settle how its images and masks are read.

    Args:
        paths: all the files.
        root: the dataset's folder, under which the fingerprints are remembered in `cache`.
        not_images: those of the files that are only hashed.
        masks: each (photograph, mask).
        scales: those of the dataset that the files are added to, if any.
        bit_depth: the bits in use in images whose tags do not say, if the user has said.
        decode: read all of each image, and so find every one that is damaged.
        decode_masks: do so for the masks at least.

    Returns:
        The fingerprints of the files that can be read, and what is wrong with the others.
    """
    key = digest(str(root.absolute()), 4)
    # A photograph with transparency may be its own mask, and is then looked at as a photograph.
    only_masks = {mask for _, mask in masks} - {photograph for photograph, _ in masks}

    def is_to_decode(path: Path) -> bool:
        return decode or (decode_masks and path in only_masks)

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
        times = f"{status.st_mtime_ns} {status.st_ctime_ns}"
        stamp = f"{status.st_size} {times} {path in only_masks} {path}"
        # A file written just now could change again within its clock's resolution.
        settled = time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) > _SETTLED_NS
        stamps[path] = stamp if settled else None
        if stamp in known:
            recalled = _from_json(known[stamp])
            if recalled.decoded or not is_to_decode(path):
                found[path] = recalled
                remembered[stamp] = known[stamp]

    def read(path: Path) -> None:
        try:
            found[path] = fingerprint(
                path,
                is_image=path not in not_images,
                is_mask=path in only_masks,
                decode=is_to_decode(path),
            )
        except UnreadableError as error:
            errors[path] = error

    list(thread_map(read, [path for path in stamps if path not in found], threads))
    for path, each in found.items():
        if (kept := stamps[path]) and kept not in remembered:
            remembered[kept] = json.dumps(each)
    if remembered != known:
        cache.put(_STAGE, key, remembered)
    return with_scales(with_fits(found, masks), scales or {}, bit_depth), dict(
        sorted(errors.items())
    )


def fingerprint(
    path: Path, *, is_image: bool = True, is_mask: bool = False, decode: bool = False
) -> Fingerprint:
    """Fingerprint one file, leaving out whatever depends on the rest of its dataset."""
    content = content_digest(path)
    if not is_image:
        return Fingerprint(content, 0, 0, True)
    return (inspect_mask if is_mask else inspect_image)(path, content, decode=decode)


def _from_json(text: str) -> Fingerprint:
    found = Fingerprint(*json.loads(text))
    return found._replace(
        doubts=tuple((kind, detail) for kind, detail in found.doubts),
        spread=found.spread and Spread(*found.spread),
        levels=found.levels and Levels(*found.levels),
    )


def _unreadable(path: Path, error: OSError) -> UnreadableError:
    return UnreadableError(
        f"Cannot read {path}", str(error.strerror), "Restore it, or take it out of the dataset."
    )
