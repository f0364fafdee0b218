"""What a column's heading says that it holds."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.data.spellings import visible
from harness.data.tables.table import Row
from harness.errors import HarnessError
from harness.text import some, suggestion

Roles = Mapping[str, Sequence[str]]
"""For each role, the headings that may play it. The first that a table has is taken."""

# EcoTaxa writes img_file_name, object_id, object_annotation_category and sample_id.
# taxonomist has img, individual and ind_id, and Darwin Core has scientificName.
PATH = (
    *("path", "file", "file name", "image", "photo", "img_file_name", "img", "image file name"),
    *("file path", "image path", "image file", "image name"),
)
SPECIMEN = (
    *("specimen", "specimen id", "specimen no", "specimen number", "specimen code"),
    *("individual", "individual id", "ind_id", "object_id"),
)
SAMPLE = ("sample", "sample_id", "sample code", "sample no", "sample number", "event id")
SITE = ("site", "site id", "site code", "site name", "station", "station id", "location id")
DATE = (
    *("date", "sample date", "sampling date", "collection date", "date collected", "date sampled"),
    *("visit date", "event date", "object_date"),
)
LABEL = ("label", "taxon", "object_annotation_category")
RANKS = (
    *("species", "genus", "tribe", "subfamily", "family", "superfamily", "suborder", "order"),
    "phylum",
)
_SPECIES = ("species", "scientific name", "species name")
_MAYBE_LABEL = (*_SPECIES, "class", *RANKS[1:])


def heading_key(heading: str) -> str:
    """Case and word separators do not count, nor the mark of a comment or a required field."""
    return re.sub(r"[ _.-]", "", visible(heading).casefold()).strip("#*:")


def find_column(headings: Sequence[str], names: Sequence[str]) -> int | None:
    """The position of the first of `names` that is a heading."""
    keys = [heading_key(heading) for heading in headings]
    for name in names:
        if name in headings:
            return headings.index(name)
        if (key := heading_key(name)) and key in keys:
            return keys.index(key)
    return None


def label_headings(usual: Sequence[str], chosen: str | None) -> tuple[str, ...]:
    """Every heading that shows a row to be the header of a table with labels."""
    return (*filter(None, [chosen]), *usual, *_MAYBE_LABEL)


def label_place(
    path: Path, headings: list[str], rows: list[Row], usual: Sequence[str], chosen: str | None
) -> int:
    """The column that the user chose, or one of the `usual` names, or a rank beyond doubt."""
    listed = some([heading for heading in headings if heading], 12)
    if chosen is not None:
        if (place := find_column(headings, [chosen])) is None:
            raise HarnessError(
                f"--label-column {chosen} is not a column of {path}."
                f"{suggestion(chosen, headings)} Its columns are: {listed}."
            )
        return place
    if (place := find_column(headings, usual)) is not None:
        return place
    found = {name: find_column(headings, [name]) for name in _MAYBE_LABEL}
    ranks = {name: place for name, place in found.items() if place is not None}
    if not ranks:
        raise HarnessError(
            f"{path} has no column label or taxon. Its columns are: {listed}. Name the one that "
            "holds the labels with --label-column."
        )
    if (place := _only_candidate(ranks, rows)) is not None:
        return place
    choices = "; ".join(_described(headings[place], place, rows) for place in ranks.values())
    raise HarnessError(
        f"{path} has no column label or taxon, and a rank could be the label: {choices}. "
        f"Choose with --label-column, such as --label-column {_quoted(headings, ranks)}."
    )


def _only_candidate(ranks: dict[str, int], rows: list[Row]) -> int | None:
    """`species` or `class`, if the table has one of the two, and no other rank divides it.

    So `class` may mean a classifier's class, but not Insecta above several orders. And `species`
    must not be a bare epithet that several genera share.
    """
    species = next((ranks[name] for name in _SPECIES if name in ranks), None)
    if (species is None) == ("class" not in ranks):
        return None
    place = ranks.get("class", species)
    assert place is not None
    # Higher ranks that disagree about a species are a mistake in the taxonomy, and no other label.
    dividing = RANKS if species is None else ("genus",)
    for other in (ranks[name] for name in dividing if name in ranks):
        pairs = {(row.cells[place], row.cells[other].casefold()) for row in rows}
        labels = [label for label, taxon in pairs if label and taxon]
        if len(set(labels)) < len(labels):
            return None
    return place


def _described(heading: str, place: int, rows: list[Row]) -> str:
    names = list(dict.fromkeys(row.cells[place] for row in rows if row.cells[place]))
    return f"{heading} has {some(names, 2) or 'no names'}"


def _quoted(headings: list[str], ranks: dict[str, int]) -> str:
    lowest = headings[next(iter(ranks.values()))]
    return f'"{lowest}"' if " " in lowest else lowest
