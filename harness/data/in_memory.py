"""Images that are given as arrays or in a DataFrame.

A model reads them where they are. A dataset's are written as files, which is what workers read.
"""

import csv
import hashlib
import io
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from harness import locations
from harness.arrays import Bytes
from harness.data.loading import Benchmark, load_benchmark
from harness.data.specimen_rules import suggest_rules
from harness.data.tables import PATH_HEADINGS, find_column
from harness.digests import digest
from harness.errors import HarnessError
from harness.methods.samples import Sample
from harness.output import atomic_write
from harness.text import some


def dataset_from_arrays(
    images: Iterable[Any],
    labels: Iterable[Any],
    specimens: Iterable[Any] | None = None,
    *,
    masks: Iterable[Any] | None = None,
    name: str = "arrays",
    **loading: Any,
) -> Benchmark:
    """Make a dataset that `evaluate`, `train` and `study` accept.

    Args:
        images: each one's grey or RGB array, of bytes or of floats from 0 to 1, or its path.
        labels: each image's class.
        specimens: the same value for all views of one specimen. Without them, each image is a
            specimen. Paths that suggest otherwise are refused, unless `specimen` gives a rule.
        masks: each image's boolean array, true on the specimen, or its path, or None.
        name: the board's.
        loading: the options of `load_benchmark`, such as `protocol`.

    Returns:
        The samples and their folds.

    Examples:
        >>> images = np.random.default_rng(0).integers(0, 256, (12, 64, 64, 3), np.uint8)
        >>> labels, specimens = ["a"] * 6 + ["b"] * 6, np.arange(12) // 2
        >>> harness.dataset_from_arrays(images, labels, specimens).samples.n_specimens
        6
    """
    paths = image_paths(images)
    columns: dict[str, Sequence[Any]] = {"path": paths, "label": _names(labels, "label")}
    columns["split"] = ["train"] * len(paths)  # the files' folders are no given split
    if specimens is None:
        specimens = [f"image {n}" for n in range(len(paths))]
        pairs = zip(paths, map(str, columns["label"]), strict=False)
        files = [(path, label) for path, label in pairs if not _is_array(path)]
        if files and not loading.get("specimen") and (rules := suggest_rules(files)):
            raise HarnessError(
                "Some of these files may be views of one specimen. Give the specimens, or a rule "
                f"as specimen=, or specimen='image' if no specimen has two images.{rules}"
            )
    columns["specimen"] = _names(specimens, "specimen")
    if masks is not None:
        columns["mask"] = list(map(_mask_path, masks))
    return _loaded(columns, name, loading)


def dataset_from_frame(frame: Any, *, name: str = "frame", **loading: Any) -> Benchmark:
    """Make a dataset from a DataFrame that has the columns of a manifest.

    Args:
        frame: with `path` or `image`, `label` and `specimen`, and perhaps `mask`, `fold` and
            others. Images and masks may be arrays, or paths from the current folder.
        name: the board's.
        loading: the options of `load_benchmark`, such as `group_by` or `label_column`.

    Returns:
        The samples and their folds, which `evaluate`, `train` and `study` accept.
    """
    names = list(map(str, frame.columns))
    known = frame.astype(object).where(frame.notna(), None)
    columns: dict[str, Sequence[Any]] = {n: known.iloc[:, i].tolist() for i, n in enumerate(names)}
    if (place := find_column(names, PATH_HEADINGS)) is None:
        raise HarnessError(f"The frame needs a column path or image. It has: {some(names, 12)}.")
    columns[names[place]] = image_paths(columns[names[place]])
    if (place := find_column(names, ["mask"])) is not None:
        columns[names[place]] = list(map(_mask_path, columns[names[place]]))
    return _loaded(columns, name, loading)


def as_samples(images: Any) -> list[Sample]:
    """From one image or several: arrays, paths or `Sample`s. Each is a specimen, unless named."""
    is_array = isinstance(images, np.ndarray) and images.dtype.kind in "fbui"
    is_one_array = is_array and (images.ndim == 2 or images.shape[2:] in ((1,), (3,), (4,)))
    if is_one_array or isinstance(images, str | os.PathLike | Image.Image | Sample):
        images = [images]
    return [_as_sample(image, number) for number, image in enumerate(images)]


