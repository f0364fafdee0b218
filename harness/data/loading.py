"""From what the user calls a dataset to its listed files, its checked samples and its folds."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Ints
from harness.data.checked_dataset import CheckedDataset, Copy, DatasetReader
from harness.data.common_protocols import OPEN_SET, has_given_sides
from harness.data.copies import (
    Copies,
    among,
    copy_problem,
    crossing,
    find_copies,
    joined,
    specimen_name,
    tested_copies,
    two_labels,
    unjoined,
)
from harness.data.folds import GroupFolds, SpecimenFolds, check_folds
from harness.data.imaging.scales import scales_of
from harness.data.inputs import input_kinds, refuse_answers_as_inputs
from harness.data.other_dataset import crossed
from harness.digests import digest
from harness.errors import HarnessError, Problem, plugin_code
from harness.methods.dataset import Dataset, Protocol, Reading
from harness.methods.extraction import Extraction
from harness.methods.registry import Registry
from harness.methods.samples import Fold, Sample, Samples
from harness.methods.workspace import Workspace
from harness.text import plain_name, relative_path

_Dealt = SpecimenFolds | GroupFolds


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
    adapter: type[Dataset] | None = None
    skipped: tuple[str, ...] = ()
    """The unreadable files that were left out."""
    marks: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    """`marks` and `options` go into each `RunSpec`."""
    derived_options: Mapping[str, Any] = field(default_factory=dict)
    """What `derived` adds to the options."""
    specimen_rule: str | None = None
    """The rule that told the specimens from the paths, if one did."""
    crossing_copies: int = 0
    """How many test images have a copy among their fold's training images, in any fold.

    Only a named dataset's published folds can have any.
    """
    listed_specimens: Mapping[Path, str | None] = field(default_factory=dict, repr=False)
    """If copies have joined some specimens, the one that each file was listed under."""
    unjoined_copies: Sequence[Sequence[str]] = field(default=(), repr=False)
    """The digests of each picture that published folds keep as several specimens."""
    finder: str | None = None
    """What `--finder` said. In `options` it has lost its paths."""
    common_protocol: str | None = None
    """The protocol's name, if it is one of those that every dataset has, such as open-set."""
    tested_on: tuple[str, Path] | None = None
    """The name and the root of the other dataset that has the test images, if there is one."""
    remarks: tuple[str, ...] = ()
    """What its board says of how the samples were chosen."""
    taxonomy: Path | None = None
    """The table that `--taxonomy` names, in place of the dataset's own."""

    @property
    def withholds_taxa(self) -> bool:
        return self.common_protocol == OPEN_SET

    @property
    def metric(self) -> str:
        """What its board ranks by. Settings are chosen by the protocol's, which is an accuracy."""
        return "auroc" if self.withholds_taxa else self.protocol.metric

    def refuse_special_folds(self, command: str) -> None:
        """For a job that needs every taxon, and all its specimens, on the training side."""
        if self.common_protocol or self.tested_on:
            option = "--test-on" if self.tested_on else f"--protocol {self.common_protocol}"
            raise HarnessError(f"{option} is for ranking methods, not for {command}. Leave it out.")

    @cached_property
    def board_id(self) -> str:
        """The same for the same samples and fold assignment, wherever the files are."""
        folds = [[rows.tolist() for rows in fold.roles().values()] for fold in self.folds]
        # A folder's name is left out, so that renaming it keeps the board.
        name = self.adapter.name if self.adapter else self.dataset
        # A study's runs are never listed, so they must not stand in for ordinary ones.
        derived = ["study"] if "study" in self.marks else []
        derived += [OPEN_SET] * self.withholds_taxa
        return digest(name, self.copy, self.samples.key, folds, *derived)[:16]

    @cached_property
    def paths(self) -> list[str]:
        """Each sample's path from the root. One of another dataset starts with that one's name."""
        pairs = zip(self.samples.items, self.paths_from_own_roots, strict=True)
        return [f"{other[0]}/{path}" if (other := self._other(s)) else path for s, path in pairs]

    @cached_property
    def paths_from_own_roots(self) -> list[str]:
        roots = ((self._other(sample) or ("", self.root))[1] for sample in self.samples.items)
        return [
            relative_path(s.path, root) for s, root in zip(self.samples.items, roots, strict=True)
        ]

    def _other(self, sample: Sample) -> tuple[str, Path] | None:
        return self.tested_on if sample.roles == ("test",) else None

    @cached_property
    def addresses(self) -> list[str]:
        """As `paths`, but a region has its box as in a URL: `dish.jpg#xywh=10,20,30,40`."""
        boxes = (s.region and ",".join(map(str, s.region)) for s in self.samples.items)
        return [f"{p}#xywh={box}" if box else p for p, box in zip(self.paths, boxes, strict=True)]

    def derived(
        self, rows: Iterable[int], folds: Callable[[Samples], Sequence[Fold]], *marks: str
    ) -> "Benchmark":
        """Some of the samples under other folds. Its runs are stored, but on no leaderboard."""
        samples, is_dealt = Samples(self.samples.at(rows)), isinstance(folds, _Dealt)
        if is_dealt:  # under published folds, copies were left as specimens of their own
            samples = joined(samples, find_copies(samples.items, Workspace()), self.root)
        made = list(folds(samples))
        if "split by image" not in marks:
            check_folds(samples, made)
        part = self.copy == "full" and len(samples) < len(self.samples)
        return replace(
            self,
            protocol=replace(self.protocol, published=()),
            layout="",
            copy="subset" if part else self.copy,
            samples=samples,
            folds=made,
            crossing_copies=0 if is_dealt else self.crossing_copies,
            unjoined_copies=() if is_dealt else self.unjoined_copies,
            marks=(*self.marks, "study", *marks),
            options={**self.options, **self.derived_options},
        )

    def without_inputs(self) -> "Benchmark":
        """The same board, for a run that is given nothing but the pictures."""
        if "input-column" not in self.options:
            return self
        options = {name: own for name, own in self.options.items() if name != "input-column"}
        samples = Samples([replace(sample, inputs={}) for sample in self.samples.items])
        return replace(self, samples=samples, options=options)

    @cached_property
    def specimen_names(self) -> list[str]:
        """Each sample's specimen. An image that stands alone goes by its path."""
        return [specimen_name(sample, self.root) for sample in self.samples.items]

    def training(self, rows: Ints) -> list[Sample]:
        """These samples with all that no inner fold may part as one specimen: copies, or a dish."""
        items = self.samples.at(rows)
        if any(sample.outline for sample in items):
            pairs = zip(items, self.samples.kept_apart(rows).tolist(), strict=True)
            return Samples([replace(sample, specimen=str(n)) for sample, n in pairs]).items
        if not self.unjoined_copies:
            return items
        return joined(Samples(items), among(items, self.unjoined_copies), self.root).items

    def training_parts(self, rows: Ints) -> list[int] | None:
        """For each of `training(rows)`, the fold that tests it, if they make up whole test sets."""
        if self.unjoined_copies or any(sample.outline for sample in self.samples.at(rows)):
            return None  # `training` gives them another order
        parts = np.full(len(self.samples), -1)
        for number, fold in enumerate(self.folds):
            if np.isin(fold.test, rows).all():
                parts[fold.test] = number
        return None if (parts[rows] < 0).any() else parts[rows].tolist()

    def unseen(self, rows: Ints) -> list[Sample]:
        """These samples in `scoring_order`, with nothing but their pictures and inputs."""
        return [
            Sample(
                s.path,
                mask=s.mask,
                descriptors=s.descriptors,
                region=s.region,
                outline=s.outline,
                fingerprints=s.fingerprints,
                inputs=s.inputs,
            )
            for s in self.samples.at(self.scoring_order(rows))
        ]

    def scoring_order(self, rows: Ints) -> Ints:
        """The rows by their content's digest, which scatters classes and a specimen's views."""
        keys = [self.samples.digests[row] for row in rows]
        # The digests of one photograph's regions all start alike.
        keys = [
            digest(key) if s.region else key
            for key, s in zip(keys, self.samples.at(rows), strict=True)
        ]
        return rows[np.argsort(keys, kind="stable")]

    def assignments(self) -> Iterator[Assignment]:
        """Each image's role in each fold that uses it."""
        for number, fold in enumerate(self.folds):
            for role, rows in fold.roles().items():
                for row in sorted(rows.tolist(), key=self.addresses.__getitem__):
                    path, label = self.addresses[row], self.samples.items[row].label
                    yield Assignment(path, label, self.specimen_names[row], number, role)


