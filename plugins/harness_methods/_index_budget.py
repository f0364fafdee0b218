"""Keeping an index of the training descriptors within memory, and its ids within 31 bits."""

import math
import warnings

import numpy as np

from harness import Footprint, HarnessWarning, TrainingImages, Workload, memory_budget
from harness.text import format_bytes
from harness.vision.points import MAX_POINTS

_BYTES_BESIDE_VALUES = 17  # a descriptor's place, its length, its id, its cell and its class


def indexed_part(train: TrainingImages) -> TrainingImages:
    """The images with as many descriptors as an index may hold. Each keeps at least one."""
    counts = train.descriptor_counts()
    total, each = int(counts.sum()), train.descriptors(0).values.shape[1] + _BYTES_BESIDE_VALUES
    room = max(min(memory_budget() / each, MAX_POINTS), np.count_nonzero(counts))
    if total <= room:
        return train
    factor = math.ceil(total / room)
    while (-(-counts // factor)).sum() > room:
        factor += 1
    train.workspace.choices["index_thinning"] = factor
    warnings.warn(
        f"To stay within {format_bytes(memory_budget())}, half of the memory, the search keeps one "
        f"training descriptor in {factor}. That may cost some accuracy. To keep more, raise "
        "HARNESS_MEMORY_GB or use a larger machine, and run it again with --force.",
        HarnessWarning,
        stacklevel=2,
    )
    return train.thinned(factor)


def index_footprint(workload: Workload) -> Footprint:
    each = workload.dimensions + _BYTES_BESIDE_VALUES
    held = min(workload.train_descriptors, max(memory_budget() / each, workload.train_images))
    return Footprint(held * each, 4 * held, "Train on fewer images")
