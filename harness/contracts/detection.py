"""Where descriptors come from: the grid, a detector stage, or the dataset's own files."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from harness._utils.names import plain_name
from harness.contracts.parameters import Parameter
from harness.contracts.stages import Stage

if TYPE_CHECKING:
    from harness.discovery.registry import Registry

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


def detector_names(registry: "Registry") -> list[str]:
    """The grid, and every detector stage."""
    return [GRID, *(stage.name for stage in registry.stages if stage.kind == "detector")]


def choose_detectors(
    names: Iterable[str], values: Mapping[str, Any], registry: "Registry"
) -> list[Detector]:
    """In the order of their names, so that the order in which they are asked for tells nothing."""
    chosen = {}
    for name in names:
        detector = Detector(GRID if plain_name(name) == GRID else name)
        if detector.name != GRID and not detector.is_given:
            stage = registry.stage("detector", name, also=(GRID, GIVEN))
            own = {
                name: p.validate(values.get(p.name, p.default))
                for name, p in detector_parameters(stage).items()
            }
            detector = Detector(stage.name, stage, own)
        chosen[detector.name] = detector
    return [chosen[name] for name in sorted(chosen)]
