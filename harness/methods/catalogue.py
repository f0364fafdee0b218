"""What is installed, as JSON."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from harness import locations
from harness.methods.dataset import Dataset
from harness.methods.extraction import FEATURE_KINDS, detector_parameters
from harness.methods.parameters import Parameter, parameters_of
from harness.methods.registry import Registry, method_version


def describe_parameters(cls: type) -> list[dict[str, Any]]:
    return _described(parameters_of(cls).values())


def _described(parameters: Iterable[Parameter]) -> list[dict[str, Any]]:
    return [
        {
            "name": parameter.name,
            "default": parameter.as_json(parameter.validate(parameter.default)),
            "type": parameter.kind,
            "description": parameter.description,
        }
        for parameter in parameters
    ]


def describe_methods(registry: Registry) -> list[dict[str, Any]]:
    return [
        {
            "name": method.name,
            "summary": method.summary,
            "citation": method.cls.citation,
            "plugin": method.plugin.name,
            "version": method_version(method),
            "pretrained": method.cls.pretrained,
            "parameters": describe_parameters(method.cls),
        }
        for method in sorted(registry.methods, key=lambda method: method.name)
    ]


def describe_stages(registry: Registry) -> list[dict[str, Any]]:
    """By kind, in the order in which they run."""
    slots = max((list(method.cls.slots) for method in registry.methods), key=len, default=[])
    kinds = [*FEATURE_KINDS, *slots, *(stage.kind for stage in registry.stages)]
    return [
        {
            "kind": stage.kind,
            "name": stage.name,
            "summary": stage.summary,
            "version": stage.code,
            "pretrained": stage.pretrained,
            "parameters": _described(
                (
                    detector_parameters(stage) if stage.kind in FEATURE_KINDS else stage.parameters
                ).values()
            ),
        }
        for stage in sorted(registry.stages, key=lambda stage: kinds.index(stage.kind))
    ]


def describe_datasets(registry: Registry) -> list[dict[str, Any]]:
    return [
        {
            "name": dataset.name,
            "summary": dataset.summary,
            "citation": dataset.cls.citation,
            "plugin": dataset.plugin.name,
            "expected": asdict(dataset.cls.expected) if dataset.cls.expected else None,
            "data": _availability(dataset.cls),
            "downloads": [asdict(download) for download in dataset.cls.downloads],
            "protocols": [
                {
                    "name": protocol.name,
                    "description": protocol.description,
                    "metric": protocol.metric,
                    "published": [asdict(figure) for figure in protocol.published],
                }
                for protocol in dataset.cls.protocols
            ],
        }
        for dataset in sorted(registry.datasets, key=lambda dataset: dataset.name)
        if not dataset.cls.takes_any_path
    ]


def describe_metrics(registry: Registry) -> list[dict[str, Any]]:
    plain = "name", "title", "summary", "per", "higher_is_better", "is_share", "needs"
    return [
        {name: getattr(metric, name) for name in plain} | {"plugin": plugin.name}
        for plugin in sorted(registry.plugins, key=lambda plugin: not plugin.built_in)
        for metric in plugin.metrics
    ]


def describe_plugins(registry: Registry) -> list[dict[str, Any]]:
    return [
        {
            "name": plugin.name,
            "origin": plugin.origin,
            "methods": [method.name for method in plugin.methods],
            "datasets": [dataset.name for dataset in plugin.datasets],
            "stages": [f"{stage.kind}={stage.name}" for stage in plugin.stages],
            "metrics": [metric.name for metric in plugin.metrics],
            "error": plugin.error,
        }
        for plugin in registry.plugins
    ]


def _availability(dataset: type[Dataset]) -> str:
    if dataset.makes_own_images():
        return "generated"
    return "present" if (locations.data_folder() / dataset.name).is_dir() else "absent"
