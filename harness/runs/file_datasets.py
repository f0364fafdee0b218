"""Loading the datasets that a run file names, some of which may not be at hand."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness._utils.errors import HarnessWarning
from harness._utils.names import plain_name
from harness.data.loading import Benchmark, load_benchmark
from harness.data.locating import MissingDataError
from harness.methods.registry import Registry


@dataclass
class FileDatasets:
    """`places` has the folders that the user gave for some datasets, which the file's yield to.

    Attributes:
        missing: for each dataset that was not found, the titles of the entries that need it.
    """

    places: Mapping[str, Path] = field(default_factory=dict)
    missing: dict[str, list[str]] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)

    def load(
        self, dataset: str, folder: Path, registry: Registry, title: str | None, **loading: Any
    ) -> Benchmark | None:
        """`folder` is the file's. With a `title`, an entry whose data is missing is left out."""
        self.asked.add(plain_name(dataset))
        is_path = dataset not in {d.name for d in registry.datasets} and (folder / dataset).exists()
        given = [p for name, p in self.places.items() if plain_name(name) == plain_name(dataset)]
        written = loading["data"] and folder / Path(loading["data"]).expanduser()
        loading["data"] = given[0] if given else written
        try:
            return load_benchmark(
                folder / dataset if is_path else dataset, registry=registry, **loading
            )
        except MissingDataError as error:
            if title is None:
                raise
            if dataset not in self.missing:
                warnings.warn(str(error), HarnessWarning, stacklevel=3)
            self.missing.setdefault(dataset, []).append(title)
            return None

    @property
    def unused(self) -> list[str]:
        return [name for name in self.places if plain_name(name) not in self.asked]
