"""What is in a sample's files. Every command checks and reads them through this module.

What is found is remembered in the cache, so that an unchanged file is not checked again.
"""

import hashlib
import io
import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from harness.arrays import Bytes
from harness.data.imaging.masks import inspect_mask, with_fits
from harness.data.imaging.pixels import as_srgb, is_within
from harness.data.imaging.reading import (
    inspect_image,
    opened,
    read_array,
    read_image,
    reading_doubts,
)
from harness.data.imaging.scales import with_scales
from harness.digests import digest, remembered_digest, stamp
from harness.errors import FileError, Problem, UnreadableError
from harness.methods.samples import Fingerprint, Levels, Sample, Spread
from harness.methods.workspace import Workspace
from harness.parallel import thread_map

BLANK = "blank"
NOTHING_TO_GO_BY = "Take them out: they are scored, but show nothing to go by."
_Kind = Literal["image", "mask", "descriptors"]
_STAGE = "fingerprints"
_CHECKED_SIDE = 256
_LEAST_CONTRAST = 3
_decoding = threading.Lock()


@dataclass(frozen=True)
class Checked:
    """The outcome of `check_samples`.

    Attributes:
        samples: those whose files can all be read, with their fingerprints.
        contents: the fingerprint of each file that can be read.
        unreadable: what is wrong with each of the others.
        of_dishes: what is wrong with the dishes, if the samples were found in some.
    """

    samples: list[Sample]
    contents: dict[Path, Fingerprint]
    unreadable: dict[Path, UnreadableError]
    of_dishes: Sequence[Problem] = ()

    @property
    def problems(self) -> list[Problem]:
        """What is doubtful about the files that can be read, once for each kind of doubt."""
        problems = list(reading_doubts(self.contents))
        if blank := sorted(sample.path for sample in self.samples if is_blank(sample)):
            message = "These images are of one colour."
            problems.append(Problem(BLANK, message, NOTHING_TO_GO_BY, blank))
        return problems

    def refuse_unreadable(self) -> None:
        for error in self.unreadable.values():
            raise FileError(str(error))


def check_samples(
    samples: Sequence[Sample],
    place: Path,
    workspace: Workspace,
    *,
    scales: Mapping[str, Levels] | None = None,
    bit_depth: int | None = None,
    decode: bool = True,
) -> Checked:
    """Fingerprint the samples' files, and settle how their images and masks are read.

    Args:
        samples: as they were listed.
        place: the folder or table that lists them, under which the fingerprints are remembered.
        workspace: has the cache that remembers them, and the threads that read the files.
        scales: those of the model or the dataset that the samples are brought to, if any.
        bit_depth: the bits in use in images whose tags do not say, if the user has said.
        decode: read all of each image, and so find every one that is damaged or blank.
    """
    in_files = [sample for sample in samples if sample.pixels is None]
    masks = [(sample.path, sample.mask) for sample in samples if sample.mask]
    # A photograph with transparency may be its own mask, and is then looked at as a photograph.
    kinds: dict[Path, _Kind] = {mask: "mask" for _, mask in masks}
    kinds |= {sample.path: "image" for sample in in_files}
    kinds |= {path: "descriptors" for s in in_files for path in s.descriptor_files.values()}
    found, unreadable = _remembered_fingerprints(kinds, place, workspace, decode)
    found |= {s.path: _fingerprint_of_pixels(s.pixels) for s in samples if s.pixels is not None}
    contents = with_scales(with_fits(found, masks), scales or {}, bit_depth)
    contents |= {path: _with_blank(path, own) for path, own in contents.items() if own.levels}
    readable = [s for s in samples if not unreadable or unreadable.keys().isdisjoint(s.files)]
    for sample in readable:
        _refuse_stray_region(sample, contents[sample.path])
    return Checked([s.with_fingerprints(contents) for s in readable], contents, unreadable)


def _refuse_stray_region(sample: Sample, whole: Fingerprint) -> None:
    if sample.region is None:
        return
    x, y, width, height = sample.region
    if not is_within(sample.region, whole.width, whole.height):
        raise FileError(
            f"The region of {width}x{height} at ({x}, {y}) is not within {sample.path}, which is "
            f"{whole.width}x{whole.height}. Give the region in the upright photograph's pixels."
        )


def fingerprint(path: Path, kind: _Kind = "image", *, decode: bool = False) -> Fingerprint:
    """Fingerprint one file, leaving out whatever depends on the rest of its dataset."""
    content = content_digest(path)
    if kind == "descriptors":
        return Fingerprint(content, 0, 0, True)
    if kind == "mask":
        return inspect_mask(path, content, decode=decode)
    found = inspect_image(path, content, decode=False)
    if not decode:
        return found._replace(decoded=False)
    blank = _blank_doubt(read_image(path, max_side=_CHECKED_SIDE))
    return found._replace(decoded=True, doubts=found.doubts + blank)


