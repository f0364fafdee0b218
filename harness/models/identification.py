"""What a model says of one specimen: how its answer is decided, and what its note says."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from harness.arrays import Floats
from harness.data.spellings import loose
from harness.data.tables import RANKS
from harness.data.taxonomy import ACCEPTED, Taxonomy
from harness.errors import Problem
from harness.features.measuring import Size
from harness.methods.samples import Sample
from harness.text import relative_path, some

OK, REVIEW, UNKNOWN, ERROR = "ok", "needs review", "unknown", "error"
UNNAMED = (REVIEW, UNKNOWN, ERROR)
USUAL_CONFIDENCE = 0.8
"""Without a target precision, an answer below this needs review."""
Key = tuple[str, str]
"""A specimen is known by its sample and its id."""


@dataclass(frozen=True)
class Identification:
    """One specimen, or one file that could not be used.

    Two are equal if their rows in a table are: the attributes from `views` on are not compared.

    Attributes:
        path: its first image, from the folder.
        label: the likeliest taxon, whatever the status. With a taxonomy, it is a higher taxon
            where only that is sure enough.
        status: "ok", "needs review", "unknown" or "error".
        sample: the folder that the specimen lies in, or what a table says.
        novelty: 0 is a typical specimen of a trained taxon, and above 1 is usually unknown.
        rank: that of `label`, where a taxonomy tells it.
        columns: a table's other cells, by their headings.
        length_px, area_px: the length of its body and the area of all of it, in the photograph's
            pixels. Of several views, the one that shows it longest counts.
        length_mm, area_mm2: the same, where the photograph's scale is known.
        x, y, width, height: its box, if it is in a dish.
        views: its pictures.
        shares: its probability for each of the model's classes.
        is_split: whether most of its views point to another class.
        is_foreign: whether it is stranger than every held-out specimen.
        original: what the model wrote, if its label or status has been changed in the table.
        is_in_odd_batch: whether `shares` are off, as in a batch that is unlike the training images.
        taxon: the name that the model's taxonomy gives to `label`, if it has a taxonomy.
        likes: for each candidate name, the numbers of the model's examples that are most like it.
    """

    path: str
    specimen: str
    label: str
    confidence: float | None
    status: str
    sample: str
    images: int = 1
    second: str = ""
    second_confidence: float | None = None
    third: str = ""
    third_confidence: float | None = None
    note: str = ""
    novelty: float | None = None
    rank: str = ""
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    length_px: float | None = None
    area_px: int | None = None
    length_mm: float | None = None
    area_mm2: float | None = None
    x: int | None = None
    y: int | None = None
    width: int | None = None
    height: int | None = None
    views: tuple[Sample, ...] = field(default=(), compare=False, repr=False)
    shares: Floats | None = field(default=None, compare=False, repr=False)
    is_split: bool = field(default=False, compare=False, repr=False)
    is_foreign: bool = field(default=False, compare=False, repr=False)
    original: "Identification | None" = field(default=None, compare=False, repr=False)
    is_in_odd_batch: bool = field(default=False, compare=False, repr=False)
    taxon: str = field(default="", compare=False, repr=False)
    likes: Mapping[str, Sequence[int]] = field(default_factory=dict, compare=False, repr=False)

    @property
    def key(self) -> Key:
        return self.sample, self.specimen

    @property
    def by_model(self) -> "Identification":
        """As the model wrote it."""
        return self.original or self

    @property
    def is_edited(self) -> bool:
        """Whether a person has given it another name in the table, or passed it as "ok"."""
        is_passed = self.status == OK and self.by_model.status != OK
        return is_passed or (bool(self.label) and loose(self.label) != loose(self.by_model.label))

    def noting(self, sentence: str) -> Self:
        return replace(self, note=f"{self.note} {sentence}".strip())

    def doubted(self, reason: str) -> Self:
        """An answer that its confidence does not vouch for is left to a person."""
        return replace(self.noting(reason), status=REVIEW if self.status == OK else self.status)


def measured(row: Identification, sizes: Mapping[Sample, Size]) -> Identification:
    """A view can only foreshorten a body. Of very many, the longest may be a wrong outline."""
    if (dish := row.views[0]).outline and dish.region:
        x, y, width, height = dish.region
        row = replace(row, x=x, y=y, width=width, height=height)
    views = [view for view in row.views if view in sizes]
    views = [view for view in views if view.pixels_per_mm] or views
    if not views:
        return row
    views.sort(key=lambda view: sizes[view].length / (view.pixels_per_mm or 1))
    view = views[len(views) * 9 // 10]
    length, area = sizes[view]
    row = replace(row, length_px=round(length, 1), area_px=round(area))
    if scale := view.pixels_per_mm:
        return replace(row, length_mm=length / scale, area_mm2=area / scale**2)
    return row


def error_row(sample: Sample, root: Path, cause: str) -> Identification:
    """The row of a file that cannot be used."""
    path, specimen = relative_path(sample.path, root), str(sample.specimen)
    for file in sample.files:  # the note is sent on, so it must not tell the user's folders
        cause = cause.replace(str(file), file.name)
    return Identification(
        path, specimen, "", None, ERROR, sample.lot, note=cause, columns=sample.columns
    )


def count_taxa(rows: Iterable[Identification]) -> list[tuple[str, str, int]]:
    """Count the specimens of each taxon in each sample.

    Args:
        rows: what `predict` returned.

    Returns:
        Rows of a sample, a taxon and a count. A specimen with no answer is counted under its
        status.
    """
    listed = list(rows)
    answered = {row.key for row in listed if row.status != ERROR}
    taxa = {
        row.key: (row.taxon or row.label) if row.status == OK else row.status
        for row in listed
        if row.status != ERROR or row.key not in answered
    }
    counts = Counter((sample, taxon) for (sample, _), taxon in taxa.items())
    return [(*cell, counts[cell]) for cell in sorted(counts, key=unnamed_last)]


def unnamed_last(cell: tuple[str, str]) -> tuple[str, bool, str]:
    """Orders pairs of a sample and a taxon, with each sample's statuses after its taxa."""
    sample, taxon = cell
    return sample, taxon in UNNAMED, taxon


