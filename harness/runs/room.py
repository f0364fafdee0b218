"""Whether a run fits the machine: what its memory decides, and refusing what cannot fit."""

import math
import shutil
from collections.abc import Sequence

import numpy as np

from harness import locations
from harness.arrays import Array
from harness.digests import digest
from harness.errors import FileError, MethodError
from harness.features.sources import is_extracted, make_source
from harness.methods.memory import (
    FEWER_DESCRIPTORS,
    Workload,
    memory_budget,
    memory_limit,
    settled_budget,
)
from harness.methods.method import Method
from harness.methods.recipe import Recipe
from harness.methods.registry import Registry
from harness.methods.samples import Sample
from harness.methods.sources import Source
from harness.methods.workspace import Workspace
from harness.parallel import libraries_on_one_thread
from harness.state.cache import Cache, MemoryCache
from harness.text import format_bytes

_SAMPLED_IMAGES = 12
_BEYOND_ANY_MEMORY = Workload(10_000, 10_000, 100, 1e9, 128, 1_000_000)


def settle_budget(recipes: Sequence[Recipe], train: Sequence[Sample], registry: Registry) -> float:
    """The memory that a run plans for, which is infinite wherever it need not decide anything.

    A finite budget enters the run's id. Under an infinite one nothing is thinned or streamed for
    want of memory, so the result is the same on every machine, however rough the estimate here.
    """
    budget = memory_budget()
    readers = [plugin.source_hash for plugin in registry.plugins if plugin.reads_memory_budget]
    if any(code in recipe.version for recipe in recipes for code in readers):
        return budget

    def shrinks(method: Method, workload: Workload) -> bool:
        with settled_budget(math.inf):
            wanted = method.footprint(workload)
        return method.footprint(workload) != wanted

    for recipe in (member for each in recipes for member in each.family()):
        try:
            if shrinks(recipe.method, _BEYOND_ANY_MEMORY) and shrinks(
                recipe.method, _planned_workload(recipe, train)
            ):
                return budget
        except FileError:
            raise
        except Exception:  # a method's or a stage's mistake recurs in the fold, which reports it
            return budget
    return math.inf


def check_room(
    method: Method, source: Source, train: Sequence[Sample], workspace: Workspace
) -> None:
    """Refuse a fold that cannot fit in memory or on disk, before its long stages start."""
    if type(method).footprint is Method.footprint:
        return
    shapes = _descriptor_shapes(method, source, _some_rows(train), workspace)
    need = method.footprint(_workload(shapes, train, source.length - len(train)))
    if need is None:
        return
    if need.memory > (limit := memory_limit()):
        raise MethodError(
            f"It would need about {format_bytes(need.memory)} of memory, and there is "
            f"{format_bytes(limit)}. {need.remedy}. HARNESS_MEMORY_GB sets another limit."
        )
    descriptor_bytes = float((shapes[..., 0] * (shapes[..., 2] + 8)).sum(axis=1).mean())
    if descriptor_bytes:
        descriptor_bytes *= sum(
            not is_extracted(source, n, workspace) for n in range(source.length)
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


def _planned_workload(recipe: Recipe, train: Sequence[Sample]) -> Workload:
    """From a few images that are described in this process. The cache keeps only their sizes."""
    some, workspace = [train[row] for row in _some_rows(train)], Workspace(MemoryCache())
    source = make_source(some, recipe.extraction, recipe.detectors, workspace)

    def measured() -> Array:
        with libraries_on_one_thread():
            return _descriptor_shapes(recipe.method, source, range(len(some)), workspace)

    key = digest([source.key(n) for n in range(len(some))], recipe.method.routines)
    return _workload(Cache().get("sizes", key, measured).value, train, 0)


def _some_rows(train: Sequence[Sample]) -> list[int]:
    return list(np.unique(np.linspace(0, len(train) - 1, _SAMPLED_IMAGES).astype(int)).tolist())


def _descriptor_shapes(
    method: Method, source: Source, numbers: Sequence[int], workspace: Workspace
) -> Array:
    """(images, channels, 3): how many descriptors, and the values and the bytes in each."""
    channels = source.channels or [source]
    if "descriptors" not in method.routines:
        return np.zeros((1, len(channels), 3), np.int64)

    def shapes(number: int) -> list[tuple[int, int, int]]:
        found = (channel.descriptors(number).values for channel in channels)
        return [(len(own), own.shape[1], own.shape[1] * own.itemsize) for own in found]

    return np.array(workspace.map("descriptors", shapes, numbers))


def _workload(shapes: Array, train: Sequence[Sample], n_test: int) -> Workload:
    per_image, dimensions = float(shapes[..., 0].sum(axis=1).mean()), int(shapes[..., 1].max())
    n_classes = len({sample.label for sample in train})
    return Workload(len(train), n_test, n_classes, per_image, dimensions, shapes.shape[1])
