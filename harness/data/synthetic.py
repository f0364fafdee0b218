"""Writing a synthetic specimen dataset in STONEFLY9's layout."""

import json
import os
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from harness import locations
from harness.errors import HarnessError
from harness.output import atomic_folder, is_occupied
from harness.parallel import thread_map

MARKER = "SYNTHETIC.json"
GENERATOR_VERSION = 2
_JPEG_COMMENT = b"harness synthetic image"
_FOLDS = 3


def write_synthetic(
    folder: Path | str,
    *,
    taxa: int = 6,
    specimens: int = 90,
    images: int = 270,
    size: tuple[int, int] = (320, 240),
    seed: int = 0,
) -> Path:
    """Draw larvae, and write their images, their masks and a `taxonomy.csv`.

    Args:
        folder: a new or an empty folder. It appears only once it is complete.
        taxa: the number of classes.
        specimens, images: totals over all the classes.
        size: each image's width and height.
        seed: the same arguments give the same pictures.

    Returns:
        The folder, as an absolute path.
    """
    target = Path(folder).expanduser().absolute()
    _check_request(target, taxa, specimens, images, size, seed)
    from harness.data import larvae  # OpenCV is slow to import

    kinds = [larvae.make_taxon(number, seed) for number in range(taxa)]

    def write_specimen(root: Path, number: int) -> None:
        taxon, rank = kinds[number % taxa], number // taxa
        random = np.random.default_rng([seed, 3, number])
        skin, length = larvae.draw_specimen(taxon, random), random.uniform(0.65, 0.85)
        fold = f"set{rank % _FOLDS}"
        photos, masks = (
            root / "images" / taxon.name / fold,
            root / "segmentation" / fold / taxon.name,
        )
        for place in (photos, masks):
            place.mkdir(parents=True, exist_ok=True)
        for view in range(images // specimens + (number < images % specimens)):
            pixels, mask = larvae.photograph(skin, length, size, random)
            stem = f"{taxon.name.title()}_{rank + 1}-specimen-i{view + 1:03}-s000"
            Image.fromarray(pixels).save(photos / f"{stem}.jpg", quality=90, comment=_JPEG_COMMENT)
            Image.fromarray(mask).save(masks / f"{stem}.seg.png")

    taxonomy = ["label,family,order", *(f"{t.name},{t.family},{t.order}" for t in kinds)]
    totals = {"taxa": taxa, "specimens": specimens, "images": images}
    recipe = {"generator": GENERATOR_VERSION, "seed": seed, **totals, "size": size}
    remedy = "Choose a folder that you can write to."
    locations.make_folder(target.parent, remedy)
    try:
        with atomic_folder(target) as staged:
            threads = min(4, os.cpu_count() or 1)
            list(thread_map(partial(write_specimen, staged), range(specimens), threads))
            (staged / "taxonomy.csv").write_text("\n".join(taxonomy) + "\n", encoding="utf-8")
            (staged / MARKER).write_text(json.dumps(recipe) + "\n", encoding="utf-8")
    except OSError as error:
        raise HarnessError(f"Cannot write to {target}: {error.strerror}. {remedy}") from error
    return target


def is_synthetic(image: Path) -> bool:
    """Whether an image has the generator's mark, which survives copying it elsewhere."""
    try:
        with image.open("rb") as file:
            return _JPEG_COMMENT in file.read(128)
    except OSError:
        return False  # fingerprinting reports it


def _check_request(
    target: Path, taxa: int, specimens: int, images: int, size: tuple[int, int], seed: int
) -> None:
    if taxa < 2 or seed < 0:
        raise HarnessError("--taxa must be at least 2, and --seed at least 0.")
    if specimens < 2 * taxa or images < specimens:
        raise HarnessError(
            f"--specimens and --images are totals. {taxa} taxa need at least {2 * taxa} specimens, "
            f"and each specimen an image; you asked for {specimens} specimens and {images} images."
        )
    if not all(32 <= side <= 8192 for side in size):
        raise HarnessError("Each side of --size must be from 32 to 8192 pixels.")
    if is_occupied(target):
        raise HarnessError(f"{target} already holds files. Name a new or an empty folder.")
