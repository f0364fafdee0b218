"""From an image file to the pixels that a protocol asks for."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from harness import vision
from harness.arrays import Bools, Bytes
from harness.data.fingerprints import content_digest
from harness.data.imaging.masks import MisfitError, read_mask
from harness.data.imaging.reading import read_image
from harness.errors import FileError
from harness.features.files import ImageFile
from harness.methods.extraction import Extraction
from harness.vision.prepared import Prepared
from harness.vision.specimens import SMALLEST_MASK, Flaw, cut_out, without_specks

_BLANK = 128
FoundMask = tuple[Bools | None, Flaw | None]
"""A mask, or None where nothing stands out, and the reason to doubt it."""


def framed(file: ImageFile, extraction: Extraction) -> Bytes:
    """The whole image, at the protocol's size and on its dataset's scale."""
    return read_image(
        Path(file.path), max_side=extraction.max_side, frame=extraction.frame, levels=file.levels
    )


def specimen_mask(file: ImageFile, pixels: Bytes, extraction: Extraction) -> FoundMask:
    """The given mask. Where that is missing, blank or of another shape, our own and its flaw."""
    if file.mask_path and extraction.masks == "given":
        shape = pixels.shape[0], pixels.shape[1]
        # A mask that does not fit was reported when the files were fingerprinted.
        with suppress(MisfitError):
            given = read_mask(Path(file.mask_path), shape, photograph=Path(file.path))
            refuse_if_changed(file.mask_path, file.mask_digest)
            if (mask := without_specks(given)).sum() >= SMALLEST_MASK:
                return mask, None
    mask, flaw = vision.find_specimen(pixels)
    return None if flaw == "empty" else mask, flaw


def prepare(
    file: ImageFile,
    extraction: Extraction,
    find_mask: Callable[[ImageFile, Bytes, Extraction], FoundMask] = specimen_mask,
) -> Prepared:
    pixels = framed(file, extraction)
    refuse_if_changed(file.path, file.digest)
    if extraction.subject == "image":
        return Prepared(pixels)
    mask, _ = find_mask(file, pixels, extraction)
    if mask is None:
        return Prepared(pixels, np.ones(pixels.shape[:2], np.bool_))
    margin = max(extraction.patches)
    if extraction.blank_background:  # first, so that turning mixes no background into the outline
        pixels = np.where(mask[..., None], pixels, np.uint8(_BLANK))
    image = cut_out(pixels, mask, turn=extraction.subject == "aligned", margin=margin)
    if extraction.blank_background:  # and again, since the frame's edge is drawn out beyond it
        image.pixels[~np.asarray(image.mask)] = _BLANK
    return image


def refuse_if_changed(path: str, expected: str | None) -> None:
    """Stop if a file has changed, or its new content would be cached under the old key."""
    if not (expected or "").startswith(content_digest(Path(path))):
        raise FileError(f"{path} changed while the run was going. Run the command again.")
