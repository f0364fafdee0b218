"""From a sample to the pixels that a protocol asks for: scaled, cut out and turned."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness import vision
from harness.arrays import Bools, Bytes, Floats
from harness.data.contents import read_sample, refuse_if_changed
from harness.data.imaging.masks import MisfitError, read_mask
from harness.data.imaging.reading import read_array
from harness.digests import digest, routine_versions
from harness.errors import Problem
from harness.methods.extraction import Extraction
from harness.methods.recipe import Recipe
from harness.methods.samples import Sample
from harness.methods.workspace import Workspace
from harness.vision.specimens import SMALLEST_MASK, Prepared, cut_out, pose, without_specks

FoundMask = tuple[Bools | None, str | None]
"""A mask, or None where nothing stands out, and the flaw that `vision.find_specimen` saw in it."""
FindMask = Callable[[Sample, Bytes, Extraction], FoundMask]
_PREPARED, _MASKS, _FLAWS = "prepared", "masks", "flaws"
_GREY = 128


class _Wording(NamedTuple):
    """`brief` goes in a row's note and on the preview, and the rest in a `Problem`."""

    brief: str
    message: str
    remedy: str


FLAWS = {
    "several": _Wording(
        "several objects in the frame",
        "Several objects in the frame could be the animal, and only one is cut out.",
        "Crop each image to one animal, or give it a mask. For dishes, give --specimen dish.",
    ),
    "furniture": _Wording(
        "only a scale bar or a label was found",
        "What is cut out looks like a scale bar or a label, and no animal stands out beside it.",
        "Crop each image to the animal, or give it a mask.",
    ),
    "empty": _Wording(
        "no specimen stands out",
        "No specimen stands out from the background, so the whole image is used.",
        "Give each image a mask, or leave it out.",
    ),
}


def framed(sample: Sample, extraction: Extraction) -> Bytes:
    """All of its picture, at the protocol's size."""
    return _read(sample, max_side=extraction.max_side, frame=extraction.frame)


def _read(sample: Sample, **size: int | None) -> Bytes:
    pixels = read_sample(sample, **size)
    refuse_if_changed(sample, sample.path)
    return pixels


def specimen_mask(sample: Sample, pixels: Bytes, extraction: Extraction) -> FoundMask:
    """The given mask. Where that is missing, blank or of another shape, our own and its flaw."""
    if (sample.mask or sample.outline) and extraction.masks == "given":
        # A mask that does not fit was reported when the files were checked.
        with suppress(MisfitError):
            if (mask := without_specks(given_mask(sample, pixels))).sum() >= SMALLEST_MASK:
                return mask, None
    mask, flaw = vision.find_specimen(pixels)
    return None if flaw == "empty" else mask, flaw


def given_mask(sample: Sample, pixels: Bytes) -> Bools:
    """Of a sample that has an outline or a mask file, at the size of its `pixels`."""
    if sample.outline and sample.region:
        from harness.data.imaging.outlines import frame_mask  # OpenCV is slow to import

        return frame_mask(sample.region, sample.outline, len(pixels))
    assert sample.mask
    shape = pixels.shape[0], pixels.shape[1]
    photograph = sample.path if sample.pixels is None else None
    mask = read_mask(sample.mask, shape, photograph=photograph, region=sample.region)
    refuse_if_changed(sample, sample.mask)
    return mask


def in_frame(
    sample: Sample, pixels: Bytes, extraction: Extraction, find_mask: FindMask
) -> Prepared:
    """Its `framed` pixels with their mask, before the specimen is cut out."""
    mask = None if extraction.subject == "image" else find_mask(sample, pixels, extraction)[0]
    # Before the turning, so that no background is mixed into the outline.
    if extraction.blank_background and mask is not None:
        pixels = np.where(mask[..., None], pixels, np.uint8(_GREY))
    return Prepared(pixels, mask)


def prepare(sample: Sample, extraction: Extraction) -> Prepared:
    whole = in_frame(sample, framed(sample, extraction), extraction, specimen_mask)
    return _posed(whole, extraction)


def _posed(whole: Prepared, extraction: Extraction) -> Prepared:
    if extraction.subject == "image":
        return whole
    if whole.mask is None:
        return Prepared(whole.pixels, np.ones(whole.pixels.shape[:2], np.bool_))
    turn, margin = extraction.subject == "aligned", max(extraction.patches)
    image = cut_out(whole.pixels, whole.mask, turn=turn, margin=margin)
    if extraction.blank_background:  # again, since the frame's edge is drawn out beyond it
        image.pixels[~np.asarray(image.mask)] = _GREY
    return image


def places_in_frame(places: Floats, whole: Prepared, extraction: Extraction) -> Floats:
    """From 0 to 1 across the box of a prepared specimen, to 0 to 1 across its whole picture."""
    if whole.mask is None:
        return places
    rotation, turned = pose(whole.mask, turn=extraction.subject == "aligned")
    in_box = turned.min(axis=1) + places * np.ptp(turned, axis=1)
    return np.asarray((in_box @ rotation + 0.5) / whole.mask.shape[::-1])