def _as_sample(image: Any, number: int) -> Sample:
    name = f"image {number}"
    if isinstance(image, str | os.PathLike):
        image = Sample(Path(image))
    elif not isinstance(image, Sample):
        image = Sample(Path(name), pixels=image)
    mask = image.mask and image.mask.expanduser().absolute()
    sample: Sample = replace(image, specimen=image.specimen or name, mask=mask)
    if sample.pixels is None:
        return replace(sample, path=sample.path.expanduser().absolute())
    return replace(sample, path=Path(name), pixels=_as_bytes(sample.pixels, number))


def image_paths(images: Iterable[Any]) -> list[Path]:
    """An array is written once, under its digest. Equal arrays get a file each."""
    paths, copies = [], Counter[str]()
    for number, image in enumerate(images):
        if isinstance(image, str | os.PathLike):
            paths.append(Path(image).expanduser().absolute())
            continue
        pixels = _as_bytes(image, number)
        copies[key := _digest_of(pixels)] += 1
        paths.append(_written(pixels, f"{key}-{copies[key]}"))
    return paths


def _names(values: Iterable[Any], kind: str) -> list[Any]:
    listed = list(values)
    for number, value in enumerate(listed):
        if value is None or np.ndim(value) or str(value) in ("nan", "<NA>"):
            raise HarnessError(f"Image {number} has the {kind} {value}. Give one name or number.")
    return listed


def _as_bytes(image: Any, number: int) -> Bytes:
    if isinstance(image, Image.Image):  # as an array, a palette or CMYK would be misread
        image = ImageOps.exif_transpose(image)
        if image.mode not in ("L", "RGB", "F") and not image.mode.startswith("I"):
            image = image.convert("RGBA")
    values = np.asarray(image)
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if values.ndim not in (2, 3) or values.shape[2:] not in ((), (3,), (4,)) or not values.size:
        raise HarnessError(
            f"Image {number} has the shape {values.shape}. Give (height, width) or "
            "(height, width, 3), or a path."
        )
    white = {"f": 1, "b": 1, "u": 255, "i": 255}.get(values.dtype.kind)
    if white is None or not 0 <= values.min() <= values.max() <= white:
        raise HarnessError(
            f"Image {number} has values of type {values.dtype} that are out of range. Give whole "
            "numbers from 0 to 255, or floats from 0 to 1."
        )
    return np.asarray(np.rint(values * 255.0) if white == 1 else values).astype(np.uint8)


def _mask_path(mask: Any) -> Path | None:
    if mask is None or isinstance(mask, str | os.PathLike):
        return Path(mask).expanduser().absolute() if mask else None
    pixels = _as_bytes(np.asarray(mask) != 0, 0)
    return _written(pixels, f"{_digest_of(pixels)}-mask")


def _digest_of(pixels: Bytes) -> str:
    return digest(pixels.shape, hashlib.sha256(pixels.tobytes()).hexdigest())[:24]


def _written(pixels: Bytes, stem: str) -> Path:
    path = locations.make_folder(locations.home() / "arrays" / stem[:2]) / f"{stem}.png"
    if not path.is_file():
        with atomic_write(path) as file:
            Image.fromarray(pixels).save(file, "PNG")
    return path


def _is_array(path: Path) -> bool:
    return path.is_relative_to(locations.home() / "arrays")


def _loaded(
    columns: Mapping[str, Sequence[Any]], name: str, loading: Mapping[str, Any]
) -> Benchmark:
    if len({len(own) for own in columns.values()}) > 1:
        lengths = ", ".join(f"{len(own)} {key}s" for key, own in columns.items() if key != "split")
        raise HarnessError(f"There are {lengths.replace('paths', 'images')}. Give as many of each.")
    if not name or set(name) & set("/\\"):
        raise HarnessError(f"{name!r} cannot name a dataset. Give a word with no slash.")
    if loading.get("encoding"):
        raise HarnessError("Arrays and frames hold no text to decode. Leave out encoding=.")
    files = (v for own in columns.values() for v in own if isinstance(v, Path))
    if _is_array(next(files, Path())) and loading.get("specimen") not in (None, "image"):
        raise HarnessError("Arrays have no file names. Give the specimens in place of specimen=.")
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*columns.values(), strict=True)])
    folder = locations.make_folder(locations.home() / "arrays" / digest(text.getvalue())[:24])
    with atomic_write(folder / f"{name}.csv") as file:
        file.write(text.getvalue().encode())
    return load_benchmark(folder / f"{name}.csv", **loading)
