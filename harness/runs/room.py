"""Refusing a fold that cannot fit in memory or on disk, before its long stages start."""

import shutil

import numpy as np

from harness import locations
from harness.arrays import Array
from harness.errors import MethodError
from harness.features.files import FoldData
from harness.features.sources import is_extracted
from harness.methods.memory import FEWER_DESCRIPTORS, Workload, memory_limit
from harness.methods.method import Method
from harness.methods.sources import Source
from harness.methods.workspace import Workspace
from harness.text import format_bytes

_SAMPLED_IMAGES = 12


def check_room(method: Method, source: Source, data: FoldData, workspace: Workspace) -> None:
    if type(method).footprint is Method.footprint:
        return
    total = len(data.train) + len(data.test)
    numbers = np.unique(np.linspace(0, len(data.train) - 1, _SAMPLED_IMAGES).astype(int)).tolist()
    channels, shapes, descriptor_bytes = source.channels or [source], [[(0, 0, 0)]], 0.0
    if "descriptors" in method.routines:
        shapes = workspace.map(
            "descriptors",
            lambda n: [_size(each.descriptors(n).values) for each in channels],
            numbers,
        )
    counts, widths, row_bytes = np.transpose(shapes, (2, 0, 1))
    per_image, dimensions = float(counts.sum(axis=1).mean()), int(widths.max())
    if per_image:
        lacking = sum(not is_extracted(source, number, workspace) for number in range(total))
        descriptor_bytes = lacking * float((counts * (row_bytes + 8)).sum(axis=1).mean())
    sizes = len(data.train), len(data.test), len(data.classes)
    need = method.footprint(Workload(*sizes, per_image, dimensions, len(channels)))
    if need is None:
        return
    if need.memory > (limit := memory_limit()):
        raise MethodError(
            f"It would need about {format_bytes(need.memory)} of memory, and there is "
            f"{format_bytes(limit)}. {need.remedy}. HARNESS_MEMORY_GB sets another limit."
        )
    folder = locations.make_folder(workspace.cache.folder)
    # The method's own entries may be there already; all that the cache holds could be.
    free, own = shutil.disk_usage(folder).free, need.cache
    if descriptor_bytes + own > free:
        own -= min(own, sum(u.bytes for u in workspace.cache.usage() if u.stage != "descriptors"))
    if descriptor_bytes + own > free:
        remedy = FEWER_DESCRIPTORS if descriptor_bytes > own else need.remedy
        raise MethodError(
            f"It would write about {format_bytes(descriptor_bytes + own)} to {folder}, which has "
            f"{format_bytes(free)} free. {remedy}; or run `harness cache prune`, "
            "or set HARNESS_HOME to a larger disk."
        )


def _size(values: Array) -> tuple[int, int, int]:
    """How many descriptors, and the values and the bytes in each."""
    return len(values), values.shape[1], values.shape[1] * values.itemsize
