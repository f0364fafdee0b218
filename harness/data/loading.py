"""From what the user calls a dataset to its listed files, its checked samples and its folds."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from harness.arrays import Ints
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
from harness.data.finding import find_protocol, find_samples
from harness.data.folders import summary
from harness.data.folds import GroupFolds, SpecimenFolds, check_folds
from harness.data.imaging.scales import with_scale_summary
from harness.data.spellings import similar_labels
from harness.data.synthetic import is_synthetic
from harness.digests import digest
from harness.errors import FileError, HarnessError, Problem, plugin_code
from harness.methods.dataset import Counts, Dataset, Protocol, Reading
from harness.methods.extraction import Extraction
from harness.methods.registry import Registry
from harness.methods.samples import Fold, Sample, Samples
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

    @cached_property
    def board_id(self) -> str:
        """The same for the same samples and fold assignment, wherever the files are."""
        folds = [[rows.tolist() for rows in fold.roles().values()] for fold in self.folds]
        # A folder's name is left out, so that renaming it keeps the board.
        name = self.adapter.name if self.adapter else self.dataset
        # A study's runs are never listed, so they must not stand in for ordinary ones.
        derived = ["study"] if "study" in self.marks else []
        return digest(name, self.copy, self.samples.key, folds, *derived)[:16]

    @cached_property
    def paths(self) -> list[str]:
        """Each sample's path from the root."""
        return [relative_path(sample.path, self.root) for sample in self.samples.items]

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
        """These samples in `scoring_order`, with nothing but their pictures."""
        return [
            Sample(
                s.path,
                mask=s.mask,
                descriptors=s.descriptors,
                region=s.region,
                outline=s.outline,
                fingerprints=s.fingerprints,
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
    jobs: int | None = 1,
    **reading: Any,
) -> Benchmark:
    """List a dataset's files, fingerprint them and make its folds.

    A user's own images are each decoded once, so that all the bad ones are named together. Copies
    of one picture become one specimen, unless a named dataset's published folds say otherwise.

    Args:
        dataset: a dataset's name, a folder or a manifest.
        data: the folder of a named dataset. The default is `$HARNESS_DATA/NAME`.
        protocol: the name of one of the dataset's protocols. The default is its first.
        specimen: "folder", "image", "dish" or a regular expression that tells specimens from
            paths.
        registry: the plugins to look in. The default is the installed ones.
        group_by: a manifest's column whose values are each kept in one fold.
        skip_unreadable: leave out the files that cannot be read, and record that.
        jobs: the cores that decode images. None stands for all of them.
        reading: the fields of `Reading`, such as `encoding`.

    Returns:
        The samples and folds, which `evaluate`, `train` and `study` accept as their dataset.

    Examples:
        >>> benchmark = harness.load_benchmark(larvae)
        >>> benchmark.protocol.name, len(benchmark.folds)
        ('aligned', 3)
    """
    said = Reading(**reading)
    found = find_samples(
        dataset,
        data,
        specimen,
        registry or Registry(),
        protocol=protocol,
        missing_ok=skip_unreadable,
        reading=said,
    )
    cls = type(found.adapter)
    chosen = find_protocol(cls, protocol)
    if group_by and any(sample.roles and sample.columns for sample in found.listing.samples):
        raise HarnessError(
            f"{found.location} has a split of its own, and --group-by would train on its test "
            "images. Leave out --group-by, or give every row the split train."
        )
    for doubt in (*found.listing.doubts, *similar_labels(found.listing.samples)):
        doubt.report()
    checked = found.checked(jobs, decode=skip_unreadable or cls.takes_any_path)
    skipped, listed = _skipped(checked, found.root, skip_unreadable), Samples(checked.samples)
    refuse_uncounted(checked.of_dishes)
    for problem in [*checked.problems, *checked.of_dishes]:
        problem.report(found.root)
    layout = with_scale_summary(found.listing.layout, checked.contents)
    if passed_over := summary(found.listing.passed_over, found.root):
        layout = f"{layout or 'the published layout'}. {passed_over}"
    copies = find_copies(listed.items, Workspace(threads=core_count(jobs)))
    with plugin_code(f"The protocol {chosen.name} of {found.name}"):
        chosen, why = found.protocol_for(listed)
        scheme = GroupFolds(group_by) if group_by else chosen.folds
        samples, folds = _split(listed, scheme, copies, found.root, is_own=cls.takes_any_path)
        if notes := [note for note in (why, _of_copies(listed, samples)) if note]:
            layout = ". ".join([layout or "the published layout", *notes])
        check_folds(samples, folds)
        extraction = chosen.extraction_for(samples)
    if group_by:
        chosen = replace(chosen, published=())
    some_images = samples.items[:: len(samples) // 50 + 1]
    synthetic = found.listing.synthetic or any(is_synthetic(sample.path) for sample in some_images)
    expected = found.listing.expected or cls.expected
    copy = "synthetic" if synthetic else _copy(cls.name, expected, listed)
    options = {
        "dataset": cls.takes_any_path and "PATH",
        "data": data and "PATH",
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
        + ("pretrained",) * bool(found.finder and found.finder.stage.pretrained),
        options={name: value for name, value in options.items() if value},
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
        if not (crossed := crossing(samples, copies, folds)):
            return samples, folds
        if is_own:
            remedy = "Keep one, or put them on one side. `harness data check` lists all copies."
            fault = "are on both sides of the given split"
            copy_problem(crossed[0], fault, remedy, stops=True).report(root)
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
    skip_unreadable: bool = False,  # it always holds: every sample of a Benchmark is readable
    **reading: Any,
) -> Iterator[str]:
    if data is not None:
        place = Path(data).expanduser()
        if (place.parent if place.is_file() else place).resolve() != benchmark.root:
            yield "data"
    if protocol is not None and plain_name(protocol) != plain_name(benchmark.protocol.name):
        yield "protocol"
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
