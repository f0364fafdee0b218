"""Copies of one picture, saved again or resized: finding them, and keeping them on one side."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness import vision
from harness.arrays import Bytes
from harness.data.contents import read_sample
from harness.digests import digest, routine_versions
from harness.errors import Problem
from harness.methods.samples import Fold, Sample, Samples
from harness.methods.timing import Seconds
from harness.methods.workspace import Workspace
from harness.text import relative_path

Copies = Sequence[Sequence[Sample]]
"""For each picture that occurs more than once, the samples that show it."""
_VERSION = 1  # of what is kept in the cache
_THUMBNAIL_SIDE, _COMPARED_SIDE = 128, 1024


def find_copies(samples: Iterable[Sample], workspace: Workspace) -> list[list[Sample]]:
    """Group checked samples by their pictures, whatever their names and their order."""
    identical = defaultdict(list)
    for sample in sorted(samples, key=lambda sample: sample.digest):
        identical[sample.digest].append(sample)
    key = [_VERSION, routine_versions("images"), list(identical)]
    files = list(identical.values())
    alike = workspace.cached("copies", key, lambda: _alike(files, workspace), shared=True)
    groups = ([sample for number in numbers for sample in files[number]] for numbers in alike)
    return [group for group in groups if len(group) > 1]


def _alike(files: Copies, workspace: Workspace) -> list[list[int]]:
    """From groups of identical files, the numbers of those that show each picture."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    entries = workspace.entries("thumbnails")

    def thumbnail(number: int) -> Bytes:
        sample = files[number][0]
        key = digest(_VERSION, routine_versions("images"), sample.digest)
        # Not `get`, whose lock would take longer than a small image does.
        if (small := entries.peek(key)) is None:
            small = vision.thumbnail(read_sample(sample, max_side=_THUMBNAIL_SIDE))
            entries.put(key, small, Seconds())
        return np.asarray(small)

    def are_one_picture(pair: tuple[int, int]) -> bool:
        both = (read_sample(files[number][0], max_side=_COMPARED_SIDE) for number in pair)
        return vision.alike_everywhere(*both)

    # Dishes are compared whole, before their animals are found.
    pictured = [
        number for number, own in enumerate(files) if any(own[0].size) and not own[0].outline
    ]
    small = dict(zip(pictured, workspace.stream(thumbnail, pictured), strict=True))
    # Frames of one colour are alike whichever animal was missed in them.
    pictures = DisjointSet(n for n in range(len(files)) if n not in small or np.ptp(small[n]))
    tried: set[tuple[int, int]] = set()
    while True:  # many copies of a picture are each other's nearest, and hide the rest of them
        left = sorted(small.keys() & map(min, pictures.subsets()))
        near = vision.copies(np.array([small[number] for number in left]))
        pairs = sorted({(left[i], left[j]) for i, j in near} - tried)
        tried.update(pairs)
        verdicts = zip(pairs, workspace.stream(are_one_picture, pairs), strict=True)
        if not sum(pictures.merge(*pair) for pair, are_one in verdicts if are_one):
            return sorted(map(sorted, pictures.subsets()))


def specimen_name(sample: Sample, root: Path) -> str:
    """Its specimen. An image that stands alone goes by its path."""
    if sample.specimen:
        return sample.specimen
    path = relative_path(sample.path, root)
    return f"{path} {sample.region}" if sample.region else path


def joined(samples: Samples, copies: Copies, root: Path) -> Samples:
    """With one specimen for all that share a picture, less the pictures that have two labels."""
    if not copies:
        return samples
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    disputed = {sample for group in copies if _labels(group)[1:] for sample in group}
    names = {s: specimen_name(s, root) for s in samples.items if s not in disputed}
    specimens = DisjointSet(names.values())
    for first, *others in (group for group in copies if group[0] not in disputed):
        for other in others:
            specimens.merge(names[first], names[other])
    new = {name: min(own) for own in specimens.subsets() if len(own) > 1 for name in own}
    return Samples([replace(s, specimen=new.get(name, s.specimen)) for s, name in names.items()])


def unjoined(samples: Samples, copies: Copies) -> list[list[str]]:
    """The digests of each group of copies that is still more than one specimen."""
    specimens = defaultdict(set)
    for each, specimen in zip(samples.digests, samples.specimens.tolist(), strict=True):
        specimens[each].add(specimen)
    groups = (sorted({sample.digest for sample in group}) for group in copies)
    return [group for group in groups if len(set().union(*(specimens[d] for d in group))) > 1]


def among(samples: Iterable[Sample], digests: Iterable[Iterable[str]]) -> list[list[Sample]]:
    """The samples that show each of these pictures. Those under another label stay apart."""
    picture = {each: number for number, group in enumerate(digests) for each in group}
    groups = defaultdict(list)
    for sample in (sample for sample in samples if sample.digest in picture):
        groups[picture[sample.digest], sample.label].append(sample)
    return list(groups.values())


def crossing(samples: Samples, copies: Copies, folds: Sequence[Fold]) -> list[list[Sample]]:
    """The groups of copies that have more than one role in some fold."""
    sides = [[{samples.digests[r] for r in rows} for rows in f.roles().values()] for f in folds]
    return [
        list(group)
        for group in copies
        if any(sum(any(s.digest in side for s in group) for side in own) > 1 for own in sides)
    ]


def tested_copies(samples: Samples, copies: Copies, folds: Sequence[Fold]) -> int:
    """How many images are tested in a fold that trains on a copy of them."""
    picture = {sample.digest: number for number, group in enumerate(copies) for sample in group}
    pictures = np.array([picture.get(each, -1) for each in samples.digests])
    tested = (f.test[np.isin(pictures[f.test], pictures[f.train])] for f in folds)
    return len({row for rows in tested for row in rows.tolist() if pictures[row] >= 0})


def two_labels(copies: Copies) -> Iterator[Problem]:
    for group in (group for group in copies if _labels(group)[1:]):
        fault = f"are in the classes {' and '.join(_labels(group))}"
        yield copy_problem(group, fault, "Keep the one with the right label.", stops=True)


def copy_problem(
    group: Sequence[Sample], fault: str, remedy: str, *, stops: bool = False
) -> Problem:
    is_identical = len({sample.digest for sample in group}) == 1
    kind = "duplicate" if is_identical else "near duplicate"
    what = "Identical files" if is_identical else "Copies of one picture"
    # The file of an image that was given as an array has a name that tells nothing.
    names = sorted({sample.specimen for sample in group if sample.specimen})
    whose = f" (specimens {', '.join(names[:4])})" if names[1:] else ""
    return Problem(kind, f"{what} {fault}{whose}.", remedy, sorted(s.path for s in group), stops)


def _labels(group: Sequence[Sample]) -> list[str]:
    return sorted({sample.label for sample in group})
