"""From a dataset's listed files to its checked samples, which have no folds yet."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from harness.data.contents import Checked
from harness.data.copies import (
    Copies,
    find_copies,
    joined,
    two_labels,
)
from harness.data.dishes import refuse_uncounted
from harness.data.finding import Found, find_samples, own_location
from harness.data.folders import Exclusion, scan_folder, summary
from harness.data.imaging.scales import with_scale_summary
from harness.data.other_dataset import Side
from harness.data.spellings import similar_labels
from harness.data.synthetic import is_synthetic
from harness.errors import FileError, Problem
from harness.methods.dataset import Counts, Reading
from harness.methods.registry import Registry
from harness.methods.samples import Levels, Samples
from harness.methods.workspace import Workspace
from harness.parallel import core_count
from harness.text import relative_path, some

Copy = Literal["full", "subset", "synthetic"]


class CheckedDataset(NamedTuple):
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
class DatasetReader:
    """The options of `load_benchmark` that say how to read a dataset."""

    registry: Registry
    specimen: str | None
    reading: Reading
    skip_unreadable: bool
    jobs: int | None

    @property
    def workspace(self) -> Workspace:
        return Workspace(threads=core_count(self.jobs))

    def for_both(
        self, dataset: str | Path, other: str | Path
    ) -> tuple["DatasetReader", "DatasetReader"]:
        """Beside a user's own photos, a named dataset takes none of the options for those."""
        are_own = [own_location(each, self.registry) is not None for each in (dataset, other)]
        # Only one of the two may be a manifest.
        tables = [*self.reading.for_other_tables, *["label_column", "encoding"] * all(are_own)]
        said = replace(self, reading=replace(self.reading, for_other_tables=tables))
        plain = replace(
            self, specimen=None, reading=Reading(input_column=self.reading.input_column)
        )
        first, second = (said if is_own or not any(are_own) else plain for is_own in are_own)
        if not all(are_own):
            return first, second
        ours, theirs = (self._matching_globs(each) for each in (dataset, other))
        return first._without(theirs - ours), second._without(ours - theirs)

    def _matching_globs(self, dataset: str | Path) -> set[str]:
        """Those of `--exclude` that match in a user's own photos."""
        place, globs = own_location(dataset, self.registry) or Path(), self.reading.exclude
        exclusion = Exclusion(place if place.is_dir() else place.parent, globs)
        excluded = scan_folder(exclusion.root, exclusion).excluded if globs else []
        return {*globs} - {*exclusion.idle(excluded)}

    def _without(self, globs: set[str]) -> "DatasetReader":
        kept = [glob for glob in self.reading.exclude if glob not in globs]
        return replace(self, reading=replace(self.reading, exclude=kept))

    def find(
        self, dataset: str | Path, data: Path | str | None = None, protocol: str | None = None
    ) -> Found:
        return find_samples(
            dataset,
            data,
            self.specimen,
            self.registry,
            protocol=protocol,
            missing_ok=self.skip_unreadable,
            reading=self.reading,
        )

    def read(self, found: Found, scales: Mapping[str, Levels] | None = None) -> CheckedDataset:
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
        return CheckedDataset(
            found, listed, find_copies(listed.items, self.workspace), layout, skipped, copy
        )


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
