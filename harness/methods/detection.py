"""Where descriptors come from: the grid, a detector stage, or the dataset's own files."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from harness.methods.extraction import Extraction
from harness.methods.parameters import Parameter
from harness.methods.stages import Stage

GRID = "grid"
GIVEN = "given"
"""A dataset's precomputed descriptors: `given`, or `given:NAME` where it has several kinds."""
FEATURE_KINDS = ("detector", "descriptor")
"""The kinds of stage that the harness runs for every method."""


@dataclass(frozen=True)
class Describer:
    """A descriptor stage, with the values of its parameters and the device that it may use."""

    stage: Stage
    values: dict[str, Any] = field(default_factory=dict)
    device: str = "cpu"

    @property
    def params(self) -> dict[str, Any]:
        """Its values as JSON, under the names that a run stores."""
        return _as_json(self.stage, self.values)

    @property
    def digests(self) -> dict[str, Any]:
        """What stands for those of `params` that name files."""
        found = self.stage.identity(self.values) if self.stage.identity else {}
        return {detector_parameters(self.stage)[own].name: found[own] for own in found}


@dataclass(frozen=True)
class Detector:
    """`stage` is None for the grid and for given descriptors. `values` has its parameters.

    Each of `describers` describes what it finds, unless it finds descriptors.
    """

    name: str
    stage: Stage | None = None
    values: dict[str, Any] = field(default_factory=dict)
    describers: Sequence[Describer] = ()

    @property
    def is_given(self) -> bool:
        return self.name.partition(":")[0] == GIVEN

    @property
    def params(self) -> dict[str, Any]:
        """Its values as JSON, under the names that `--set` takes."""
        return _as_json(self.stage, self.values) if self.stage else {}


def detector_parameters(stage: Stage) -> dict[str, Parameter]:
    """Those of a detector or a descriptor, by their own names.

    `--set` puts the stage's name first, because several run together.
    """
    prefix = stage.name.replace("-", "_")
    return {name: replace(p, name=f"{prefix}_{name}") for name, p in stage.parameters.items()}


def describer_params(detectors: Sequence[Detector]) -> dict[str, Any]:
    describers = (each for detector in detectors for each in detector.describers)
    return {name: value for each in describers for name, value in each.params.items()}


def describer_digests(detectors: Sequence[Detector]) -> dict[str, Any]:
    describers = (each for detector in detectors for each in detector.describers)
    return {name: value for each in describers for name, value in each.digests.items()}


def descriptor_params(extraction: Extraction, detectors: Sequence[Detector]) -> dict[str, Any]:
    """The descriptor settings, and the values of the detector and descriptor stages, as JSON."""
    own = {name: value for each in detectors for name, value in each.params.items()}
    own |= describer_params(detectors)
    return {**extraction.params, "detectors": [each.name for each in detectors], **own}


def _as_json(stage: Stage, values: dict[str, Any]) -> dict[str, Any]:
    return {p.name: p.as_json(values[own]) for own, p in detector_parameters(stage).items()}
