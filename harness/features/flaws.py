"""Which images have a doubtful cut-out. The answer is kept with each mask in the cache."""

from collections.abc import Sequence
from pathlib import Path

from harness.digests import digest
from harness.features.files import ImageFile
from harness.features.preparer import Preparer
from harness.methods.extraction import Extraction
from harness.methods.workspace import Workspace
from harness.parallel import thread_map

_FLAWS = "flaws"


def find_flaws(files: Sequence[ImageFile], extraction: Extraction, threads: int) -> dict[Path, str]:
    """The flaw of each file whose cut-out is in doubt. Masks that are not cached are made."""
    if extraction.subject == "image":
        return {}
    flaws = thread_map(Preparer(extraction, Workspace()).flaw, files, threads)
    return {Path(file.path): flaw for file, flaw in zip(files, flaws, strict=True) if flaw}


def known_flaws(files: Sequence[ImageFile], extraction: Extraction) -> dict[Path, str]:
    """As `find_flaws`, but only of the files whose masks have been made. No image is read."""
    if extraction.subject == "image":
        return {}
    workspace = Workspace()
    preparer, cache = Preparer(extraction, workspace), workspace.cache
    # One entry for the whole set spares a repeated run from reading an entry for each image.
    key = digest([preparer.mask_key(file) for file in files])
    if whole := cache.peek(_FLAWS, key):
        flaws = whole.value
    else:
        made = [preparer.cached_mask(file) for file in files]
        flaws = [(place, own.flaw) for place, own in enumerate(made) if own and own.flaw]
        if all(made):
            cache.put(_FLAWS, key, flaws)
    return {Path(files[place].path): flaw for place, flaw in flaws}
