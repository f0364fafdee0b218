"""From an image file to the pixels that a protocol asks for."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from harness._utils.errors import FileError, HarnessWarning
from harness.arrays import Bools, Bytes
from harness.contracts.extraction import Extraction
from harness.data.decoding import read_image, read_mask
from harness.data.fingerprints import content_digest
from harness.features.files import ImageFile
from harness.vision.segmentation import segment
from harness.vision.specimens import Prepared, cut_out, without_specks

_MIN_MASK_PIXELS = 16


def specimen_mask(file: ImageFile, pixels: Bytes, extraction: Extraction) -> Bools | None:
    """The given mask. Where that is missing or blank, our own."""
    if file.mask_path and extraction.masks == "given":
        mask = without_specks(read_mask(Path(file.mask_path), (pixels.shape[0], pixels.shape[1])))
        refuse_if_changed(file.mask_path, file.mask_digest)
        if mask[np.ix_([0, -1], [0, -1])].all() and not mask.all():
            message = "Some masks are bright in all four corners. The bright part is the specimen."
            warnings.warn(message, HarnessWarning, stacklevel=1)
        if mask.sum() >= _MIN_MASK_PIXELS:
            return mask
    mask = segment(pixels)
    return mask if mask.sum() >= _MIN_MASK_PIXELS else None


def prepare(
    file: ImageFile,
    extraction: Extraction,
    find_mask: Callable[[ImageFile, Bytes, Extraction], Bools | None] = specimen_mask,
) -> Prepared:
    pixels = read_image(Path(file.path), max_side=extraction.max_side, frame=extraction.frame)
    refuse_if_changed(file.path, file.digest)
    if extraction.subject == "image":
        return Prepared(pixels)
    mask = find_mask(file, pixels, extraction)
    if mask is None:
        message = f"No specimen stands out in {file.path}, so the whole image is used."
        warnings.warn(message, HarnessWarning, stacklevel=1)
        return Prepared(pixels, np.ones(pixels.shape[:2], np.bool_))
    return cut_out(
        pixels, mask, turn=extraction.subject == "aligned", margin=max(extraction.patches)
    )


def refuse_if_changed(path: str, expected: str | None) -> None:
    """Otherwise the new content would be cached under the old content's key."""
    if not (expected or "").startswith(content_digest(Path(path))):
        raise FileError(f"{path} changed while the run was going. Run the command again.")
