"""Adding reviewed specimens to a training set."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from harness.data.contents import check_samples
from harness.data.copies import find_copies
from harness.data.decisions import PICTURE_ID, picture_id
from harness.data.dishes import SMALLEST_FRAME, copied_dishes
from harness.data.folds import GroupFolds, SpecimenFolds
from harness.data.imaging.scales import scales_of
from harness.data.inputs import input_kinds
from harness.data.loading import Benchmark
from harness.data.manifest import load_manifest
from harness.data.spellings import similar_labels
from harness.errors import HarnessError, Problem
from harness.methods.dataset import Reading
from harness.methods.samples import Outline, Sample, Samples
from harness.methods.workspace import Workspace
from harness.spreadsheets import as_typed
from harness.text import some

OUTLINE = "animal outline"
_MOST_FRAMED = 12  # the side of a frame, over that of its animal


def with_additions(benchmark: Benchmark, tables: Sequence[Path], threads: int) -> Benchmark:
    """The dataset and the tables' specimens, under new folds and the dataset's preprocessing.

    The preprocessing is kept so that the cache still holds all that was done to the old images.
    """
    items = list(benchmark.samples.items)
    for number, table in enumerate(tables):
        added = _read(table, benchmark, threads)
        named = [replace(s, specimen=f"{s.specimen} (added {number + 1})") for s in added]
        items += _new_ones(named, items, table, threads)
    for doubt in similar_labels(items):
        doubt.report()
    input_kinds(items)  # the tables must agree on them
    column = benchmark.options.get("group-by")
    if column and any(column.lower() not in sample.columns for sample in items):
        raise HarnessError(f"--group-by needs the column {column} in the added tables too. Add it.")
    options = {"train": True, "add": ["TABLE"] * len(tables)}
    whole = replace(benchmark, samples=Samples(items), derived_options=options)
    return whole.derived(range(len(items)), GroupFolds(column) if column else SpecimenFolds(3))


def _read(table: Path, benchmark: Benchmark, threads: int) -> list[Sample]:
    """A specimen is known by its sample and its id."""
    said = benchmark.options
    reading = Reading(encoding=said.get("encoding"), input_column=said.get("input-column", ()))
    manifest = load_manifest(table, None, reading, by_sample=True)
    for doubt in manifest.doubts:
        doubt.report()
    samples = [
        replace(
            _in_its_dish(each, table),
            label=as_typed(each.label),
            specimen=f"{each.columns.get('sample', table.stem)}: {each.specimen}",
        )
        for each in manifest.samples
    ]
    checked = check_samples(
        samples,
        table,
        Workspace(threads=threads),
        scales=scales_of(benchmark.samples.contents),
        bit_depth=benchmark.options.get("bit-depth"),
    )
    checked.refuse_unreadable()
    if replaced := [
        str(each.path)
        for each in checked.samples
        if PICTURE_ID.fullmatch(stated := each.columns.get("picture", ""))
        if stated != picture_id(each.content)
    ]:
        raise HarnessError(
            f"These photographs have been replaced since {table} was written: {some(replaced, 3)}. "
            "Restore them, or delete their rows."
        )
    for problem in checked.problems:
        problem.report(table.parent)
    return checked.samples


def outline_cell(view: Sample) -> str:
    """All that a table needs to name an animal in a dish: its box, its frame and its mask."""
    if not (view.region and view.outline):
        return ""
    return " ".join(map(str, (*view.region, view.outline.frame, view.outline.mask)))


def _in_its_dish(sample: Sample, table: Path) -> Sample:
    from harness.data.imaging.outlines import unpacked_mask  # OpenCV is slow to import

    if not (cell := sample.columns.get(OUTLINE)):
        return sample
    try:
        *numbers, mask = cell.split()
        x, y, width, height, frame = map(int, numbers)
        side = max(width, height, SMALLEST_FRAME)
        if not (unpacked_mask(mask).any() and 1 <= frame / side <= _MOST_FRAMED):
            raise ValueError(cell)
    except (ValueError, OSError):
        raise HarnessError(
            f"{table} has a damaged {OUTLINE} for {sample.specimen}. Write the report again."
        ) from None
    return replace(sample, region=(x, y, width, height), outline=Outline(mask, frame))


def _new_ones(added: list[Sample], held: list[Sample], table: Path, threads: int) -> list[Sample]:
    """The samples that the dataset lacks, even as a copy."""
    workspace = Workspace(threads=threads)
    # An animal in a dish is known by its box, whatever frame a model gave it.
    old, boxed = ([_unframed(each) for each in own] for own in (held, added))
    copied = copied_dishes([*held, *added], workspace)
    # The same file may bring more of its animals, but in a resaved one they cannot be told apart.
    again = [s for s in added if s.path in copied and copied[s.path].file_digest != s.file_digest]
    new = set(boxed)
    for group in find_copies([*old, *boxed], workspace):
        for each, other in product(filter(new.__contains__, group), group):
            if each.label != other.label:
                raise HarnessError(
                    f"{table} calls {each.path} {each.label}, and the training set has that "
                    f"photograph as {other.label}: {other.path}. Correct one of them."
                )
        if not new.issuperset(group):
            again += filter(new.__contains__, group)
    if again:
        message = (
            f"The specimens of {some([each.path.name for each in again], 3)} in {table} are in "
            "the training set already, and are not added again."
        )
        Problem("added before", message).report()
    repeated = {each.specimen for each in again}
    return [each for each in added if each.specimen not in repeated]


def _unframed(sample: Sample) -> Sample:
    return replace(sample, outline=Outline("", 0)) if sample.outline else sample
