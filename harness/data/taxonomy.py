"""The higher taxa of a dataset's classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.data.loading import Benchmark
from harness.data.spellings import NO_VALUE, alike, contrasted
from harness.data.tables import LABEL_HEADINGS, RANKS, Table, find_column, heading_key, read_table
from harness.errors import HarnessError, Problem
from harness.text import some, visible

_HELP = "Give --taxonomy a table with the column label, and columns such as family and order."
_Entry = tuple[str, str, Mapping[str, str]]
"""Where it was said, a label, and its name at each rank."""


@dataclass(frozen=True)
class Taxonomy:
    """`ranks` goes upwards. `lineages` has the taxon at each, for the classes that are known."""

    ranks: list[str]
    lineages: dict[str, tuple[str, ...]]

    def taxon(self, label: str, level: int) -> tuple[str, ...]:
        """A class's taxon at a rank, with those above it, since two orders may use one name."""
        return self.lineages[label][level:]

    def distance(self, one: str, other: str) -> int:
        """Steps through the tree: 2 within a taxon of the lowest rank, 4 within the next."""
        levels = range(len(self.ranks) + 1)
        return 2 + 2 * next(n for n in levels if self.taxon(one, n) == self.taxon(other, n))


def load_taxonomy(benchmark: Benchmark, file: Path | None = None) -> Taxonomy:
    """From the file; or else the manifest's columns, `taxonomy.csv`, or the adapter."""
    classes, entries = benchmark.samples.classes, _entries(benchmark, file)
    known = _merged(entries, classes)
    ranks = _used_ranks(entries)
    if len(known) < 2:
        given = some([label for _, label, _ in entries if label], 3) or "no labels"
        held = f" {file} has {given}, and {some(ranks) or 'no ranks'}." if file else ""
        raise HarnessError(
            f"No taxonomy is known for the classes {some(list(classes))}.{held} {_HELP}"
        )
    for rank in {"species", "genus"} & set(ranks):  # where they only name the classes again
        names = [own[rank] for own in known.values() if own[rank]]
        if len(set(names)) == len(names):
            ranks.remove(rank)
    # A class with no name at a rank stands alone there.
    lineages = {
        c: tuple(own[rank] or f"({c})" for rank in ranks) for c, own in sorted(known.items())
    }
    return Taxonomy(ranks, lineages)


def dataset_lineages(benchmark: Benchmark, file: Path | None = None) -> dict[str, dict[str, str]]:
    """Each class's taxon at each rank, from where `load_taxonomy` looks. It may be empty."""
    classes = benchmark.samples.classes
    if file:
        return asked_lineages(file, classes, benchmark.options)
    return _merged(_entries(benchmark, None), classes)


def asked_lineages(
    file: Path, classes: Sequence[str], options: Mapping[str, Any]
) -> dict[str, dict[str, str]]:
    """Those of a model's `--taxonomy`, which has no use without ranks."""
    lineages = lineages_in(taxonomy_table(file, classes, options), classes)
    if not any(any(own.values()) for own in lineages.values()):
        raise HarnessError(f"--taxonomy {file} has no ranks. Add a column such as family.")
    return lineages


def lineages_in(table: Table, names: Sequence[str]) -> dict[str, dict[str, str]]:
    """Every row of a taxonomy that is meant for these names."""
    entries = _rows(table)
    own = {_label_key(label): label for _, label, _ in entries if label}
    known = _merged(entries, list((own | {_label_key(name): name for name in names}).values()))
    if names and own.keys().isdisjoint(map(_label_key, names)):
        raise HarnessError(
            f"{table.path} has none of the names {some(list(names))}, but "
            f"{some(list(own.values()), 3) or 'no labels'}. {_HELP}"
        )
    return known


def _merged(entries: list[_Entry], labels: Sequence[str]) -> dict[str, dict[str, str]]:
    exact, similar = set(labels), {_label_key(name): name for name in labels}
    ranks, known = _used_ranks(entries), dict[str, dict[str, str]]()
    for where, given, row in entries:
        if label := given if given in exact else similar.get(_label_key(given)):
            for rank in ranks:
                name = _taxon(row, rank)
                held = known.setdefault(label, {}).setdefault(rank, name)
                if held and name and held != name:
                    raise HarnessError(
                        f"{where} puts {label} in the {rank} {name}, not {held}. Correct one."
                    )
                known[label][rank] = held or name
    for rank in ranks:
        for names in alike(own[rank] for own in known.values()):
            raise HarnessError(
                f"The taxonomy has {contrasted(names)} at the rank {rank}, which would count as "
                "different taxa. Spell them alike."
            )
    return known


def _used_ranks(entries: list[_Entry]) -> list[str]:
    return [rank for rank in RANKS if any(_taxon(row, rank) for _, _, row in entries)]


def _entries(benchmark: Benchmark, file: Path | None) -> list[_Entry]:
    items, beside = benchmark.samples.items, benchmark.root / "taxonomy.csv"
    chosen = benchmark.options.get("label-column")
    in_manifest = [r for r in _ranks_above(chosen) if any(r in s.columns for s in items)]
    if not file and in_manifest:
        return [
            (str(s.path), s.label, {r: s.columns.get(r, "") for r in in_manifest}) for s in items
        ]
    if file or beside.is_file():
        return _rows(taxonomy_table(file or beside, benchmark.samples.classes, benchmark.options))
    own = benchmark.adapter.taxonomy if benchmark.adapter else {}
    return [(benchmark.dataset, label, ranks) for label, ranks in own.items()]


def taxonomy_table(file: Path, names: Sequence[str], options: Mapping[str, Any]) -> Table:
    """`--label-column` may name a column of the manifest alone, so the usual ones still count."""
    usual = [*filter(None, [options.get("label-column")]), *LABEL_HEADINGS]
    roles = {"label": [*usual, "code"], **{rank: [rank] for rank in RANKS}}
    table = read_table(file, roles, ["label"], encoding=options.get("encoding"))
    if find_column(table.headings, usual) is None:
        classes = set(map(_label_key, names))
        named = any(_label_key(table.cell(row, "label")) in classes for row in table.rows)
        if not named and "species" in table.places:  # its codes are not the dataset's
            table = replace(table, places={**table.places, "label": table.places["species"]})
        message = (
            f"The labels of {file} are taken from its column {table.heading('label')}. "
            "--label-column names another."
        )
        Problem("taxonomy", message).report()
    return table


def _rows(table: Table) -> list[_Entry]:
    ranks = _ranks_above(table.heading("label"))
    return [
        (table.where(row), table.cell(row, "label"), {r: table.cell(row, r) for r in ranks})
        for row in table.rows
    ]


def _ranks_above(label_column: str | None) -> Sequence[str]:
    """The ranks above the labels' own. Lower ones may differ within a class."""
    key = heading_key(label_column or "")
    return RANKS[RANKS.index(key) + 1 :] if key in RANKS else RANKS


def _taxon(row: Mapping[str, str], rank: str) -> str:
    """A cell's taxon. NA and the like are no names, or unnamed classes would share a taxon."""
    name = visible(row.get(rank, ""))
    return "" if name.lower() in NO_VALUE else name.capitalize()


def _label_key(label: str) -> str:
    return visible(label).casefold()