class Preparer:
    """`prepare` through the cache, which keeps a sample's cut-out, and its mask with any flaw.

    A cut-out's margin is the widest patch, so other patches need another cut-out but the same
    mask. Cut-outs are large and can be made again, so they are kept only while there is room.

    Args:
        samples: those that will be asked for in any order. Decoding a dish is slow, so all its
            animals among them are then read together.
    """

    def __init__(
        self, extraction: Extraction, workspace: Workspace, samples: Iterable[Sample] = ()
    ) -> None:
        self._in_dish: dict[Path, list[Sample]] = defaultdict(list)
        for sample in (each for each in samples if each.outline):
            self._in_dish[sample.path].append(sample)
        self._extraction, self._workspace = extraction, workspace
        self._cut_outs, self._masks = workspace.entries(_PREPARED), workspace.entries(_MASKS)
        self._written = 0
        size = [extraction.max_side, extraction.frame]
        self._mask_key: list[Any] = [*size, routine_versions("images")]
        self._key: list[Any] = [*self._mask_key]
        if extraction.subject != "image":
            self._mask_key += [extraction.masks, routine_versions("segmentation")]
            self._key = [*self._mask_key, extraction.subject, max(extraction.patches)]
        if extraction.blank_background:
            self._key.append("blank")

    def __call__(self, sample: Sample) -> Prepared:
        key = digest(self._key, sample.key)
        if not (key in self._cut_outs or self._is_worth_keeping(sample)):
            return _posed(self.frame(sample), self._extraction)

        def packed() -> tuple[Bytes, Bytes | None]:
            image = _posed(self.frame(sample), self._extraction)
            self._written += image.pixels.nbytes
            return image.pixels, _packed(image.mask)

        pixels, mask = self._cut_outs.get(key, packed)
        return Prepared(pixels, _unpacked(mask, pixels))

    def frame(self, sample: Sample) -> Prepared:
        return in_frame(sample, self._framed(sample), self._extraction, self._mask)

    def found_mask(self, sample: Sample) -> FoundMask:
        """In its frame, perhaps with some empty columns more. A cached one needs no image."""
        if not (entry := self._masks.peek(digest(self._mask_key, sample.key))):
            return self._mask(sample, self._framed(sample), self._extraction)
        bits, flaw = entry
        return None if bits is None else np.unpackbits(bits, 1).view(np.bool_), flaw

    def flaws(self, samples: Sequence[Sample]) -> dict[Sample, str]:
        """The flaw of each sample whose cut-out is in doubt. Masks that are not cached are made."""
        if self._extraction.subject == "image":
            return {}
        found = zip(samples, self._workspace.stream(self.found_mask, samples), strict=True)
        return {sample: own for sample, (_, own) in found if own}

    def known_flaws(self, samples: Sequence[Sample]) -> dict[Sample, str]:
        """As `flaws`, but only of the samples whose masks have been made. No image is read."""
        if self._extraction.subject == "image":
            return {}
        cache, keys = self._workspace.cache, [digest(self._mask_key, s.key) for s in samples]
        # One entry for the whole set spares a repeated run from reading an entry for each image.
        if whole := cache.peek(_FLAWS, digest(keys)):
            return {samples[place]: flaw for place, flaw in whole.value}
        made = [entry and entry[1:] for entry in map(self._masks.peek, keys)]
        flaws = [(place, own[0]) for place, own in enumerate(made) if own and own[0]]
        if all(made):
            cache.put(_FLAWS, digest(keys), flaws)
        return {samples[place]: flaw for place, flaw in flaws}

    def _framed(self, sample: Sample) -> Bytes:
        max_side, frame = self._extraction.max_side, self._extraction.frame
        if not (sample.outline and sample.path in self._in_dish):
            return framed(sample, self._extraction)
        entries = self._workspace.entries("frames")
        side = min(filter(None, (max_side, frame)), default=None)

        def key(animal: Sample) -> str:
            return digest(routine_versions("images"), side, animal.digest)

        def unenlarged(animal: Sample) -> Bytes:
            return entries.get(key(animal), lambda: _read(animal, max_side=side))

        if key(sample) not in entries:  # while the dish is decoded, cut out all its animals
            for animal in self._in_dish[sample.path]:
                unenlarged(animal)
        return read_array(unenlarged(sample), max_side=max_side, frame=frame)

    def _mask(self, sample: Sample, pixels: Bytes, extraction: Extraction) -> FoundMask:
        def packed() -> tuple[Bytes | None, str | None]:
            mask, flaw = specimen_mask(sample, pixels, extraction)
            return _packed(mask), flaw

        bits, flaw = self._masks.get(digest(self._mask_key, sample.key), packed)
        return _unpacked(bits, pixels), flaw

    def _is_worth_keeping(self, sample: Sample) -> bool:
        return not self._is_only_decoded(sample) and self._written < self._room

    def _is_only_decoded(self, sample: Sample) -> bool:
        """Then the file itself is quick to read again, and smaller than an entry."""
        settings = self._extraction
        if settings.subject != "image" or settings.frame or sample.region:
            return False
        return not settings.max_side or max(sample.size) <= settings.max_side

    @cached_property
    def _room(self) -> float:
        return self._workspace.cache.room_for(_PREPARED) / self._workspace.timer.peers


def cutting_out(recipes: Iterable[Recipe]) -> list[Extraction]:
    """The settings of these recipes that cut the specimen out, once for each set of masks."""
    cutting = (each.extraction for each in recipes if each.extraction.subject != "image")
    return list({(each.max_side, each.frame, each.masks): each for each in cutting}.values())


def cut_out_problems(flaws: Mapping[Sample, str], *, can_preview: bool = True) -> list[Problem]:
    """One for each kind of flaw. `can_preview` if `harness data preview` can draw the samples."""
    problems = []
    for flaw, (_, message, remedy) in FLAWS.items():
        if files := sorted({sample.path for sample, own in flaws.items() if own == flaw}):
            if can_preview:
                remedy = f"`harness data preview` shows these first. {remedy}"
            problems.append(Problem("doubtful cut-out", message, remedy, files))
    return problems


def _packed(mask: Bools | None) -> Bytes | None:
    return None if mask is None else np.packbits(mask, axis=1)


def _unpacked(bits: Bytes | None, pixels: Bytes) -> Bools | None:
    return None if bits is None else np.unpackbits(bits, 1, pixels.shape[1]).view(np.bool_)
