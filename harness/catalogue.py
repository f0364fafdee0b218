"""What is installed, as JSON."""

from dataclasses import asdict
from typing import Any

from harness import locations
from harness.dataset import Dataset
from harness.parameters import parameters_of
from harness.registry import Registry, method_version


def describe_parameters(cls: type) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "default": parameter.as_json(parameter.validate(parameter.default)),
            "type": parameter.kind,
            "description": parameter.description,
        }
        for name, parameter in parameters_of(cls).items()
    ]


def describe_methods(registry: Registry) -> list[dict[str, Any]]:
    return [
        {
            "name": method.name,
            "summary": method.summary,
            "citation": method.cls.citation,
            "plugin": method.plugin.name,
            "version": method_version(method),
            "parameters": describe_parameters(method.cls),
        }
        for method in sorted(registry.methods, key=lambda method: method.name)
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
    ]


def describe_plugins(registry: Registry) -> list[dict[str, Any]]:
    return [
        {
            "name": plugin.name,
            "origin": plugin.origin,
            "methods": [method.name for method in plugin.methods],
            "datasets": [dataset.name for dataset in plugin.datasets],
            "error": plugin.error,
        }
        for plugin in registry.plugins
    ]


def _availability(dataset: type[Dataset]) -> str:
    if dataset.makes_own_images():
        return "generated"
    return "present" if (locations.data_folder() / dataset.name).is_dir() else "absent"