def is_blank(sample: Sample) -> bool:
    return any(kind == BLANK for kind, _ in sample.fingerprints[sample.path].doubts)


def content_digest(path: Path) -> str:
    try:
        return remembered_digest(path)
    except OSError as error:
        raise _unreadable(path, error) from error


def read_sample(sample: Sample, *, max_side: int | None = None, frame: int | None = None) -> Bytes:
    """Its picture as upright RGB bytes, scaled as `read_image` scales them."""
    if sample.outline and sample.region:
        from harness.data.imaging.outlines import alone  # OpenCV is slow to import

        with _decoding:
            dish = _dish(sample.path, sample.levels and Levels(*sample.levels), sample.file_digest)
        side = min(filter(None, (max_side, frame, sample.outline.frame)))
        pixels = alone(dish, sample.region, sample.outline, side)
        return read_array(pixels, max_side=max_side, frame=frame)
    if sample.pixels is None:
        return read_image(
            sample.path, max_side=max_side, frame=frame, levels=sample.levels, region=sample.region
        )
    return read_array(sample.pixels, max_side=max_side, frame=frame, region=sample.region)


@lru_cache(maxsize=2)
def _dish(path: Path, levels: Levels | None, content: str) -> Image.Image:
    """Its animals are read one after another, and each would decode all of it again."""
    with opened(path) as picture:
        return as_srgb(picture, 1, levels)


def jpeg(sample: Sample, side: int = 360) -> Bytes:
    """The bytes of a JPEG file for people to look at, with a long side of at most `side`."""
    file = io.BytesIO()
    Image.fromarray(read_sample(sample, max_side=side)).save(file, "JPEG", quality=80)
    return np.frombuffer(file.getvalue(), np.uint8)


def refuse_if_changed(sample: Sample, path: Path) -> None:
    """Stop if one of its files has changed, or the new content would be cached under an old key."""
    if sample.pixels is not None and path == sample.path:
        return
    if not sample.fingerprints[path].digest.startswith(content_digest(path)):
        raise FileError(f"{path} changed while the run was going. Run the command again.")


def _remembered_fingerprints(
    kinds: Mapping[Path, _Kind], place: Path, workspace: Workspace, decode: bool
) -> tuple[dict[Path, Fingerprint], dict[Path, UnreadableError]]:
    key = digest(str(place.absolute()), 4)
    entry = workspace.cache.peek(_STAGE, key)
    known: dict[str, str] = entry.value if entry else {}
    remembered, found, errors, stamps = {}, {}, {}, {}
    for path, kind in kinds.items():
        try:
            stamps[path] = own = (settled := stamp(path)) and f"{kind} {settled}"
        except OSError as error:
            errors[path] = _unreadable(path, error)
            continue
        if own and own in known and ((recalled := _from_json(known[own])).decoded or not decode):
            found[path], remembered[own] = recalled, known[own]

    def read(path: Path) -> None:
        try:
            found[path] = fingerprint(path, kinds[path], decode=decode)
        except UnreadableError as error:
            errors[path] = error

    threads = workspace.threads if decode else 1  # headers are read faster on one
    list(thread_map(read, [path for path in stamps if path not in found], threads))
    for path, each in found.items():
        if (kept := stamps[path]) and kept not in remembered:
            remembered[kept] = json.dumps(each)
    if remembered != known:
        workspace.cache.put(_STAGE, key, remembered)
    return found, dict(sorted(errors.items()))


def _fingerprint_of_pixels(pixels: Bytes) -> Fingerprint:
    content = digest(pixels.shape, hashlib.sha256(pixels.tobytes()).hexdigest())
    blank = _blank_doubt(read_array(pixels, max_side=_CHECKED_SIDE))
    return Fingerprint(content, pixels.shape[1], pixels.shape[0], True, doubts=blank)


def _with_blank(path: Path, deep: Fingerprint) -> Fingerprint:
    """An image of more than 8 bits may be blank only on the scale that it is brought to."""
    if not (deep.spread and deep.levels) or (BLANK, "") in deep.doubts:
        return deep
    contrast = 255 * (deep.spread.high - deep.spread.low)
    if contrast >= _LEAST_CONTRAST * (deep.levels.white - deep.levels.black):
        return deep
    blank = _blank_doubt(read_image(path, max_side=_CHECKED_SIDE, levels=deep.levels))
    return deep._replace(doubts=deep.doubts + blank)


def _blank_doubt(pixels: Bytes) -> tuple[tuple[str, str], ...]:
    ranges = Image.fromarray(pixels).getextrema()
    return ((BLANK, ""),) if np.ptp(ranges, axis=1).max() < _LEAST_CONTRAST else ()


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
