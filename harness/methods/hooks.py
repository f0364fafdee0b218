"""The hooks that a plugin implements. Its module is named in the entry-point group `harness`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pluggy

from harness.methods.dataset import Dataset
from harness.methods.method import Method
from harness.methods.stages import Stage
from harness.stats.answers import Metric


@dataclass(frozen=True)
class Conventions:
    """What a plugin tells the core about its methods, through `provide_conventions`.

    Attributes:
        on_device: the defaults of parameters when `--device` is not the CPU.
        in_checks: small values of parameters, with which `harness check` is quick.
        dictionary_sizes: the parameters that set the size of a dictionary, which studies vary.
        study_methods: the methods that each study runs when none is named.
        hosts: for a kind of stage, the method in which `harness new` suggests trying one.
        short_list: the methods that `train` compares when none is named, the cheapest first. Each
            has a function from a fold's training images to its rough seconds on one core.
        references: the BibTeX entries for the name of a method, stage, backbone or dataset.
        run_files: by the name that `harness run --file` takes in place of a path.
        finder: the stage that finds the animals in a dish when `--finder` names none.
    """

    on_device: Mapping[str, Any] = field(default_factory=dict)
    in_checks: Mapping[str, Any] = field(default_factory=dict)
    dictionary_sizes: Sequence[str] = ()
    study_methods: Mapping[str, Sequence[str]] = field(default_factory=dict)
    hosts: Mapping[str, str] = field(default_factory=dict)
    short_list: Mapping[str, Callable[[int], float]] = field(default_factory=dict)
    references: Mapping[str, Sequence[str]] = field(default_factory=dict)
    run_files: Mapping[str, Path] = field(default_factory=dict)
    finder: str = ""

    @staticmethod
    def merged(parts: Iterable["Conventions"]) -> "Conventions":
        """Several plugins' conventions as one. Where two disagree, the later one holds."""
        whole = Conventions()
        for part in parts:
            whole = Conventions(
                {**whole.on_device, **part.on_device},
                {**whole.in_checks, **part.in_checks},
                [*whole.dictionary_sizes, *part.dictionary_sizes],
                {**whole.study_methods, **part.study_methods},
                {**whole.hosts, **part.hosts},
                {**whole.short_list, **part.short_list},
                {**whole.references, **part.references},
                {**whole.run_files, **part.run_files},
                part.finder or whole.finder,
            )
        return whole


GROUP = "harness"
hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)


@_hookspec
def provide_methods() -> Iterable[type[Method]]:
    """The plugin's method classes."""
    return ()


@_hookspec
def provide_datasets() -> Iterable[type[Dataset]]:
    """The plugin's dataset classes."""
    return ()


@_hookspec
def provide_stages() -> Iterable[Stage]:
    """The plugin's functions that are marked `@stage`."""
    return ()


@_hookspec
def provide_metrics() -> Iterable[Metric]:
    """The plugin's functions that are marked `@metric`."""
    return ()


@_hookspec
def provide_conventions() -> Iterable[Conventions]:
    """What the core's jobs should know about the plugin's methods and parameters."""
    return ()
