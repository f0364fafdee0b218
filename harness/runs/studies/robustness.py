"""The score on altered test images, with the training images left as they are."""

import io
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from harness.arrays import Ints
from harness.data.contents import check_samples, read_sample
from harness.data.loading import Benchmark
from harness.errors import HarnessError
from harness.features.preparing import given_mask
from harness.methods.samples import Fold, Sample, Samples
from harness.methods.workspace import Workspace
from harness.parallel import core_count, thread_map
from harness.runs.studies.bench import Bench, Finding, Findings, dots, scored
from harness.stats.uncertainty import difference_interval
from harness.store.records import Run, tally


class _Alteration(NamedTuple):
    """A way to make a photograph worse. `moves_pixels` if its mask must be altered too."""

    description: str
    apply: Callable[[Image.Image], Image.Image]
    moves_pixels: bool = False


def _compressed(image: Image.Image) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=15)
    return Image.open(file)


def _shrunk(image: Image.Image) -> Image.Image:
    half = max(1, image.width // 2), max(1, image.height // 2)
    return image.resize(half, Image.Resampling.BOX)


_ALTERATIONS = {
    "blurred": _Alteration(
        "by a Gaussian whose deviation is 1% of the long side",
        lambda image: image.filter(ImageFilter.GaussianBlur(max(image.size) / 100)),
    ),
    "darkened": _Alteration("to half of each value", lambda image: image.point(lambda v: v // 2)),
    "turned": _Alteration(
        "by 90 degrees", lambda image: image.transpose(Image.Transpose.ROTATE_90), True
    ),
    "shrunk": _Alteration("to half the width and height", _shrunk, True),
    "compressed": _Alteration("as a JPEG file of quality 15", _compressed),
}


def robustness_study(bench: Bench) -> Findings:
    benchmark = bench.benchmark
    if not all(benchmark.samples.long_sides):
        raise HarnessError(f"{benchmark.dataset} has descriptors and no images to alter.")
    clean, side = bench.run(), _longest_side(bench)
    rows: list[Finding] = [_row(bench, "clean", run, {}) for run in clean]
    for name in _ALTERATIONS:
        with tempfile.TemporaryDirectory(prefix=f"{name}-") as folder:
            altered, origins = _altered(benchmark, name, Path(folder), side, bench.resources.jobs)
            runs = bench.run(altered)
        for before, after in zip(clean, runs, strict=True):
            rows.append(_row(bench, name, after, _change(before, after, origins)))
    rows.sort(key=lambda row: row["method"])
    ways = "; ".join(f"{name} {each.description}" for name, each in _ALTERATIONS.items())
    notes = [
        f"Only the test images are altered: {ways}.",
        "The difference is from the clean images, with a paired 95% interval over specimens.",
    ]
    tables = {"Robustness": rows}
    return Findings(tables, lambda f: dots(f.subplots(), rows, "test images", "method"), notes)


def _longest_side(bench: Bench) -> int | None:
    """That any run reads. Smaller copies would add a loss of detail to each alteration."""
    recipes = (each for own in bench.plan().recipes.values() for each in own[0].family())
    sides = [each.extraction.frame or each.extraction.max_side or 0 for each in recipes]
    return max(sides) if all(sides) else None


def _row(bench: Bench, name: str, run: Run, change: dict[str, float]) -> Finding:
    unknown = dict.fromkeys(("difference", "ci_low", "ci_high"))
    return {"method": bench.label(run), "test images": name, **scored(run), **unknown, **change}


def _altered(
    whole: Benchmark, name: str, folder: Path, side: int | None, jobs: int | None
) -> tuple[Benchmark, Ints]:
    """With altered copies for its test images; and for each of its samples, the row in `whole`."""
    items, tested = whole.samples.items, np.unique(np.concatenate([f.test for f in whole.folds]))
    written = thread_map(
        lambda row: _copy(whole, row, name, folder, side), tested, core_count(jobs)
    )
    checked = check_samples(list(written), folder, Workspace(), decode=False)
    checked.refuse_unreadable()
    copies = dict(zip(tested.tolist(), checked.samples, strict=True))
    samples = Samples([*items, *copies.values()])
    place = {each: row for row, each in enumerate(samples.items)}
    folds = [
        Fold(
            np.sort([place[items[row]] for row in fold.train]),
            np.sort([place[copies[row]] for row in fold.test]),
        )
        for fold in whole.folds
    ]
    origin = {each: row for row, each in [*enumerate(items), *copies.items()]}
    both = replace(whole, samples=samples, derived_options={"study": "robustness"})
    origins = np.array([origin[each] for each in samples.items])
    return both.derived(range(len(samples)), lambda _: folds), origins


def _copy(whole: Benchmark, row: int, name: str, folder: Path, side: int | None) -> Sample:
    """Its specimen is renamed, which keeps the training images' order, and so the fitted method."""
    sample, alteration = whole.samples.items[row], _ALTERATIONS[name]
    pixels = read_sample(sample, max_side=side)
    path, mask = folder / f"{row}.png", sample.mask
    alteration.apply(Image.fromarray(pixels)).save(path, compress_level=1)
    if sample.mask or sample.outline:
        marked = given_mask(sample, pixels)
        drawn, mask = Image.fromarray(marked).convert("L"), folder / f"{row}-mask.png"
        drawn = alteration.apply(drawn) if alteration.moves_pixels else drawn
        drawn.point(lambda value: 255 * (value > 127)).save(mask)
    specimen = sample.specimen and f"{sample.specimen} ({name})"
    return Sample(path, sample.label, specimen, mask)


def _change(before: Run, after: Run, origins: Ints) -> dict[str, float]:
    if not before.status == after.status == "complete":
        return {}
    folds = [
        replace(fold, predicted=fold.predicted[np.argsort(origins[roles["test"]])])
        for fold, roles in zip(after.folds, after.board.folds, strict=True)
    ]
    counted = tally([before, replace(before, folds=folds)])
    differences = counted.earned[1] - counted.earned[0]
    low, high = difference_interval(differences, counted.possible)
    return {"difference": float(differences.sum()), "ci_low": low, "ci_high": high}
