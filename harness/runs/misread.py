"""Marking the runs that harness 0.1 made on images or masks which it misread."""

import warnings
from dataclasses import replace

from harness.data.loading import Benchmark
from harness.errors import HarnessWarning
from harness.methods.samples import Samples
from harness.store.records import MISREAD
from harness.store.results import Store
from harness.text import some


def mark_misread_runs(benchmark: Benchmark, store: Store) -> None:
    """Mark the stored runs that misread these files. Only reading them again can tell."""
    contents = benchmark.samples.contents
    # With --bit-depth, or in a part of a dataset, a file may be read differently from 0.1
    # even though the earlier runs read it correctly.
    if "bit-depth" in benchmark.options or "study" in benchmark.marks:
        return
    if not any(each.is_corrected for each in contents.values()):
        return
    former = {path: each.as_formerly() for path, each in contents.items()}
    board_id = replace(benchmark, samples=Samples(benchmark.samples.items, former)).board_id
    if board_id != benchmark.board_id and (ids := store.mark_runs(board_id, MISREAD)):
        message = (
            f"An earlier harness misread some files of {benchmark.dataset}, so its runs on them "
            f"are now marked as outdated: {some([each[:8] for each in ids])}. Run them again."
        )
        warnings.warn(message, HarnessWarning, stacklevel=4)
