"""Refusing descriptor settings that a run would pass over."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from harness._utils.errors import HarnessError
from harness._utils.plugin_errors import plugin_code
from harness.data.loading import Benchmark
from harness.features.describing import detect
from harness.features.files import image_files
from harness.features.preparing import prepare
from harness.methods.detection import FEATURE_KINDS, Detector, detector_parameters
from harness.methods.extraction import Extraction
from harness.methods.parameters import format_value
from harness.methods.recipe import Recipe
from harness.methods.registry import Registry
from harness.vision.descriptors import Descriptors


def refuse_unused_stages(
    registry: Registry, asked: Iterable[Mapping[str, Any]], recipes: Sequence[Recipe]
) -> None:
    """`asked` has the values of each run, and `recipes` all its methods and their members."""
    unused = {key.rpartition(".")[2] for values in asked for key in values}
    unused -= {key for recipe in recipes for key in recipe.params}
    for stage in (each for each in registry.stages if each.kind in FEATURE_KINDS):
        for name in unused & {p.name for p in detector_parameters(stage).values()}:
            key = "detectors" if stage.kind == "detector" else stage.kind
            raise HarnessError(f"{name} is for a {stage.kind} that is not used. Add it to `{key}`.")


def refuse_unused_descriptors(benchmark: Benchmark, recipes: Sequence[Recipe]) -> None:
    """The protocol's descriptor yields to those that are supplied. A chosen one cannot."""
    usual = (benchmark.extraction.descriptor, Extraction.descriptor)
    for recipe in (each for each in recipes if each.extraction.descriptor not in usual):
        chosen = recipe.extraction.descriptor
        supplied = [d.name for d in recipe.detectors if _supplies(benchmark, recipe, d)]
        finds_own = any(d.stage and d.name in supplied for d in recipe.detectors)
        if len(supplied) == len(recipe.detectors) or (finds_own and not isinstance(chosen, str)):
            raise HarnessError(
                f"descriptor={format_value(chosen)} has nothing to describe in "
                f"detectors={format_value(supplied)}, where the descriptors come ready made. "
                "Leave descriptor out, or set detectors=[grid]."
            )


def _supplies(benchmark: Benchmark, recipe: Recipe, detector: Detector) -> bool:
    """Only a trial tells whether a detector returns descriptors or regions."""
    if not detector.stage or detector.stage.source_hash == "":
        return detector.is_given
    [file] = image_files(benchmark.samples, np.arange(1))
    with plugin_code(f"The detector {detector.name}"):
        return isinstance(detect(prepare(file, recipe.extraction), detector), Descriptors)
