"""From a method's name and values to the objects that run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harness._utils.plugin_errors import plugin_code
from harness.contracts.detection import Detector, choose_detectors
from harness.contracts.extraction import Extraction
from harness.contracts.method import Method
from harness.contracts.parameters import parameters_of
from harness.discovery.registry import Registry, run_version


@dataclass(frozen=True)
class Recipe:
    """A method with its descriptors. `version` stands for its code and that of its stages."""

    method: Method
    extraction: Extraction
    detectors: list[Detector]
    version: str

    @property
    def params(self) -> dict[str, Any]:
        return {**self.method.params, **descriptor_params(self.extraction, self.detectors)}

    @property
    def identity(self) -> list[Any]:
        """What a run's id holds of these values."""
        descriptors = self.extraction.key
        if "detectors" in descriptors:
            descriptors["detectors"] = [[each.name, each.params] for each in self.detectors]
        with plugin_code(f"Setting up {self.method.name}"):
            return [self.method.identity(), descriptors]


def descriptor_params(extraction: Extraction, detectors: list[Detector]) -> dict[str, Any]:
    own = {name: value for each in detectors for name, value in each.params.items()}
    return {**extraction.params, "detectors": [each.name for each in detectors], **own}


def make_recipe(registry: Registry, method: str, values: Mapping[str, Any]) -> Recipe:
    """Values that nothing declares are passed over.

    A method parameter that is named like a descriptor setting overrides that setting.
    """

    def having(cls: type) -> dict[str, Any]:
        return {name: values[name] for name in parameters_of(cls) if name in values}

    registered = registry.method(method)
    cls = registered.cls.with_stages(values, registry)
    with plugin_code(f"Setting up {registered.name}"):
        built = cls(**having(cls))
    detectors = choose_detectors(Extraction(**having(Extraction)).detectors, values, registry)
    named: dict[str, Any] = {"detectors": [detector.name for detector in detectors]}
    extraction = Extraction(**having(Extraction) | named)
    version = run_version(registry, registered, {**built.params, **extraction.params})
    return Recipe(built, extraction, detectors, version)
