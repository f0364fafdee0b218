"""`harness data check`: everything that is wrong with a dataset, in one pass."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.data.common_protocols import has_given_sides
from harness.data.contents import NOTHING_TO_GO_BY, is_blank
from harness.data.copies import copy_problem, find_copies, two_labels
from harness.data.finding import Found, find_samples
from harness.data.folders import by_reason
from harness.data.folds import GroupFolds
from harness.data.imaging.scales import with_scale_summary
from harness.data.spellings import similar_labels
from harness.errors import HarnessError, Problem, plugin_code
from harness.features.preparing import Preparer, cut_out_problems
from harness.methods.dataset import Reading
from harness.methods.registry import Registry
from harness.methods.samples import Fingerprint, Sample, Samples
from harness.methods.workspace import Workspace
from harness.parallel import core_count
from harness.text import some

MIN_SPECIMENS = 3
"""With fewer, three folds cannot each test the class."""
_MIN_SIDE = 32


@dataclass(frozen=True)
class Audit:
    """The counts are of the readable images. `classes` has each one's images and specimens."""

    dataset: str
    layout: str
    n_images: int
    n_specimens: int
    n_classes: int
    classes: dict[str, dict[str, int]]
    problems: list[Problem]
    passed_over: dict[str, list[str]] = field(default_factory=dict)
    """The files that are rightly left out, under each reason."""


def check_dataset(
    dataset: str | Path,
    *,
    data: Path | str | None = None,
    protocol: str | None = None,
    specimen: str | None = None,
    group_by: str | None = None,
    registry: Registry | None = None,
    jobs: int | None = None,
    **reading: Any,
) -> Audit:
    """Decode every image, and look for what would stop a run or flatter its score.

    Args:
        dataset, data, protocol, specimen, group_by, registry, jobs, reading: as for
            `load_benchmark`.

    Returns:
        The counts of images and specimens, and each problem with its files and its remedy.
    """
    found = find_samples(
        dataset,
        data,
        specimen,
        registry or Registry(),
        protocol=protocol,
        missing_ok=True,
        reading=Reading(**reading),
    )
    checked, workspace = found.checked(jobs), Workspace(threads=core_count(jobs))
    # A sample whose mask cannot be read still counts, so that its other faults are found too.
    given = checked.samples if found.finder else found.listing.samples
    listed = (sample for sample in given if sample.path in checked.contents)
    samples = [_with_readable_files(sample, checked.contents) for sample in listed]
    by_class = _grouped(samples, lambda sample: sample.label)
    counts = {
        str(label): {"images": len(own), "specimens": len(set(map(_specimen, own)))}
        for label, own in sorted(by_class.items())
    }
    pictured = [sample for sample in samples if any(sample.size)]
    tiny = [sample.path for sample in pictured if min(sample.size) < _MIN_SIDE]
    with_content = [s for s in pictured if min(s.size) >= _MIN_SIDE and not is_blank(s)]
    named = [
        *(
            Problem("unreadable", f"{e.cause[:1].upper()}{e.cause[1:]}.", e.remedy, [p])
            for p, e in checked.unreadable.items()
        ),
        *found.listing.doubts,
        *checked.problems,
        *checked.of_dishes,
        *_doubted_animals(samples),
        *_listed_twice(samples),
        *_duplicates(samples, workspace),
        *_mixed_specimens(samples),
        *similar_labels(samples),
        *_rare_classes(by_class),
        *_tiny(tiny),
        *_cut_outs(found, pictured, with_content, workspace),
    ]
    if group_by:
        named += _ungroupable(samples, group_by, found.location)
    if found.common:
        named += _unfit_protocol(samples, found)
    problems = [replace(each, files=sorted(set(each.names(found.root)))) for each in named]
    totals = len(samples), len(set(map(_specimen, samples))), len(counts)
    layout = with_scale_summary(found.listing.layout, checked.contents)
    passed_over = by_reason(found.listing.passed_over, found.root)
    return Audit(found.name, layout, *totals, counts, problems, passed_over)


def _with_readable_files(sample: Sample, contents: Mapping[Path, Fingerprint]) -> Sample:
    mask = sample.mask if sample.mask in contents else None
    return replace(sample, mask=mask, descriptors=None).with_fingerprints(contents)


def _specimen(sample: Sample) -> str:
    return sample.specimen or f"{sample.path}{sample.region or ''}"


