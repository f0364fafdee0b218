"""How each mask lies on its photograph."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.data.imaging.masks import same_shape, turn_to_fit
from harness.data.imaging.picture import ON_ITS_SIDE
from harness.methods.samples import Fingerprint


def with_fits(
    contents: Mapping[Path, Fingerprint], pairs: Iterable[tuple[Path, Path]]
) -> dict[Path, Fingerprint]:
    """The fingerprints, with the doubts about how the mask of each (photograph, mask) lies."""
    fitted = dict(contents)
    for photo_path, path in pairs:
        photo, mask = contents.get(photo_path), contents.get(path)
        if not (photo and mask and photo.width):
            continue
        size, photo_size = (mask.width, mask.height), (photo.width, photo.height)
        turn = turn_to_fit(size, photo_size, photo.orientation)
        if turn is None:
            sizes = f"{mask.width}x{mask.height} for {photo.width}x{photo.height}"
            fitted[path] = mask._replace(doubts=(("mask does not fit", sizes),))
        elif turn == 1 and _fits_either_way(mask, photo):
            fitted[path] = mask._replace(doubts=(*mask.doubts, ("mask either way", "")))
    return fitted


def _fits_either_way(mask: Fingerprint, photo: Fingerprint) -> bool:
    """Whether the photograph's tag turns it without changing its shape, and the mask has none."""
    if photo.orientation == 1 or mask.orientation != 1:
        return False
    is_square = same_shape((photo.width, photo.height), (photo.height, photo.width))
    return is_square or photo.orientation not in ON_ITS_SIDE
