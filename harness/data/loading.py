"""From what the user calls a dataset to its listed files, its checked samples and its folds."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from harness.arrays import Ints
from harness.data.common_protocols import OPEN_SET
from harness.data.contents import Checked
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
from harness.data.dishes import refuse_uncounted
from harness.data.finding import Found, find_samples, own_location
from harness.data.folders import summary
from harness.data.folds import GroupFolds, SpecimenFolds, check_folds
from harness.data.imaging.scales import scales_of, with_scale_summary
from harness.data.inputs import input_kinds, refuse_answers_as_inputs
from harness.data.other_dataset import Side, crossed
from harness.data.spellings import similar_labels
from harness.data.synthetic import is_synthetic
from harness.digests import digest
from harness.errors import FileError, HarnessError, Problem, plugin_code
from harness.methods.dataset import Counts, Dataset, Protocol, Reading
from harness.methods.extraction import Extraction
from harness.methods.registry import Registry
from harness.methods.samples import Fold, Levels, Sample, Samples
from harness.methods.workspace import Workspace
from harness.parallel import core_count
from harness.text import plain_name, relative_path, some

Copy = Literal["full", "subset", "synthetic"]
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

        def own(sample: Sample) -> str:
            if self.tested_on and sample.roles == ("test",):
                return f"{self.tested_on[0]}/{relative_path(sample.path, self.tested_on[1])}"
            return relative_path(sample.path, self.root)

        return list(map(own, self.samples.items))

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
    reader = _Reader(registry, specimen, said, skip_unreadable, jobs)
    first, second = (reader, None) if test_on is None else reader.for_both(dataset, test_on)
    found = first.find(dataset, data, protocol)
    if group_by and any(sample.roles and sample.columns for sample in found.listing.samples):
        raise HarnessError(
            f"{found.location} has a split of its own, and --group-by would train on its test "
            "images. Leave out --group-by, or give every row the split train."
        )
    read, cls = first.read(found), type(found.adapter)
    listed, copies, layout = read.samples, read.copies, read.layout
    other = second and second.read(second.find(test_on or ""), scales_of(listed.contents))
    with plugin_code(f"The protocol of {found.name}"):
        chosen, why = found.protocol_for(listed)
    with plugin_code(f"The protocol {chosen.name} of {found.name}"):
        if other:
            trained, keeps_untrained = (
                read.side(),
                found.common is not None and found.common.name == OPEN_SET,
            )
            samples, fold, remarks = crossed(
                trained, other.side(), reader.workspace, keeps_untrained=keeps_untrained
            )
            folds, own = [fold], trained.samples
        else:
            scheme = GroupFolds(group_by) if group_by else chosen.folds
            samples, folds = _split(listed, scheme, copies, found.root, is_own=cls.takes_any_path)
            remarks, own = [], samples
        if notes := [note for note in (why, _of_copies(listed, own)) if note]:
            layout = ". ".join([layout or "the published layout", *notes])
        extraction = chosen.extraction_for(own)
        if common := found.common:
            are_given = bool(group_by) or any(_has_its_side(sample) for sample in samples.items)
            folds = common.refold(samples, folds, are_given)
            chosen = replace(chosen, name=common.name, description=common.description)
        check_folds(samples, folds, withholds_taxa=bool(common and common.name == OPEN_SET))
    for remark in remarks:
        Problem("other dataset", remark).report()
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


def _has_its_side(sample: Sample) -> bool:
    """Whether a given split, or its dish, ties it to one side of a fold."""
    return bool(sample.roles or sample.outline) or sample.fold is not None


class _Read(NamedTuple):
    """A dataset's checked samples, before they have folds."""

    found: Found
    samples: Samples
    copies: Copies
    layout: str
    skipped: tuple[str, ...]
    copy: Copy

    def side(self) -> Side:
        """All of it, with its copies joined, as one side of a fold."""
        root = self.found.root
        for problem in two_labels(self.copies) if self.found.adapter.takes_any_path else ():
            problem.report(root)
        return Side(self.found.name, root, joined(self.samples, self.copies, root))


@dataclass(frozen=True)
class _Reader:
    """The options of `load_benchmark` that say how to read a dataset."""

    registry: Registry
    specimen: str | None
    reading: Reading
    skip_unreadable: bool
    jobs: int | None

    @property
    def workspace(self) -> Workspace:
        return Workspace(threads=core_count(self.jobs))

    def for_both(self, dataset: str | Path, other: str | Path) -> tuple["_Reader", "_Reader"]:
        """Beside a user's own photos, a named dataset takes none of the options for those."""
        are_own = [own_location(each, self.registry) is not None for each in (dataset, other)]
        # Only one of the two may be a manifest.
        tables = [*self.reading.for_other_tables, *["label_column", "encoding"] * all(are_own)]
        said = replace(self, reading=replace(self.reading, for_other_tables=tables))
        plain = replace(
            self, specimen=None, reading=Reading(input_column=self.reading.input_column)
        )
        first, second = (said if is_own or not any(are_own) else plain for is_own in are_own)
        return first, second

    def find(
        self, dataset: str | Path, data: Path | str | None = None, protocol: str | None = None
    ) -> Found:
        options = {
            "protocol": protocol,
            "missing_ok": self.skip_unreadable,
            "reading": self.reading,
        }
        return find_samples(dataset, data, self.specimen, self.registry, **options)  # type: ignore[arg-type]

    def read(self, found: Found, scales: Mapping[str, Levels] | None = None) -> _Read:
        cls, may_skip = type(found.adapter), self.skip_unreadable
        for doubt in (*found.listing.doubts, *similar_labels(found.listing.samples)):
            doubt.report()
        checked = found.checked(self.jobs, decode=may_skip or cls.takes_any_path, scales=scales)
        skipped, listed = _skipped(checked, found.root, may_skip), Samples(checked.samples)
        refuse_uncounted(checked.of_dishes)
        for problem in [*checked.problems, *checked.of_dishes]:
            problem.report(found.root)
        layout = with_scale_summary(found.listing.layout, checked.contents)
        if passed_over := summary(found.listing.passed_over, found.root):
            layout = f"{layout or 'the published layout'}. {passed_over}"
        some_images = listed.items[:: len(listed) // 50 + 1]
        synthetic = found.listing.synthetic or any(is_synthetic(s.path) for s in some_images)
        expected = found.listing.expected or cls.expected
        copy: Copy = "synthetic" if synthetic else _copy(cls.name, expected, listed)
        return _Read(
            found, listed, find_copies(listed.items, self.workspace), layout, skipped, copy
        )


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


def _skipped(checked: Checked, root: Path, may_skip: bool) -> tuple[str, ...]:
    """The names of the unreadable files, which stop the command unless they may be skipped."""
    skipped = [relative_path(path, root) for path in checked.unreadable]
    if skipped and not (may_skip and checked.samples):
        others = f" These cannot be read either: {some(skipped[1:])}." if skipped[1:] else ""
        remedy = " --skip-unreadable leaves such files out." if checked.samples else ""
        raise FileError(f"{next(iter(checked.unreadable.values()))}{others}{remedy}")
    if skipped:
        message = f"Left out as unreadable: {some(skipped)}."
        Problem("unreadable", message, "`harness data check` says why.").report()
    return tuple(skipped)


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
    message = (
        f"This copy of {name} has {found}. It is marked as a subset: its scores cannot be "
        "compared with published ones."
    )
    Problem("subset", message).report()
    return "subset"