def load_benchmark(
    dataset: str | Path,
    *,
    data: Path | str | None = None,
    protocol: str | None = None,
    specimen: str | None = None,
    registry: Registry | None = None,
    group_by: str | None = None,
    skip_unreadable: bool = False,
    test_on: str | Path | None = None,
    jobs: int | None = 1,
    **reading: Any,
) -> Benchmark:
    """List a dataset's files, fingerprint them and make its folds.

    A user's own images are each decoded once, so that all the bad ones are named together. Copies
    of one picture become one specimen, unless a named dataset's published folds say otherwise.

    Args:
        dataset: a dataset's name, a folder or a manifest.
        data: the folder of a named dataset. The default is `$HARNESS_DATA/NAME`.
        protocol: the name of one of the dataset's protocols, or one that every dataset has:
            "open-set", "1-shot", "5-shot" or "20-shot". The default is the dataset's first.
        specimen: "folder", "image", "dish" or a regular expression that tells specimens from
            paths.
        registry: the plugins to look in. The default is the installed ones.
        group_by: a manifest's column whose values are each kept in one fold.
        skip_unreadable: leave out the files that cannot be read, and record that.
        test_on: another dataset, given as `dataset` is. The one fold then trains on all of the
            first and tests on this one. `specimen` and `reading` hold for a user's own photos.
        jobs: the cores that decode images. None stands for all of them.
        reading: the fields of `Reading`, such as `encoding`.

    Returns:
        The samples and folds, which `evaluate`, `train` and `study` accept as their dataset.

    Examples:
        >>> benchmark = harness.load_benchmark(larvae)
        >>> benchmark.protocol.name, len(benchmark.folds)
        ('aligned', 3)
    """
    said, registry = Reading(**reading), registry or Registry()
    if test_on is not None and group_by:
        raise HarnessError("--test-on makes the one fold, so --group-by cannot act. Leave out one.")
    reader = DatasetReader(registry, specimen, said, skip_unreadable, jobs)
    first, second = (reader, None) if test_on is None else reader.for_both(dataset, test_on)
    found = first.find(dataset, data, protocol)
    if group_by and any(sample.roles and sample.columns for sample in found.listing.samples):
        raise HarnessError(
            f"{found.location} has a split of its own, and --group-by would train on its test "
            "images. Leave out --group-by, or give every row the split train."
        )
    read, cls = first.read(found), type(found.adapter)
    listed, copies, common = read.samples, read.copies, found.common
    other = second.read(second.find(test_on or ""), scales_of(listed.contents)) if second else None
    with plugin_code(f"The protocol of {found.name}"):
        chosen, why = found.protocol_for(listed)
    with plugin_code(f"The protocol {chosen.name} of {found.name}"):
        scheme = GroupFolds(group_by) if group_by else chosen.folds
        samples, folds, own, remarks = _dealt(read, other, scheme, reader.workspace)
        extraction = chosen.extraction_for(own)
    notes = [note for note in (why, _of_copies(listed, own)) if note]
    layout = ". ".join([read.layout or "the published layout", *notes]) if notes else read.layout
    if common:
        chosen = replace(chosen, name=common.name, description=common.description)
    if group_by or common or other:
        chosen = replace(chosen, published=())
    if input_kinds(samples.items):
        refuse_answers_as_inputs(samples.items)
    sides = [read, other] if other else [read]
    skipped = tuple(name for side in sides for name in side.skipped)
    copy = min((side.copy for side in sides), key=("synthetic", "subset", "full").index)
    options = {
        "dataset": cls.takes_any_path and "PATH",
        "data": data and "PATH",
        "test-on": other and ("OTHER" if other.found.adapter.takes_any_path else other.found.name),
        "specimen": specimen,
        "group-by": group_by,
        "skip-unreadable": bool(skipped),
        **said.options,
    }
    return Benchmark(
        *(found.name, chosen, found.root, layout, copy, samples, folds, extraction),
        adapter=cls,
        specimen_rule=specimen or found.listing.specimen_rule,
        crossing_copies=tested_copies(samples, copies, folds),
        listed_specimens={s.path: s.specimen for s in listed.items} if copies else {},
        unjoined_copies=unjoined(samples, copies),
        skipped=skipped,
        finder=said.finder,
        marks=("skipped images",) * bool(skipped)
        + ("pretrained",) * any(s.found.finder and s.found.finder.stage.pretrained for s in sides),
        options={name: value for name, value in options.items() if value},
        common_protocol=common.name if common else None,
        tested_on=(other.found.name, other.found.root) if other else None,
        remarks=tuple(remarks),
    )


