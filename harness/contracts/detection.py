"""Where descriptors come from: the grid, a detector stage, or the dataset's own files."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from harness.contracts.extraction import Extraction
from harness.contracts.parameters import Parameter
from harness.contracts.stages import Stage

GRID = "grid"
GIVEN = "given"
"""A dataset's precomputed descriptors: `given`, or `given:NAME` where it has several kinds."""


@dataclass(frozen=True)
class Detector:
    """`stage` is None for the grid and for given descriptors. `values` has its parameters."""

    name: str
    stage: Stage | None = None
    values: dict[str, Any] = field(default_factory=dict)

    @property
    def is_given(self) -> bool:
        return self.name.partition(":")[0] == GIVEN

    @property
    def params(self) -> dict[str, Any]:
        """Its values as JSON, under the names that `--set` takes."""
        declared = detector_parameters(self.stage) if self.stage else {}
        return {p.name: p.as_json(self.values[own]) for own, p in declared.items()}


def detector_parameters(stage: Stage) -> dict[str, Parameter]:
    """By their own names. `--set` puts the detector's name first, because several run together."""
    prefix = stage.name.replace("-", "_")
    return {name: replace(p, name=f"{prefix}_{name}") for name, p in stage.parameters.items()}


def descriptor_params(extraction: Extraction, detectors: Sequence[Detector]) -> dict[str, Any]:
    """The descriptor settings and the detectors' own, as JSON."""
    own = {name: value for each in detectors for name, value in each.params.items()}
    return {**extraction.params, "detectors": [each.name for each in detectors], **own}
