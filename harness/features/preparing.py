"""From an image file to the pixels that a protocol asks for."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from harness._utils.errors import FileError, HarnessWarning
from harness.arrays import Bools, Bytes
from harness.contracts.extraction import Extraction
from harness.data.decoding import MisfitError, read_image, read_mask
from harness.data.fingerprints import content_digest
from harness.features.files import ImageFile
from harness.vision.segmentation import segment
from harness.vision.specimens import Prepared, cut_out, without_specks

_MIN_MASK_PIXELS = 16


def framed(file: ImageFile, extraction: Extraction) -> Bytes:
    """The whole image, at the protocol's size and on its dataset's scale."""
    return read_image(
        Path(file.path), max_side=extraction.max_side, frame=extraction.frame, levels=file.levels
    )


def specimen_mask(file: ImageFile, pixels: Bytes, extraction: Extraction) -> Bools | None:
    """The given mask. Where that is missing, blank or of another shape, our own."""
    if file.mask_path and extraction.masks == "given":
        shape = pixels.shape[0], pixels.shape[1]
        with suppress(MisfitError):  # which was reported when the files were fingerprinted
            given = read_mask(Path(file.mask_path), shape, photograph=Path(file.path))
            refuse_if_changed(file.mask_path, file.mask_digest)
            if (mask := without_specks(given)).sum() >= _MIN_MASK_PIXELS:
                return mask
    mask = segment(pixels)
    return mask if mask.sum() >= _MIN_MASK_PIXELS else None


def prepare(
    file: ImageFile,
    extraction: Extraction,
    find_mask: Callable[[ImageFile, Bytes, Extraction], Bools | None] = specimen_mask,
) -> Prepared:
    pixels = framed(file, extraction)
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
