"""Adding reviewed specimens to a training set."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from harness.data.contents import fingerprints
from harness.data.folds import GroupFolds, SpecimenFolds
from harness.data.imaging.scales import scales_of
from harness.data.loading import Benchmark
from harness.data.manifest import load_manifest
from harness.data.spellings import similar_labels
from harness.errors import FileError, HarnessError, HarnessWarning
from harness.methods.dataset import Reading
from harness.methods.samples import Fingerprint, Sample, Samples
from harness.spreadsheets import as_typed
from harness.state.cache import Cache
from harness.text import some


def with_additions(benchmark: Benchmark, tables: Sequence[Path], threads: int) -> Benchmark:
    """The dataset and the tables' specimens, under new folds and the dataset's preprocessing.

    The preprocessing is kept so that the cache still holds all that was done to the old images.
    """
    items, contents = list(benchmark.samples.items), dict(benchmark.samples.contents)
    for number, table in enumerate(tables):
        added, found = _read(table, benchmark, threads)
        named = [replace(s, specimen=f"{s.specimen} (added {number + 1})") for s in added]
        contents = found | contents
        items += _new_ones(named, items, contents, table)
    for doubt in similar_labels(items):
        doubt.report()
    column = benchmark.options.get("group-by")
    if column and any(column.lower() not in sample.columns for sample in items):
        raise HarnessError(f"--group-by needs the column {column} in the added tables too. Add it.")
    options = {"train": True, "add": ["TABLE"] * len(tables)}
    whole = replace(benchmark, samples=Samples(items, contents), derived_options=options)
    return whole.derived(range(len(items)), GroupFolds(column) if column else SpecimenFolds(3))


def _read(
    table: Path, benchmark: Benchmark, threads: int
) -> tuple[list[Sample], dict[Path, Fingerprint]]:
    """A specimen is known by its sample and its id."""
    manifest = load_manifest(table, None, Reading(encoding=benchmark.options.get("encoding")))
    for doubt in manifest.doubts:
        doubt.report()
    samples = [
        replace(
            each,
            label=as_typed(each.label),
            specimen=f"{each.columns.get('sample', table.stem)}: {each.specimen}",
        )
        for each in manifest.samples
    ]
    masks = [(each.path, each.mask) for each in samples if each.mask]
    paths = [*(each.path for each in samples), *(mask for _, mask in masks)]
    found, errors = fingerprints(
        *(paths, table, Cache()),
        masks=masks,
        scales=scales_of(benchmark.samples.contents),
        bit_depth=benchmark.options.get("bit-depth"),
        decode=True,
        threads=threads,
    )
    for error in errors.values():
        raise FileError(str(error))
    return samples, found


def _new_ones(
    added: list[Sample], held: Iterable[Sample], contents: dict[Path, Fingerprint], table: Path
) -> list[Sample]:
    """The samples that the dataset lacks. A repeat could lie on both sides of a fold."""
    labels = {contents[each.path].digest: each.label for each in held}
    again = [each for each in added if contents[each.path].digest in labels]
    for each in again:
        if (label := labels[contents[each.path].digest]) != each.label:
            raise HarnessError(
                f"{table} calls {each.path} {each.label}, and the training set has that "
                f"photograph as {label}. Correct one of them."
            )
    if again:
        message = (
            f"The specimens of {some([each.path.name for each in again], 3)} in {table} are in "
            "the training set already, and are not added again."
        )
        warnings.warn(message, HarnessWarning, stacklevel=4)
    repeated = {each.specimen for each in again}
    return [each for each in added if each.specimen not in repeated]