def _grouped(samples: Iterable[Sample], key: Callable[[Sample], str]) -> dict[str, list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        groups[key(sample)].append(sample)
    return groups


def _unfit_protocol(samples: list[Sample], found: Found) -> Iterator[Problem]:
    """On the default protocol's folds, whose own faults are reported elsewhere."""
    assert found.common is not None
    try:
        with warnings.catch_warnings(action="ignore"):
            listed = Samples(samples)
            scheme = found.protocol_for(listed)[0].folds
            usual = scheme(listed)
    except HarnessError:
        return
    try:
        found.common.refold(listed, usual, has_given_sides(listed, scheme))
    except HarnessError as error:
        yield Problem("protocol", str(error))


def _ungroupable(samples: list[Sample], column: str, manifest: Path) -> Iterator[Problem]:
    try:
        GroupFolds(column)(Samples(samples))
    except HarnessError as error:
        yield Problem(
            "groups", str(error), f"Folds by {column} cannot be made until then.", [manifest]
        )


def _listed_twice(samples: list[Sample]) -> Iterator[Problem]:
    for (path, _), count in Counter((s.path, s.region) for s in samples).items():
        if count > 1:
            yield Problem(
                "listed twice", f"The image is listed {count} times.", "Keep one row.", [path]
            )


def _duplicates(samples: list[Sample], workspace: Workspace) -> Iterator[Problem]:
    for group in find_copies(samples, workspace):
        if disputed := list(two_labels([group])):
            yield from disputed
        elif len({(sample.fold, sample.roles) for sample in group}) > 1:
            remedy = "Keep one, or put them on one side. Published folds are left as they are."
            yield copy_problem(group, "are on both sides of the given split", remedy)
        elif len(set(map(_specimen, group))) > 1:
            remedy = "They count as one specimen. If they are two animals, one file is wrong."
            yield copy_problem(group, f"stand for different specimens of {group[0].label}", remedy)


def _mixed_specimens(samples: list[Sample]) -> Iterator[Problem]:
    def own_name(sample: Sample) -> str:
        return _specimen(sample).removeprefix(f"{sample.label}/")

    def having_two(
        groups: dict[str, list[Sample]], what: Callable[[Sample], Hashable]
    ) -> list[str]:
        return [name for name, views in groups.items() if len(set(map(what, views))) > 1]

    # Folders and patterns name a specimen within its class. Where names seldom recur between
    # classes, they are not serial numbers, and one that does recur is misfiled.
    specimens, names = _grouped(samples, _specimen), _grouped(samples, own_name)
    if 5 * len(having_two(names, lambda sample: sample.label)) > len(names):
        names = specimens
    for name in having_two(names, lambda sample: sample.label):
        labels = " and ".join(sorted({view.label for view in names[name]}))
        remedy = "Correct the label, or give the two specimens different names."
        files = [view.path for view in names[name]]
        yield Problem("two labels", f"The specimen {name} is labelled {labels}.", remedy, files)
    for name in having_two(specimens, lambda sample: (sample.fold, sample.roles)):
        files, remedy = [view.path for view in specimens[name]], "Put all its images in one fold."
        yield Problem("two folds", f"The specimen {name} is in two folds.", remedy, files)


def _rare_classes(by_class: dict[str, list[Sample]]) -> Iterator[Problem]:
    for label, own in sorted(by_class.items()):
        one, many = ("dish", "dishes") if own[0].outline else ("specimen", "specimens")
        if (n := len({s.path if s.outline else _specimen(s) for s in own})) < MIN_SPECIMENS:
            message = f"{label} has {n} {many if n > 1 else one}, and folds need {MIN_SPECIMENS}."
            remedy = f"Add {many}, merge it into a higher taxon, or leave it out."
            yield Problem(f"too few {many}", message, remedy, [sample.path for sample in own])


def _doubted_animals(samples: list[Sample]) -> Iterator[Problem]:
    remedy = "`harness data preview` shows these first. Spread the animals so that none touch."
    for doubt, own in _grouped(samples, lambda s: s.outline.doubt if s.outline else "").items():
        if doubt:
            message = f"{doubt.capitalize()}: {some(list(map(_specimen, own)))}."
            yield Problem("doubtful animals", message, remedy, [sample.path for sample in own])


def _tiny(files: list[Path]) -> Iterator[Problem]:
    if files:
        message = f"These images are under {_MIN_SIDE} pixels wide or high."
        yield Problem("tiny", message, NOTHING_TO_GO_BY, files)


def _cut_outs(
    found: Found, pictured: list[Sample], with_content: list[Sample], workspace: Workspace
) -> list[Problem]:
    """The images are cut out as a run would, which then finds their masks in the cache."""
    if not with_content:
        return []
    # Without specimens and folds, whose faults `Samples` would refuse and the check reports.
    plain = {(s.path, s.region): replace(s, specimen=None, fold=None, roles=()) for s in pictured}
    samples = Samples(list(plain.values()))
    with plugin_code(f"The protocol of {found.name}"):
        extraction = found.protocol_for(samples)[0].extraction_for(samples)
    return cut_out_problems(Preparer(extraction, workspace).flaws(with_content))