class Identifier:
    """Turns a specimen's probabilities into its answer.

    Args:
        taxonomy: with a model's classes.
        precision: its target.
    """

    def __init__(self, taxonomy: Taxonomy, precision: float | None) -> None:
        self._taxonomy, self._classes, self._precision = taxonomy, taxonomy.classes, precision
        # Only the ranks that the taxonomy states, so that a model keeps its answers.
        stated = {key for entry in taxonomy.entries.values() for key in entry if entry[key]}
        named = {"species", "genus"} if ACCEPTED in stated else set()
        self._lineages = [
            {rank: own for rank, own in taxonomy[name].lineage.items() if rank in stated | named}
            for name in self._classes
        ]
        self._ranks = [taxonomy[name].rank if stated else "" for name in self._classes]
        self._names = {
            rank: np.array([each.get(rank, "") for each in self._lineages]) for rank in RANKS
        }

    def identify(
        self,
        views: Iterable[Sample],
        root: Path,
        scores: Floats,
        shares: Floats,
        best: int,
        needed: float,
        *,
        novelty: float | None = None,
        is_unknown: bool = False,
        is_foreign: bool = False,
    ) -> Identification:
        """One specimen's answer.

        Args:
            views: its pictures, which have its `specimen` and its `lot`.
            root: the folder that its `path` starts from.
            scores: the method's, with a row for each view.
            shares: its probability for each class.
            best: the class that its views' scores point to together.
            needed: the probability that an answer needs to be "ok".
            novelty, is_unknown, is_foreign: how strange it is, if the model can tell.
        """
        likeliest = sorted(range(len(shares)), key=lambda c: (c != best, -shares[c]))[:3]
        named = [(self._classes[c], float(shares[c])) for c in likeliest]
        rank, is_sure = self._ranks[best], shares[best] >= needed
        safe = max(needed, self._precision or USUAL_CONFIDENCE)
        if not is_sure and not is_unknown and (higher := self._safe_taxon(shares, best, safe)):
            name, rank, confidence = higher
            named, is_sure = [(name, confidence), *named], True
        first, second, third = [*named[:3], ("", None)][:3]
        shown = tuple(sorted(views, key=lambda view: relative_path(view.path, root)))
        return Identification(
            path=relative_path(shown[0].path, root),
            specimen=str(shown[0].specimen),
            label=first[0],
            confidence=first[1],
            status=UNKNOWN if is_unknown else OK if is_sure else REVIEW,
            sample=shown[0].lot,
            images=len(shown),
            second=second[0],
            second_confidence=second[1],
            third=third[0],
            third_confidence=third[1],
            novelty=novelty,
            rank=rank,
            columns=_shared_columns(shown),
            views=shown,
            shares=shares,
            is_split=bool(2 * np.count_nonzero(scores.argmax(axis=1) == best) < len(scores)),
            is_foreign=is_foreign,
            taxon=self._taxonomy[first[0]].name if self._taxonomy.entries else "",
        )

    def _safe_taxon(
        self, shares: Floats, best: int, needed: float
    ) -> tuple[str, str, float] | None:
        """The lowest taxon above the class `best` whose classes together reach `needed`."""
        for rank, name in self._lineages[best].items():
            members = self._names[rank] == name
            # An order that holds every class is certain, and tells the lab nothing.
            is_empty = members.all() and RANKS.index(rank) > RANKS.index("family")
            if not is_empty and (confidence := float(shares[members].sum())) >= needed:
                return name, rank, min(confidence, 1.0)
            if rank == "order":  # no index can use "an insect"
                break
        return None


