"""What the core's jobs need to know about methods, which only plugins name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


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
    """

    on_device: Mapping[str, Any] = field(default_factory=dict)
    in_checks: Mapping[str, Any] = field(default_factory=dict)
    dictionary_sizes: Sequence[str] = ()
    study_methods: Mapping[str, Sequence[str]] = field(default_factory=dict)
    hosts: Mapping[str, str] = field(default_factory=dict)
    short_list: Mapping[str, Callable[[int], float]] = field(default_factory=dict)
    references: Mapping[str, Sequence[str]] = field(default_factory=dict)
    run_files: Mapping[str, Path] = field(default_factory=dict)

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
            )
        return whole
