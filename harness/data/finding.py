"""From what the user calls a dataset to the files that its adapter lists."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from harness import locations
from harness.data.common_protocols import COMMON_PROTOCOLS, CommonProtocol, common_protocol
from harness.data.contents import Checked, check_samples
from harness.data.copies import copy_problem, find_copies
from harness.data.dishes import DISH, Finder, search_dishes
from harness.data.folders import summary
from harness.data.imaging.scales import refuse_idle_depth
from harness.data.manifest import refuse_table_options
from harness.data.survey import narrowed, with_other_files
from harness.data.tables import OTHER_TABLE_SUFFIXES, TABLE_SUFFIXES
from harness.errors import HarnessError, Problem, plugin_code
from harness.methods.dataset import Dataset, Listing, Protocol, Reading
from harness.methods.registry import Registry
from harness.methods.samples import Levels, Sample, Samples
from harness.methods.workspace import Workspace
from harness.parallel import core_count
from harness.text import plain_name, readable_name, suggestion


@dataclass(frozen=True)
class Found:
    """A dataset's files as its adapter lists them, before anything is read."""

    name: str
    adapter: Dataset
    location: Path
    listing: Listing
    finder: Finder | None = None
    common: CommonProtocol | None = None
    """The protocol that was asked for, if it is one of those that every dataset has."""

    @property
    def root(self) -> Path:
        return self.location if self.location.is_dir() else self.location.parent

    def checked(
        self, jobs: int | None, *, decode: bool = True, scales: Mapping[str, Levels] | None = None
    ) -> Checked:
        workspace, bit_depth = Workspace(threads=core_count(jobs)), self.adapter.reading.bit_depth
        checked = check_samples(
            self.listing.samples,
            self.location,
            workspace,
            scales=scales,
            bit_depth=bit_depth,
            decode=decode,
        )
        refuse_idle_depth(checked.contents, bit_depth)
        return self._animals(checked, self.finder, workspace) if self.finder else checked

    def _animals(self, dishes: Checked, finder: Finder, workspace: Workspace) -> Checked:
        animals, empty, problems = search_dishes(dishes.samples, finder, self.root, workspace)
        for group in find_copies(dishes.samples, workspace):
            problems.append(copy_problem(group, "show one dish", "Keep one.", stops=True))
        if empty:
            message = "No animal was found in these dishes."
            remedy = (
                "Check that the floor is of one colour, and that the animals stand out from it."
            )
            files = [dish.path for dish in empty]
            problems.append(Problem("empty dish", message, remedy, files, stops=not animals))
        return replace(dishes, samples=animals, of_dishes=problems)

    def protocol_for(self, samples: Samples) -> tuple[Protocol, str]:
        """The protocol that was asked for or that suits the images, and a sentence on why."""
        name, why = self.adapter.protocol_name, ""
        if name is None and (suited := self.adapter.suited_protocol(samples)):
            name, why = suited
        return find_protocol(type(self.adapter), name), why


def find_samples(
    dataset: str | Path,
    data: Path | str | None,
    specimen: str | None,
    registry: Registry,
    *,
    protocol: str | None = None,
    missing_ok: bool = False,
    reading: Reading | None = None,
) -> Found:
    """Find the adapter and the folder, and list the files. The options are `load_benchmark`'s."""
    if own := own_location(dataset, registry):
        if data is not None:
            raise HarnessError(f"{dataset} says where the images are. Leave out --data.")
        cls = next(each.cls for each in registry.datasets if each.cls.takes_any_path)
    else:
        cls = registry.dataset(str(dataset)).cls
    adapter = make_adapter(cls, specimen, reading or Reading())
    finder = Finder.for_rule(specimen, adapter.reading.finder, registry)
    adapter.missing_ok = missing_ok
    is_own = any(plain_name(each.name) == plain_name(protocol or "") for each in cls.protocols)
    common = None if is_own else common_protocol(protocol)
    adapter.protocol_name = (
        None if protocol is None or common else find_protocol(cls, protocol).name
    )
    location = own or locate(adapter, data)
    name = own_name(location, registry) if cls.takes_any_path else cls.name
    listing = list_checked(adapter, location)
    if finder:
        layout = listing.layout.replace("--specimen image", f"--specimen {DISH}")
        listing = replace(listing, layout=re.sub(r", masks for 0 of \d+ images", "", layout))
    return Found(name, adapter, location, listing, finder, common)


def make_adapter(cls: type[Dataset], specimen: str | None, reading: Reading) -> Dataset:
    """An adapter that follows the user's options. One that it would ignore is refused."""
    if specimen is not None and not cls.takes_specimen_rule:
        raise HarnessError(f"{cls.name} defines its own specimens. Leave out --specimen.")
    if reading.label_level and not cls.takes_folder_options:
        raise HarnessError(f"{cls.name} defines its own classes. Leave out --label-level.")
    adapter = cls("image" if specimen == DISH else specimen)  # each dish is listed by itself
    adapter.reading = reading
    return adapter