class _Dealing(NamedTuple):
    """`own` has those of the samples that are not another dataset's."""

    samples: Samples
    folds: list[Fold]
    own: Samples
    remarks: list[str]


def _dealt(
    read: CheckedDataset,
    other: CheckedDataset | None,
    scheme: Callable[[Samples], Sequence[Fold]],
    workspace: Workspace,
) -> _Dealing:
    found, common = read.found, read.found.common
    is_open = common is not None and common.name == OPEN_SET
    if other:
        trained = read.side()
        samples, fold, remarks = crossed(trained, other.side(), workspace, keeps_untrained=is_open)
        folds, own = [fold], trained.samples
    else:
        is_own = found.adapter.takes_any_path
        samples, folds = _split(read.samples, scheme, read.copies, found.root, is_own=is_own)
        remarks, own = [], samples
    # Another dataset may bring the unseen taxa itself.
    if common and samples.classes == own.classes:
        folds = common.refold(samples, folds, has_given_sides(samples, scheme))
    check_folds(samples, folds, withholds_taxa=is_open)
    for remark in remarks:
        Problem("other dataset", remark).report()
    return _Dealing(samples, folds, own, remarks)


def _split(
    listed: Samples,
    scheme: Callable[[Samples], Sequence[Fold]],
    copies: Copies,
    root: Path,
    *,
    is_own: bool,
) -> tuple[Samples, list[Fold]]:
    """The samples with their copies joined, and their folds. Published folds stay as they are."""

    def folds_of(samples: Samples) -> list[Fold]:
        sides = ((fold.train, fold.test, fold.validation) for fold in scheme(samples))
        return [Fold(*(np.unique(rows).astype(np.int64) for rows in own)) for own in sides]

    if is_own:
        for problem in two_labels(copies):
            problem.report(root)
    is_given = any(sample.roles or sample.fold is not None for sample in listed.items)
    if is_own or not is_given or isinstance(scheme, _Dealt):
        samples = joined(listed, copies, root)
        folds = folds_of(samples)
        if not (crosses := crossing(samples, copies, folds)):
            return samples, folds
        if is_own:
            remedy = "Keep one, or put them on one side. `harness data check` lists all copies."
            fault = "are on both sides of the given split"
            copy_problem(crosses[0], fault, remedy, stops=True).report(root)
    return listed, folds_of(listed)


