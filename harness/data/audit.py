"""`harness data check`: everything that is wrong with a dataset, in one pass."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from harness import vision
from harness.arrays import Bytes
from harness.data.cut_outs import cut_out_doubts
from harness.data.finding import Found, find_samples
from harness.data.folders import by_reason
from harness.data.folds import GroupFolds
from harness.data.frames import are_one_picture, flawed_cut_outs
from harness.data.imaging.reading import read_image, reading_doubts
from harness.data.imaging.scales import with_scale_summary
from harness.data.spellings import similar_labels
from harness.errors import HarnessError, Problem, UnreadableError
from harness.methods.dataset import Reading
from harness.methods.registry import Registry
from harness.methods.samples import Fingerprint, Sample, Samples
from harness.parallel import core_count, thread_map
from harness.state.cache import Cache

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
    threads = core_count(jobs)
    contents, errors = found.fingerprints(Cache(), decode_masks=True, threads=threads)
    thumbnails = _thumbnails(found, contents, errors, threads)
    samples = [s for s in found.listing.samples if s.path not in errors]
    by_class = _grouped(samples, lambda sample: sample.label)
    counts = {
        str(label): {"images": len(own), "specimens": len(set(map(_specimen, own)))}
        for label, own in sorted(by_class.items())
    }
    without_content = list(_without_content(contents, thumbnails))
    named = [
        *(
            Problem("unreadable", f"{e.cause[:1].upper()}{e.cause[1:]}.", e.remedy, [p])
            for p, e in errors.items()
        ),
        *found.listing.doubts,
        *reading_doubts({path: each for path, each in contents.items() if path not in errors}),
        *_listed_twice(samples),
        *_duplicates(samples, contents, thumbnails),
        *_mixed_specimens(samples),
        *similar_labels(samples),
        *_rare_classes(by_class, counts),
        *without_content,
    ]
    reported = {path for problem in without_content for path in problem.files}
    pictured = [sample for sample in samples if sample.path in thumbnails]
    flaws = flawed_cut_outs(found.adapter, pictured, contents, threads)
    named += cut_out_doubts({path: flaw for path, flaw in flaws.items() if path not in reported})
    if group_by:
        named += _ungroupable(samples, contents, group_by, found.location)
    problems = [replace(each, files=sorted(set(each.names(found.root)))) for each in named]
    totals = len(samples), len(set(map(_specimen, samples))), len(counts)
    layout = with_scale_summary(found.listing.layout, contents)
    passed_over = by_reason(found.listing.passed_over, found.root)
    return Audit(found.name, layout, *totals, counts, problems, passed_over)


def _thumbnails(
    found: Found,
    contents: dict[Path, Fingerprint],
    errors: dict[Path, UnreadableError],
    threads: int,
) -> dict[Path, Bytes]:
    """Of the photographs. What does not decode is added to `errors`."""
    small = {}

    def shrink(path: Path) -> None:
        try:
            small[path] = vision.thumbnail(
                read_image(path, frame=128, levels=contents[path].levels)
            )
        except UnreadableError as error:
            errors[path] = error

    paths = dict.fromkeys(sample.path for sample in found.listing.samples)
    list(thread_map(shrink, [p for p in paths if p in contents and contents[p].width], threads))
    return {s.path: small[s.path] for s in found.listing.samples if s.path in small}


def _specimen(sample: Sample) -> str:
    return sample.specimen or str(sample.path)


def _grouped(samples: Iterable[Sample], key: Callable[[Sample], str]) -> dict[str, list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        groups[key(sample)].append(sample)
    return groups


def _ungroupable(
    samples: list[Sample], contents: dict[Path, Fingerprint], column: str, manifest: Path
) -> Iterator[Problem]:
    try:
        GroupFolds(column)(Samples([replace(sample, mask=None) for sample in samples], contents))
    except HarnessError as error:
        yield Problem(
            "groups", str(error), f"Folds by {column} cannot be made until then.", [manifest]
        )


def _listed_twice(samples: list[Sample]) -> Iterator[Problem]:
    for path, count in Counter(sample.path for sample in samples).items():
        if count > 1:
            yield Problem(
                "listed twice", f"The image is listed {count} times.", "Keep one row.", [path]
            )


def _duplicates(
    samples: list[Sample], contents: dict[Path, Fingerprint], thumbnails: dict[Path, Bytes]
) -> Iterator[Problem]:
    from scipy.cluster.hierarchy import DisjointSet

    identical = list(_grouped(samples, lambda sample: contents[sample.path].digest).values())
    pictured = [group for group in identical if group[0].path in thumbnails]
    alike = DisjointSet(range(len(pictured)))
    for pair in vision.copies(np.array([thumbnails[group[0].path] for group in pictured])):
        paths = [pictured[n][0].path for n in pair]
        if not alike.connected(*pair) and are_one_picture(paths, contents):
            alike.merge(*pair)
    near = [
        [s for n in sorted(own) for s in pictured[n]] for own in alike.subsets() if len(own) > 1
    ]
    for kind, how, groups in (
        ("duplicate", "Identical files", identical),
        ("near duplicate", "Copies of one picture", near),
    ):
        for group in groups:
            files, labels = [s.path for s in group], sorted({s.label for s in group})
            if len(labels) > 1:
                remedy = "Keep the one with the right label."
                yield Problem(
                    kind, f"{how} are in the classes {' and '.join(labels)}.", remedy, files
                )
            elif len(set(map(_specimen, group))) > 1:
                remedy = "Keep one, or file them under one specimen: folds would split them."
                yield Problem(
                    kind, f"{how} stand for different specimens of {labels[0]}.", remedy, files
                )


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


def _rare_classes(
    by_class: dict[str, list[Sample]], counts: dict[str, dict[str, int]]
) -> Iterator[Problem]:
    for label, own in counts.items():
        if (n := own["specimens"]) < MIN_SPECIMENS:
            message = f"{label} has {n} specimen{'s' * (n > 1)}, and folds need {MIN_SPECIMENS}."
            remedy = "Add specimens, merge it into a higher taxon, or leave it out."
            yield Problem(
                "too few specimens", message, remedy, [sample.path for sample in by_class[label]]
            )


def _without_content(
    contents: dict[Path, Fingerprint], thumbnails: dict[Path, Bytes]
) -> Iterator[Problem]:
    remedy = "Take them out: they are scored, but show nothing to go by."
    tiny = {p for p in thumbnails if min(contents[p].width, contents[p].height) < _MIN_SIDE}
    if tiny:
        yield Problem(
            "tiny", f"These images are under {_MIN_SIDE} pixels wide or high.", remedy, tiny
        )
    if blank := {path for path, small in thumbnails.items() if np.ptp(small) < 3} - tiny:
        yield Problem("blank", "These images are of one colour.", remedy, blank)
