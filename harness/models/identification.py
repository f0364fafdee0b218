"""A row of predictions."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Self

OK, REVIEW, UNKNOWN, ERROR = "ok", "needs review", "unknown", "error"
UNNAMED = (REVIEW, UNKNOWN, ERROR)
Key = tuple[str, str]
"""A specimen is known by its sample and its id."""


@dataclass(frozen=True)
class Identification:
    """One specimen, or one file that could not be used.

    Attributes:
        path: its first image, from the folder.
        label: the likeliest taxon, whatever the status. With a taxonomy, it is a higher taxon
            where only that is sure enough.
        status: "ok", "needs review", "unknown" or "error".
        sample: the folder that the specimen lies in, or what a table says.
        novelty: 0 is a typical specimen of a trained taxon, and above 1 is usually unknown.
        rank: that of `label`, where a taxonomy tells it.
        columns: a table's other cells, by their headings.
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

    @property
    def key(self) -> Key:
        return self.sample, self.specimen

    def noting(self, sentence: str) -> Self:
        return replace(self, note=f"{self.note} {sentence}".strip())


COLUMNS = [each.name for each in fields(Identification) if each.name != "columns"]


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
        row.key: row.label if row.status == OK else row.status
        for row in listed
        if row.status != ERROR or row.key not in answered
    }
    counts = Counter((sample, taxon) for (sample, _), taxon in taxa.items())
    order = sorted(counts, key=lambda pair: (pair[0], pair[1] in UNNAMED, pair[1]))
    return [(*pair, counts[pair]) for pair in order]