def list_checked(adapter: Dataset, location: Path) -> Listing:
    """The adapter's samples, of which there is at least one, and what became of the other files."""
    if not (adapter.takes_folder_options or adapter.takes_manifest):
        refuse_table_options(location, adapter.reading)
    with plugin_code(f"Listing {adapter.name}"):
        listing = adapter.list_samples(location)
        if not isinstance(listing, Listing):
            raise TypeError("list_samples must return a harness.Listing")
        listing = replace(listing, samples=list(listing.samples))
        if not all(isinstance(sample, Sample) for sample in listing.samples):
            raise TypeError("a Listing must hold harness.Sample objects")
    root = location if location.is_dir() else location.parent
    if listing.samples and not adapter.takes_folder_options:
        listing = narrowed(listing, root, adapter.reading)
        if location.is_dir():
            listing = with_other_files(listing, root, adapter.reading)
    if listing.samples:
        if (asked := adapter.reading.input_column) and not listing.samples[0].inputs:
            raise HarnessError(
                f"{location} is not read from a manifest, so it has no column {asked[0]}. List its "
                "images in one, or leave out --input-column."
            )
        return listing
    facts = [f"{doubt.message} " for doubt in listing.doubts]
    if passed_over := summary(listing.passed_over, root):
        facts.append(f"{passed_over}. ")
    if adapter.reading.exclude:
        remedy = "Check that --exclude leaves some in."
    elif adapter.takes_any_path:
        remedy = "Give a folder of class folders."
    else:
        remedy = (
            "Give the dataset's folder, or unpack an archive with "
            f"`harness data import {adapter.name} ARCHIVE`."
        )
    images = "images" if adapter.takes_any_path else f"{adapter.name} images"
    raise HarnessError(f"There are no {images} in {location}. {''.join(facts)}{remedy}")


def find_protocol(dataset: type[Dataset], name: str | None) -> Protocol:
    for protocol in dataset.protocols:
        if name is None or plain_name(protocol.name) == plain_name(name):
            return protocol
    names = [*(p.name for p in dataset.protocols), *(p.name for p in COMMON_PROTOCOLS)]
    raise HarnessError(
        f"{dataset.name} has no protocol {name!r}.{suggestion(name or '', names)} "
        f"Its protocols are: {', '.join(names)}."
    )


class MissingDataError(HarnessError):
    """A named dataset is not in its usual place."""


def own_location(dataset: str | Path, registry: Registry) -> Path | None:
    """The folder or manifest, if one is named. A dataset's name wins over a folder's."""
    text, path = str(dataset), Path(dataset).expanduser()
    if isinstance(dataset, str) and any(
        plain_name(d.name) == plain_name(text) for d in registry.datasets
    ):
        return None
    if text and path.exists():
        if path.is_dir():
            return path.resolve()
        if path.suffix.lower() not in (*TABLE_SUFFIXES, *OTHER_TABLE_SUFFIXES):
            raise HarnessError(f"{path} is not a folder or a manifest (.csv, .tsv or .xlsx).")
        return path.parent.resolve() / path.name
    if (
        isinstance(dataset, Path)
        or {"/", os.sep} & set(text)
        or path.suffix.lower() in TABLE_SUFFIXES
    ):
        raise HarnessError(
            f"{path.absolute()} does not exist. Give a folder, a manifest or a name."
        )
    return None


def own_name(location: Path, registry: Registry) -> str:
    """Name a user's own photos, so that they never pass for a published dataset.

    Args:
        location: their folder or manifest.
        registry: the plugins, whose datasets' names are taken.

    Returns:
        What their board is called.
    """
    named = location.parent if plain_name(location.stem) == "manifest" else location
    name = readable_name(named.name if named.is_dir() else named.stem)
    taken = any(plain_name(name) == plain_name(each.name) for each in registry.datasets)
    return f"own-{name}" if taken or not name else name


def locate(adapter: Dataset, data: Path | str | None) -> Path:
    name = adapter.name
    if data is not None:
        given = Path(data).expanduser().absolute()
        if not given.exists():
            raise HarnessError(f"{given} does not exist. Give --data the folder that holds {name}.")
        is_manifest = adapter.takes_manifest and given.suffix.lower() in TABLE_SUFFIXES
        if not given.is_dir() and not is_manifest:
            raise HarnessError(
                f"{given} is a file, and --data takes a folder. If it is an archive, unpack it "
                f"with `harness data import {name} {shlex.quote(str(given))}`."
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
        f"To download them, run `harness data fetch {name}`." if adapter.downloads else "",
        adapter.source,
    ]
    if similar := sorted(str(path) for path in folder.parent.glob(f"{name}*") if path.is_dir()):
        lines.append(f"Similar folders, for --data: {', '.join(similar)}")
    lines.append(adapter.alternative)
    raise MissingDataError("\n".join(filter(None, lines)))
