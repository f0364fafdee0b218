"""Prepared images through the cache, so that each is decoded, segmented and turned once."""

import shutil
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness import locations
from harness.arrays import Bools, Bytes
from harness.data.imaging.reading import image_size
from harness.digests import digest, routine_versions
from harness.features.files import ImageFile
from harness.features.preparing import FoundMask, framed, prepare, refuse_if_changed, specimen_mask
from harness.methods.extraction import Extraction
from harness.methods.workspace import Workspace
from harness.state.cache import size_cap
from harness.vision.prepared import Prepared
from harness.vision.specimens import Flaw

_PREPARED, _MASKS = "prepared", "masks"
_RESERVED_BYTES = 1e9


class MaskEntry(NamedTuple):
    bits: Bytes | None
    flaw: Flaw | None


class Preparer:
    """Keeps two entries for an image: the cut-out, and its mask with any doubt about that.

    A cut-out's margin is the widest patch, so other patches need another cut-out but the same
    mask. Cut-outs are large and can be made again, so they are kept only while there is room.
    """

    def __init__(self, extraction: Extraction, workspace: Workspace) -> None:
        self._extraction, self._workspace = extraction, workspace
        self._cut_outs, self._masks = workspace.entries(_PREPARED), workspace.entries(_MASKS)
        self._written = 0
        self._mask_key: list[Any] = [
            extraction.max_side,
            extraction.frame,
            routine_versions("images"),
        ]
        self._key: list[Any] = [*self._mask_key]
        if extraction.subject != "image":
            self._mask_key += [extraction.masks, routine_versions("segmentation")]
            self._key = [*self._mask_key, extraction.subject, max(extraction.patches)]
        if extraction.blank_background:
            self._key.append("blank")

    def __call__(self, file: ImageFile) -> Prepared:
        key = _file_key(self._key, file)
        if not (key in self._cut_outs or self._is_worth_keeping(file)):
            return self._prepare(file)

        def packed() -> tuple[Bytes, Bytes | None]:
            image = self._prepare(file)
            self._written += image.pixels.nbytes
            return image.pixels, _packed(image.mask)

        pixels, mask = self._cut_outs.get(key, packed)
        return Prepared(pixels, _unpacked(mask, pixels))

    def flaw(self, file: ImageFile) -> Flaw | None:
        """Why the image's cut-out is in doubt. The image is read only if its mask is not cached."""
        if entry := self.cached_mask(file):
            return entry.flaw
        pixels = framed(file, self._extraction)
        refuse_if_changed(file.path, file.digest)
        return self._mask(file, pixels, self._extraction)[1]

    def cached_mask(self, file: ImageFile) -> MaskEntry | None:
        entry = self._masks.peek(self.mask_key(file))
        return None if entry is None else MaskEntry(*entry)

    def mask_key(self, file: ImageFile) -> str:
        return _file_key(self._mask_key, file)

    def _prepare(self, file: ImageFile) -> Prepared:
        return prepare(file, self._extraction, self._mask)

    def _mask(self, file: ImageFile, pixels: Bytes, extraction: Extraction) -> FoundMask:
        def packed() -> tuple[Bytes | None, Flaw | None]:
            mask, flaw = specimen_mask(file, pixels, extraction)
            return _packed(mask), flaw

        bits, flaw = self._masks.get(self.mask_key(file), packed)
        return _unpacked(bits, pixels), flaw

    def _is_worth_keeping(self, file: ImageFile) -> bool:
        return not self._is_only_decoded(file) and self._written < self._room

    def _is_only_decoded(self, file: ImageFile) -> bool:
        """Then the file itself is quick to read again, and smaller than an entry."""
        settings = self._extraction
        if settings.subject != "image" or settings.frame:
            return False
        return not settings.max_side or max(image_size(Path(file.path))) <= settings.max_side

    @cached_property
    def _room(self) -> float:
        """Cut-outs may fill half of the cache's cap, and a tenth of the disk that is to spare."""
        cache = self._workspace.cache
        held = sum(each.bytes for each in cache.usage() if each.stage == _PREPARED)
        free = shutil.disk_usage(locations.make_folder(cache.folder)).free
        return min(size_cap() / 2 - held, (free - _RESERVED_BYTES) / 10)


def _file_key(settings: object, file: ImageFile) -> str:
    return digest(settings, file.digest, file.mask_digest)


def _packed(mask: Bools | None) -> Bytes | None:
    return None if mask is None else np.packbits(mask, axis=1)


def _unpacked(bits: Bytes | None, pixels: Bytes) -> Bools | None:
    return None if bits is None else np.unpackbits(bits, 1, pixels.shape[1]).view(np.bool_)
