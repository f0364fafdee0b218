"""Reading a batch's photographs as a model's training images were read."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness.data.contents import fingerprint
from harness.data.imaging.masks import with_fits
from harness.data.imaging.reading import read_image, reading_doubts
from harness.data.imaging.scales import scale_summary, with_scales
from harness.errors import Problem, UnreadableError
from harness.features.sources import ImageFile
from harness.methods.samples import Fingerprint, Levels
from harness.models.batch import Photo
from harness.models.model import Model
from harness.parallel import thread_map


def open_photos(
    photos: Sequence[Photo], model: Model, root: Path, bit_depth: int | None, threads: int
) -> tuple[list[ImageFile | str], dict[Photo, list[str]]]:
    """Read every photograph and mask once, and warn of what is doubtful about them.

    Args:
        photos: the batch.
        model: its scales hold for the images of more than 8 bits.
        root: the folder that warnings name files from.
        bit_depth: the bits in use, if the user has said. It overrides the model's scales.
        threads: how many files are read at once.

    Returns:
        For each photograph, its file or why it cannot be used. And for those whose reading is
        doubtful, the kinds of doubt.
    """
    found = list(thread_map(_fingerprints, photos, threads))
    contents = {path: own[path] for own in found if not isinstance(own, str) for path in own}
    contents = with_fits(contents, [(photo.path, photo.mask) for photo in photos if photo.mask])
    known = {name: Levels(*levels) for name, levels in model.training.get("scales", {}).items()}
    contents = with_scales(contents, known, bit_depth)
    doubts = list(reading_doubts(contents))
    for doubt in [*doubts, *_unlike_training(contents, model, bit_depth)]:
        doubt.report(root)

    def file(place: int) -> ImageFile | str:
        own = found[place]
        return own if isinstance(own, str) else _usable(photos[place], contents)

    kinds: dict[Photo, list[str]] = {}
    for doubt in doubts:
        paths = set(doubt.files)
        for photo in photos:
            if photo.path in paths or photo.mask in paths:
                kinds.setdefault(photo, []).append(doubt.kind)
    return list(thread_map(file, range(len(photos)), threads)), kinds


def _fingerprints(photo: Photo) -> dict[Path, Fingerprint] | str:
    if photo.fault:
        return photo.fault
    try:
        found = {photo.path: fingerprint(photo.path)}
        if photo.mask and photo.mask != photo.path:
            found[photo.mask] = fingerprint(photo.mask, is_mask=True, decode=True)
    except UnreadableError as error:
        return str(error)
    return found


def _usable(photo: Photo, contents: dict[Path, Fingerprint]) -> ImageFile | str:
    own = contents[photo.path]
    try:
        if np.ptp(read_image(photo.path, max_side=256, levels=own.levels), axis=(0, 1)).max() < 3:
            return "The image is of one colour."
    except UnreadableError as error:
        return str(error)
    mask = str(photo.mask) if photo.mask else None
    mask_digest = contents[photo.mask].digest if photo.mask else None
    return ImageFile(str(photo.path), own.digest, mask, mask_digest, levels=own.levels)


def _unlike_training(
    contents: dict[Path, Fingerprint], model: Model, bit_depth: int | None
) -> list[Problem]:
    doubts, name, recorded = [], model.path.name, model.training.get("scales")
    new = {p: each for p, each in contents.items() if each.scale not in ("", *(recorded or ()))}
    if new and bit_depth is None:
        message = (
            f"{name} records no scale for some of these images, so one was decided for this "
            f"batch alone. {scale_summary(new)}."
        )
        remedy = "Train it on such images, or give --bit-depth, to read every batch alike."
        doubts.append(Problem("no scale", message, remedy, sorted(new)))
    return doubts