def _shared_columns(views: Sequence[Sample]) -> Mapping[str, str]:
    """Where a specimen's rows differ in a column, all their values."""
    return {
        name: "; ".join(dict.fromkeys(filter(None, (view.columns[name] for view in views))))
        for name in views[0].columns
    }


# A warning names only the first few specimens, so each of these puts it in the rows' notes too.

Rows = Sequence[Identification]


def note_disagreement(rows: Rows, regroup: str) -> Rows:
    """Views that point to different taxa. Where that is common, they may be different animals.

    `regroup` says how the user can tell the animals apart.
    """
    split = [row.specimen for row in rows if row.is_split]
    if 3 * len(split) > sum(row.images > 1 for row in rows):
        Problem(
            "views disagree",
            f"The images of many specimens disagree: {some(split, 3)}.",
            f"If those are samples of several animals, {regroup}.",
        ).report()
    reason = "Most of its images point to other taxa."
    return [row.doubted(reason) if row.is_split else row for row in rows]


def note_training_images(rows: Rows, trained: Collection[str], root: Path) -> Rows:
    """`trained` has the `Sample.file_digest` of each of the model's training images."""
    seen = {view.path for row in rows for view in row.views if view.file_digest in trained}
    if seen:
        names = sorted(relative_path(path, root) for path in seen)
        Problem(
            "trained on",
            f"The model was trained on {some(names, 3)}. Its answers for them only repeat their "
            "labels, and say nothing of its accuracy.",
        ).report()
    sentence = "The model was trained on it."
    return _noted(rows, sentence, lambda row: any(view.path in seen for view in row.views))


def note_doubts(
    rows: Rows, heading: str, kinds: Mapping[Sample, Iterable[str]], grave: Collection[str] = ()
) -> Rows:
    """`kinds` says in a word or two what is doubtful about each image. `grave` ones need review."""

    def noted(row: Identification) -> Identification:
        own = sorted({kind for view in row.views for kind in kinds.get(view, ())})
        tell = row.doubted if any(kind in grave for kind in own) else row.noting
        return tell(f"{heading}: {', '.join(own)}.") if own else row

    return list(map(noted, rows))


def note_other_labels(rows: Rows, taxonomy: Taxonomy) -> Rows:
    """Where a table of the photographs has labels, those that differ from the answer."""

    def noted(row: Identification) -> Identification:
        given = sorted({view.label for view in row.views} - {""})
        others = [name for name in given if taxonomy[name] != taxonomy[row.label]]
        return row.noting(f"The table calls it {some(others)}.") if others else row

    return list(map(noted, rows))


def _noted(rows: Rows, sentence: str, applies: Callable[[Identification], bool]) -> Rows:
    return [row.noting(sentence) if applies(row) else row for row in rows]
