"""From a dataset's name to its checked samples and folds."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from harness import locations
from harness.cache import Cache
from harness.data.fingerprints import fingerprints
from harness.data.folds import Fold, check_folds
from harness.data.samples import Samples
from harness.data.synthetic import is_synthetic
from harness.dataset import Counts, Dataset, Listing, Protocol, Sample
from harness.errors import HarnessError, HarnessWarning
from harness.extraction import Extraction
from harness.hashing import digest
from harness.names import plain_name, suggestion
from harness.plugin_errors import plugin_code
from harness.registry import Registry

Copy = Literal["full", "subset", "synthetic"]
MANIFEST_SUFFIXES = (".csv", ".tsv")


class Assignment(NamedTuple):
    path: str
    label: str
    specimen: str
    fold: int
    role: str


@dataclass(frozen=True)
class Benchmark:
    """A copy of a dataset under one protocol."""

    dataset: str
    protocol: Protocol
    root: Path
    layout: str
    copy: Copy
    samples: Samples
    folds: list[Fold]
    extraction: Extraction

    @cached_property
    def board_id(self) -> str:
        """The same for the same samples and fold assignment, wherever the files are."""
        folds = [[rows.tolist() for rows in fold.roles().values()] for fold in self.folds]
        return digest(self.dataset, self.copy, self.samples.key, folds)[:16]

    @cached_property
    def paths(self) -> list[str]:
        """Each sample's path from the root."""
        paths = (sample.path for sample in self.samples.items)
        return [
            (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()
            for path in paths
        ]

    @cached_property
    def specimen_names(self) -> list[str]:
        """Each sample's specimen. An image that stands alone goes by its path."""
        return [s.specimen or path for s, path in zip(self.samples.items, self.paths, strict=True)]

    def assignments(self) -> Iterator[Assignment]:
        """Each image's role in each fold that uses it."""
        for number, fold in enumerate(self.folds):
            for role, rows in fold.roles().items():
                for row in sorted(rows.tolist(), key=self.paths.__getitem__):
                    label = self.samples.items[row].label
                    yield Assignment(self.paths[row], label, self.specimen_names[row], number, role)


def load_benchmark(
    dataset: str,
    *,
    data: Path | str | None = None,
    protocol: str | None = None,
    specimen: str | None = None,
    registry: Registry | None = None,
) -> Benchmark:
    """List a dataset's files, fingerprint them and make its folds. No image is decoded."""
    cls = (registry or Registry()).dataset(dataset).cls
    chosen = find_protocol(cls, protocol)
    if specimen is not None and not cls.takes_specimen_rule:
        raise HarnessError(f"{cls.name} defines its own specimens. Leave out --specimen.")
    adapter = cls(specimen)
    location = _locate(adapter, data)
    listing = list_checked(adapter, location)
    root = location if location.is_dir() else location.parent
    files = [path for sample in listing.samples for path in (sample.path, sample.mask) if path]
    samples = Samples(listing.samples, fingerprints(files, location, Cache()))
    with plugin_code(f"The protocol {chosen.name} of {cls.name}"):
        folds = [
            Fold(*(np.unique(rows).astype(np.int64) for rows in (f.train, f.test, f.validation)))
            for f in chosen.folds(samples)
        ]
        check_folds(samples, folds)
        extraction = chosen.extraction
        if not isinstance(extraction, Extraction):
            extraction = extraction(samples)
    some_images = samples.items[:: len(samples) // 50 + 1]
    synthetic = listing.synthetic or any(is_synthetic(sample.path) for sample in some_images)
    copy = "synthetic" if synthetic else _copy(cls.name, cls.expected, samples)
    return Benchmark(cls.name, chosen, root, listing.layout, copy, samples, folds, extraction)


def find_protocol(dataset: type[Dataset], name: str | None) -> Protocol:
    for protocol in dataset.protocols:
        if name is None or plain_name(protocol.name) == plain_name(name):
            return protocol
    names = [protocol.name for protocol in dataset.protocols]
    raise HarnessError(
        f"{dataset.name} has no protocol {name!r}.{suggestion(name or '', names)} "
        f"Its protocols are: {', '.join(names)}."
    )


def list_checked(adapter: Dataset, location: Path) -> Listing:
    with plugin_code(f"Listing {adapter.name}"):
        listing = adapter.list_samples(location)
        if not isinstance(listing, Listing):
            raise TypeError("list_samples must return a harness.Listing")
        listing = replace(listing, samples=list(listing.samples))
        if not all(isinstance(sample, Sample) for sample in listing.samples):
            raise TypeError("a Listing must hold harness.Sample objects")
    if not listing.samples:
        raise HarnessError(
            f"There are no {adapter.name} images in {location}. Point --data at the dataset's "
            f"folder, or unpack an archive with `harness data import {adapter.name} ARCHIVE`."
        )
    return listing


def _locate(adapter: Dataset, data: Path | str | None) -> Path:
    name = adapter.name
    if data is not None:
        given = Path(data).expanduser().absolute()
        if not given.exists():
            raise HarnessError(f"{given} does not exist. Give --data the folder that holds {name}.")
        is_manifest = adapter.takes_manifest and given.suffix.lower() in MANIFEST_SUFFIXES
        if not given.is_dir() and not is_manifest:
            raise HarnessError(
                f"{given} is a file, and --data takes a folder. If it is an archive, unpack it "
                f"with `harness data import {name} {given}`."
            )
        return given.resolve() if given.is_dir() else given.parent.resolve() / given.name
    if generated := adapter.generate():
        return generated
    folder = locations.data_folder() / name
    if folder.is_dir():
        return folder.resolve()
    lines = [
        f"The {name} images are not in {folder}.",
        f"Put them there, name their folder with --data, or run `harness data import {name} PATH`.",
        f"To download them, run `harness data fetch {name}`."
        if adapter.downloads
        else adapter.source,
    ]
    if similar := sorted(str(path) for path in folder.parent.glob(f"{name}*") if path.is_dir()):
        lines.append(f"Similar folders, for --data: {', '.join(similar)}")
    raise HarnessError("\n".join(filter(None, lines)))


def _copy(name: str, expected: Counts | None, samples: Samples) -> Copy:
    if expected is None:
        return "full"
    counts = {
        "images": (len(samples), expected.images),
        "classes": (len(samples.classes), expected.classes),
        "specimens": (samples.n_specimens, expected.specimens or samples.n_specimens),
    }
    slack = {"images": 0.01, "classes": 0.0, "specimens": 0.01}
    off = {
        what: (n, full) for what, (n, full) in counts.items() if abs(n - full) > slack[what] * full
    }
    if not off:
        return "full"
    found = ", ".join(f"{n} {what} instead of {full}" for what, (n, full) in off.items())
    warnings.warn(
        f"This copy of {name} has {found}. It is marked as a subset: its scores cannot be "
        "compared with published ones.",
        HarnessWarning,
        stacklevel=3,
    )
    return "subset"