def _of_copies(listed: Samples, samples: Samples) -> str:
    """What `joined` did, for the user."""
    if samples.n_specimens == listed.n_specimens and len(samples) == len(listed):
        return ""
    disputed = len(listed) - len(samples)
    left_out = f", and {disputed} that are filed under two classes are left out" * bool(disputed)
    return (
        f"Copies of one picture count as one specimen{left_out}, which leaves "
        f"{samples.n_specimens} specimens of {listed.n_specimens}"
    )


def as_benchmark(
    dataset: str | Path | Benchmark, registry: Registry, jobs: int | None, **loading: Any
) -> Benchmark:
    """Load the dataset. If it is loaded already, the options must say what it was loaded with."""
    if not isinstance(dataset, Benchmark):
        return load_benchmark(dataset, registry=registry, jobs=jobs, **loading)
    for name in _contradicted(dataset, **loading):
        raise HarnessError(
            f"This Benchmark of {dataset.dataset} (protocol {dataset.protocol.name}) was not "
            f"loaded with {name}={loading[name]!r}. Give that to load_benchmark, or give the "
            "dataset's name or folder here in place of the Benchmark."
        )
    return dataset


def _contradicted(
    benchmark: Benchmark,
    *,
    data: Path | str | None = None,
    protocol: str | None = None,
    specimen: str | None = None,
    group_by: str | None = None,
    test_on: str | Path | None = None,
    skip_unreadable: bool = False,  # it always holds: every sample of a Benchmark is readable
    **reading: Any,
) -> Iterator[str]:
    if data is not None:
        place = Path(data).expanduser()
        if (place.parent if place.is_file() else place).resolve() != benchmark.root:
            yield "data"
    if protocol is not None and plain_name(protocol) != plain_name(benchmark.protocol.name):
        yield "protocol"
    if test_on is not None and (
        not benchmark.tested_on
        or plain_name(benchmark.tested_on[0]) != plain_name(Path(test_on).stem)
    ):
        yield "test_on"
    if specimen not in (None, benchmark.specimen_rule):
        yield "specimen"
    for option, value in {"group-by": group_by, **Reading(**reading).options}.items():
        if value not in (None, benchmark.options.get(option)):
            yield option.replace("-", "_")
